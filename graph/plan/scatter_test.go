package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/graph"
)

func TestScattersOfAnyRankShareTheSortOfTheirIndices(t *testing.T) {
	const count, places = 100000, 64
	indices := graph.NewInput(graph.Int64, graph.Shape{count}, "data", nil)
	scatter := func(x *graph.Node, axis int, at ...int) *graph.Node {
		spec := graph.Spec{Op: graph.Scatter, Shape: x.Shape.With(axis, places), Attr: []int{axis, int(graph.Add)}}
		return graph.Make(spec, x, indices.Reshape(at))
	}
	p := build(t, program(scatter(input(count), 0, count), scatter(input(count, 8), 0, count, 1), scatter(input(2, count, 3), 1, 1, count, 1)))
	sorts := 0
	for _, n := range p.Program.Nodes {
		if n.Op == graph.Sort {
			sorts++
		}
	}
	assert.Equal(t, 1, sorts)
}
