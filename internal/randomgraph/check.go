package randomgraph

import (
	"bytes"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/oracle"
	"github.com/weft/weft/graph"
)

var reference = exec.NewDevice("oracle", oracle.Backend{})

// Check runs c on a device with its first arguments, its second, and its first
// again, each time in fresh buffers, and only then reads the results. They must
// be right, the first and last must have the same bits, and inputs that are not
// overwritten must be unchanged. The error gives the seed and the program.
func Check(device *exec.Device, c *Case) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v\n%s", r, debug.Stack())
		}
		if err != nil {
			err = fmt.Errorf("on %s: %w\n%v", device.Name(), err, c)
		}
	}()
	results, err := c.run(device, c.Arguments[0], c.Arguments[1], c.Arguments[0])
	if err != nil {
		return err
	}
	p := c.Program.Guard()
	for run, args := range c.Arguments {
		for i, want := range required(p, args) {
			if err := c.compare(p, i, args, results[run][i], want); err != nil {
				return fmt.Errorf("run %d: %w", run, err)
			}
		}
	}
	for i, first := range results[0] {
		if !bytes.Equal(first, results[2][i]) {
			return fmt.Errorf("output %d (%%%d) has other bits when run again on the same arguments", i, p.Outputs[i].Index)
		}
	}
	return nil
}

// required is what a device must give for p. If a failed check keeps an Update from its Var, the results that
// might have read it there can be anything: they carry the error, so nobody sees them.
func required(p *graph.Program, args Arguments) [][]span {
	want := expect(p.Rewrite(func(_, n *graph.Node) *graph.Node {
		if n.Op == graph.Attention || n.Op == graph.AttentionGrad {
			return n.Plain()
		}
		return n
	}), args)
	isGuarded := func(n *graph.Node) bool { return n.Op == graph.Update && len(n.In) > 3 }
	if status := len(want) - 1; slices.ContainsFunc(p.Nodes, isGuarded) && want[status][0] != exactly(graph.Uint64, 0) {
		for i := range status {
			if _, isVar := p.Overwrites[i]; !isVar {
				want[i] = nil
			}
		}
	}
	return want
}

func (c *Case) compare(p *graph.Program, output int, args Arguments, got []byte, want []span) error {
	n := p.Outputs[output]
	first, how := mismatch(n.DType, got, want)
	if how == "" {
		return nil
	}
	oracles, err := c.run(reference, args)
	if err != nil {
		return err
	}
	return fmt.Errorf("output %d (%%%d %v%v): %s (the oracle has %s)", output, n.Index, n.DType, n.Shape, how, element(n.DType, oracles[0][output], first))
}

// FirstWrong returns the first output of p, which has no Check nodes, whose bytes in
// got no correct device could give, and says how. It returns nil if there is none.
func FirstWrong(p *graph.Program, args Arguments, got [][]byte) (output *graph.Node, how string) {
	for i, want := range required(p, args) {
		if _, how := mismatch(p.Outputs[i].DType, got[i], want); how != "" {
			return p.Outputs[i], how
		}
	}
	return nil, ""
}

func mismatch(d graph.DType, got []byte, want []span) (first int, how string) {
	wrong := 0
	for i, s := range slices.Backward(want) {
		if !s.rounded(d).holds(d, graph.Load(d, got, i)) {
			first, wrong = i, wrong+1
		}
	}
	if wrong == 0 {
		return 0, ""
	}
	return first, fmt.Sprintf("%d of %d elements wrong: element %d is %s, but should be %s",
		wrong, len(want), first, element(d, got, first), want[first].rounded(d).describe(d))
}

func element(d graph.DType, data []byte, i int) string {
	return exactly(d, graph.Load(d, data, i)).describe(d)
}

// run returns the outputs' bytes for each of runs.
func (c *Case) run(device *exec.Device, runs ...Arguments) ([][][]byte, error) {
	plan, err := device.Plan(c.key, func() *graph.Program { return c.Program })
	if err != nil {
		return nil, err
	}
	inputs, fresh := make([][]*exec.Buffer, len(runs)), make([][]*exec.Buffer, len(runs))
	defer func() {
		for _, b := range slices.Concat(slices.Concat(inputs, fresh)...) {
			b.Free()
		}
	}()
	for run, args := range runs {
		for _, data := range args.Inputs {
			inputs[run] = append(inputs[run], exec.NewBuffer(bytes.Clone(data)))
		}
		if fresh[run], err = plan.Run(inputs[run], args.Scalars, nil); err != nil {
			return nil, err
		}
	}
	results := make([][][]byte, len(runs))
	for run, args := range runs {
		if results[run], err = read(c.Program.Guard(), args, inputs[run], fresh[run]); err != nil {
			return nil, fmt.Errorf("run %d: %w", run, err)
		}
	}
	return results, nil
}

func read(p *graph.Program, args Arguments, inputs, fresh []*exec.Buffer) ([][]byte, error) {
	outputs, overwritten := make([][]byte, len(p.Outputs)), map[int]bool{}
	for i, n := range p.Outputs {
		var from *exec.Buffer
		if input, ok := p.Overwrites[i]; ok {
			from, overwritten[input] = inputs[input], true
		} else {
			from, fresh = fresh[0], fresh[1:]
		}
		outputs[i] = make([]byte, n.Bytes())
		if err := from.Read(outputs[i]); err != nil {
			return nil, err
		}
	}
	for i, before := range args.Inputs {
		after := make([]byte, len(before))
		if err := inputs[i].Read(after); err != nil {
			return nil, err
		}
		if !overwritten[i] && !bytes.Equal(before, after) {
			return nil, fmt.Errorf("input %d was changed", i)
		}
	}
	return outputs, nil
}
