package debug

import (
	"fmt"
	"log"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/randomgraph"
)

// The oracle works on the host, an element at a time. These keep a run to about a minute and a few gigabytes.
const (
	maxCheckedElements = 1 << 27
	maxCheckedProducts = 1 << 33
)

func (w *Watcher) check(inputs []*exec.Buffer, scalars []graph.Bits, outputs []*exec.Buffer) (err error) {
	p := w.program.ReplaceConvolutions((*graph.Node).AsProducts) // whose rounding has bounds
	if why := uncheckable(p); why != "" {
		w.warned.Do(func() {
			log.Printf("weft: WEFT_DEBUG=check skips the plan that ends %s: %s", whence(p.Outputs[0]), why)
		})
		return nil
	}
	args, got := randomgraph.Arguments{Inputs: make([][]byte, len(inputs)), Scalars: scalars}, make([][]byte, len(outputs))
	read := func(n *graph.Node, b *exec.Buffer) []byte {
		data := make([]byte, n.Bytes())
		if err == nil {
			err = b.Read(data)
		}
		return data
	}
	for _, n := range p.Nodes {
		if n.Op == graph.Input {
			args.Inputs[n.Attr[0]] = read(n, inputs[n.Attr[0]])
		}
	}
	for i, n := range p.Outputs {
		got[i] = read(n, outputs[i])
	}
	if err != nil {
		return err
	}
	if n, how := randomgraph.FirstWrong(p, args, got); n != nil {
		return fmt.Errorf("WEFT_DEBUG=check: %s disagrees with the oracle, which is a bug in Weft: %s, in the result of %s %s",
			w.device.Name(), how, describe(n), whence(n))
	}
	return nil
}

func uncheckable(p *graph.Program) (why string) {
	var elements, products float64
	for _, n := range p.Nodes {
		switch elements += float64(n.Size()); n.Op {
		case graph.Custom:
			return "the oracle cannot run a custom kernel"
		case graph.Attention, graph.AttentionGrad:
			if n.In[graph.AttnQueries].DType.IsHalf() {
				return "kernels round 16-bit attention in their own ways; check it in float32"
			}
			const arrays = 16 // of the scores' size, in its plain form
			scores := float64(n.In[graph.AttnMask].Size())
			elements, products = elements+arrays*scores, products+3*scores*float64(n.Shape[3])
		case graph.MatMul:
			products += float64(n.Size()) * float64(n.In[0].Shape[len(n.Shape)-1])
		}
	}
	if elements > maxCheckedElements || products > maxCheckedProducts {
		return "it is too large for the oracle; use a smaller batch or model"
	}
	return ""
}
