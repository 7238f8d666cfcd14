package selfcheck

import (
	"math/rand/v2"

	"github.com/weft/weft/graph"
)

// trial is a program whose every sum is exact on small integers, so that any device must give the same bits.
type trial struct {
	name    string
	program *graph.Program
	inputs  []*graph.Node
}

func newTrial(name string, outputs ...*graph.Node) trial {
	recording := graph.Record(outputs, 0)
	t := trial{name: name, program: recording.Program()}
	t.inputs = make([]*graph.Node, t.program.Inputs)
	for _, n := range t.program.Nodes {
		if n.Op == graph.Input {
			t.inputs[n.Attr[0]] = n
		}
	}
	return t
}

func input(d graph.DType, shape ...int) *graph.Node { return graph.NewInput(d, shape, struct{}{}, nil) }

func product(a, b *graph.Node) *graph.Node {
	return graph.Make(graph.Spec{Op: graph.MatMul, Attr: []int{0}}, a, b)
}

// trials cover what differs most among cards: shuffles, shared memory, 16-bit floats, mapped memory and transfers.
func trials() []trial {
	small, rows, wide := input(graph.Float32, 5, 7), input(graph.Float32, 9, 300), input(graph.Int32, 70, 130)
	peaks := rows.Reduce(graph.ReduceMax, 1).Broadcast(rows.Shape)
	left, right := input(graph.Float32, 72, 80), input(graph.Float32, 80, 56)
	return []trial{
		newTrial("small inputs and results", graph.Map(graph.Mul, small, small).Reduce(graph.ReduceSum, 1), small.Cast(graph.F16), small.Cast(graph.BF16)),
		newTrial("reductions and scans", graph.Map(graph.Sub, rows, peaks), rows.Scan(graph.Add, 1), wide.Reduce(graph.ReduceSum, 0), wide.SwapAxes(0, 1)),
		newTrial("sorting", graph.ArgSort32(input(graph.Uint32, 2, 700))),
		newTrial("matrix products", product(left, right), product(left.Cast(graph.F16), right.Cast(graph.F16))),
	}
}

// libraryTrial is in float64, which always goes to the vendor's library if there is one.
func libraryTrial() trial {
	a, b, batch := input(graph.Float64, 40, 24), input(graph.Float64, 32, 24), input(graph.Float64, 3, 24, 20)
	return newTrial("the library's matrix products", product(a, b.SwapAxes(0, 1)), product(batch.SwapAxes(1, 2), batch))
}

// data returns integers from 0 to 4 for an input.
func data(n *graph.Node, random *rand.Rand) []byte {
	bytes := make([]byte, n.Bytes())
	for i := range n.Size() {
		graph.Store(n.DType, bytes, i, graph.FromInt(n.DType, random.Int64N(5)))
	}
	return bytes
}
