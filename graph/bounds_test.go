package graph_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/graph"
)

func TestWithinTrustsOnlyWhatItCanShow(t *testing.T) {
	shape := graph.Shape{2, 5}
	positions, flags := graph.Positions(shape, 1), graph.NewInput(graph.Bool, shape, "data", nil)
	or := func(v float64) *graph.Node { return graph.Map(graph.Where, flags, positions, positions.Like(v)) }
	first := or(4).Cast(graph.Int32).Reduce(graph.ReduceMin, 1)
	assert.True(t, graph.Within(first, 5))
	assert.False(t, graph.Within(first, 4))
	assert.False(t, graph.Within(positions, 5))
	picked := func(x *graph.Node) *graph.Node { return x.Reduce(graph.ReduceMax, 0) }
	assert.False(t, graph.Within(picked(positions.Like(0)), 0))
	for name, x := range map[string]*graph.Node{
		"too large": or(5), "negative": or(-1), "negative int32": graph.Fill(graph.Int32, shape, graph.FromInt(graph.Int32, -1)),
		"stored": graph.NewInput(graph.Int64, shape, "data", nil), "summed": positions.Reduce(graph.ReduceSum, 1),
		"padded": positions.Pad(1, 1, 0, 9),
	} {
		assert.False(t, graph.Within(picked(x), 5), name)
	}
	assert.False(t, graph.Within(picked(graph.Positions(graph.Shape{200}, 0).Cast(graph.Int8).Cast(graph.Int64)), 200))
	assert.False(t, graph.Within(picked(graph.Positions(graph.Shape{1 << 32}, 0).Cast(graph.Int32)), 1<<32))
}
