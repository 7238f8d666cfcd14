package debug

import (
	"errors"
	"fmt"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
)

// Each float element has a blame, which says where its NaN or infinity came from. It is computed
// on the device beside the element, so one that a mask or a Where drops is never reported.
// Above these, it is twice a node's distance from the end, plus 1 for a NaN: the largest is the earliest.
const (
	finite = 0
	// given is an infinity that was written or passed in, as masks are.
	given = 1
)

func (w *Watcher) findNaN(inputs []*exec.Buffer, scalars []graph.Bits, outputs []*exec.Buffer) error {
	p := w.program
	var suspects []*graph.Node
	for i, n := range p.Outputs {
		if n.DType.IsFloat() {
			x := graph.NewInput(n.DType, n.Shape, outputs[i], nil)
			suspects = append(suspects, graph.Map(graph.Where, isFinite(x), blameOf(x, finite), blameOf(x, given)))
		}
	}
	if worst, err := w.largest(suspects); err != nil || worst == finite {
		return err
	}
	worst, err := w.largest(blames(p, inputs, scalars))
	switch {
	case err != nil || worst == given:
		return err
	case worst == finite:
		return errors.New("WEFT_DEBUG=nan: a result is not finite, but it is when its ops are fused differently; try WEFT_DEBUG=check")
	}
	n := p.Nodes[len(p.Nodes)-worst/2]
	switch isNaN := worst%2 == 1; {
	case n.Op.Class() == graph.Leaf:
		return fmt.Errorf("WEFT_DEBUG=nan: %s already holds a NaN; it enters %s", describe(n), whence(firstUse(p, n)))
	case isNaN:
		return fmt.Errorf("WEFT_DEBUG=nan: %s made a NaN, %s", describe(n), whence(n))
	}
	return fmt.Errorf("WEFT_DEBUG=nan: %s made an infinity, %s", describe(n), whence(n))
}

func firstUse(p *graph.Program, leaf *graph.Node) *graph.Node {
	for _, n := range p.Nodes {
		for _, operand := range n.In {
			if operand == leaf {
				return n
			}
		}
	}
	return leaf
}

// blames builds p again on these arguments, and returns the blames of its float outputs.
func blames(p *graph.Program, inputs []*exec.Buffer, scalars []graph.Bits) (outputs []*graph.Node) {
	values, blame := make([]*graph.Node, len(p.Nodes)), map[*graph.Node]*graph.Node{}
	for i, old := range p.Nodes {
		in := make([]*graph.Node, len(old.In))
		for j, operand := range old.In {
			in[j] = values[operand.Index]
		}
		var n *graph.Node
		switch old.Op {
		case graph.Input:
			n = graph.NewInput(old.DType, old.Shape, inputs[old.Attr[0]], nil)
		case graph.Scalar:
			n = graph.Make(graph.Spec{Op: graph.Scalar, DType: old.DType, Bits: scalars[old.Attr[0]]})
		default:
			n = graph.Make(old.Spec(), in...)
		}
		if values[i] = n; n.DType.IsFloat() {
			blame[n] = assign(n, inherit(n, in, blame), 2*(len(p.Nodes)-i))
		}
	}
	for _, n := range p.Outputs {
		if n.DType.IsFloat() {
			outputs = append(outputs, blame[values[n.Index]])
		}
	}
	return outputs
}

// assign returns n's blames, given those that it inherits and the one for what it makes itself.
func assign(n, inherited *graph.Node, own int) *graph.Node {
	if class := n.Op.Class(); class == graph.View || class == graph.Marker {
		return inherited
	}
	// A given infinity excuses another, but not a NaN.
	isNaN := graph.Map(graph.Where, graph.Map(graph.Equal, n, n), blameOf(n, 0), blameOf(n, 1))
	blame := graph.Map(graph.Where, graph.Map(graph.Less, isNaN, inherited), inherited, graph.Map(graph.Add, blameOf(n, own), isNaN))
	return graph.Map(graph.Where, isFinite(n), blameOf(n, finite), blame)
}

// inherit returns, for each of n's elements, the largest blame among the elements that it is made from.
func inherit(n *graph.Node, in []*graph.Node, blame map[*graph.Node]*graph.Node) *graph.Node {
	switch class := n.Op.Class(); {
	case class == graph.Leaf:
		return blameOf(n, given)
	case class == graph.Marker:
		return blame[in[0]]
	case class == graph.View || n.Op == graph.Where:
		operands := make([]*graph.Node, len(in))
		for i, x := range in {
			if operands[i] = x; x.DType.IsFloat() {
				operands[i] = blame[x]
			}
		}
		return graph.Make(n.Spec(), operands...)
	}
	inherited := blameOf(n, finite)
	for i, x := range in {
		b := blame[x]
		switch class := n.Op.Class(); {
		case b == nil || x.Size() == 0:
			continue
		case class == graph.Reduction:
			b = b.Reduce(graph.ReduceMax, n.Attr...)
		case n.Op == graph.MatMul:
			b = b.Reduce(graph.ReduceMax, len(n.Shape)-1-i).Broadcast(n.Shape)
		case class != graph.Pointwise:
			b = b.ReduceAll(graph.ReduceMax).BroadcastScalar(n.Shape)
		}
		inherited = graph.Map(graph.Max, inherited, b)
	}
	return inherited
}

func blameOf(like *graph.Node, blame int) *graph.Node {
	return graph.Fill(graph.Int32, like.Shape, graph.Bits(blame))
}

// isFinite also sees the overflow of a 16-bit float that a kernel still holds as a float32.
func isFinite(x *graph.Node) *graph.Node {
	return graph.Map(graph.LessEqual, graph.Map(graph.Abs, x), graph.Fill(x.DType, x.Shape, graph.Highest(x.DType)-1))
}

// largest computes the largest of all the blames.
func (w *Watcher) largest(blames []*graph.Node) (int, error) {
	worst := graph.Fill(graph.Int32, nil, finite)
	for _, b := range blames {
		if b.Size() > 0 {
			worst = graph.Map(graph.Max, worst, b.ReduceAll(graph.ReduceMax))
		}
	}
	r := graph.Record([]*graph.Node{worst}, 0)
	defer r.Release()
	plan, err := w.device.Plan(r.Key, r.Program)
	if err != nil {
		return 0, err
	}
	results, err := plan.Run(buffersOf(r), r.Scalars, nil)
	if err != nil {
		return 0, err
	}
	defer results[0].Free()
	var raw [4]byte
	err = results[0].Read(raw[:])
	return int(graph.Load(graph.Int32, raw[:], 0)), err
}

func buffersOf(r *graph.Recording) []*exec.Buffer {
	inputs := make([]*exec.Buffer, len(r.Inputs))
	for i, source := range r.Inputs {
		inputs[i] = source.Data.(*exec.Buffer)
	}
	return inputs
}
