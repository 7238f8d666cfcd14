// Package oracle evaluates a program one node and one element at a time, with
// no planning. It is slow and obvious, and every other device is tested against it.
package oracle

import (
	"fmt"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
)

// Backend is the oracle as a device.
type Backend struct{ exec.HostMemory }

// Describe implements exec.Backend.
func (Backend) Describe() string { return "reference evaluator" }

// Load implements exec.Backend.
func (Backend) Load(p *graph.Program) (exec.Executable, error) {
	for _, n := range p.Nodes {
		if n.Op == graph.Custom {
			return nil, fmt.Errorf("the kernel %q needs a CUDA device", n.Aux.(*graph.Kernel).Name)
		}
	}
	return executable{p}, p.Verify()
}

type executable struct{ *graph.Program }

func (executable) ArenaBytes() int { return 0 }
func (e executable) Launches() int { return len(e.Nodes) }
func (executable) Close()          {}

func (e executable) Launch(b *exec.Bindings) error {
	values, uses := make([][]graph.Bits, len(e.Nodes)), e.Uses()
	for i, n := range e.Nodes {
		in := make([][]graph.Bits, len(n.In))
		for j, operand := range n.In {
			in[j] = values[operand.Index]
			if uses[operand.Index]--; uses[operand.Index] == 0 {
				values[operand.Index] = nil
			}
		}
		var err error
		if values[i], err = exec.Uninitialised[graph.Bits](n.Size()); err != nil {
			return err
		}
		clear(values[i])
		evaluate(n, values[i], in, b)
	}
	for i, n := range e.Outputs {
		for j, v := range values[n.Index] {
			graph.Store(n.DType, b.Outputs[i].Host, j, v)
		}
	}
	return nil
}
