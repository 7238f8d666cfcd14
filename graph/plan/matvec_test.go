package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/graph"
)

func TestANormAndAGateJoinAMatrixVectorProduct(t *testing.T) {
	x := input(1, 512)
	centred := apply(graph.Sub, x, along(x, graph.ReduceSum, 1))
	normed := apply(graph.Mul, centred, apply(graph.Rsqrt, along(apply(graph.Mul, centred, centred), graph.ReduceSum, 1)))
	halves := dense(apply(graph.Mul, normed, input(1, 512)), 4096)
	p := build(t, program(apply(graph.Mul, apply(graph.Tanh, halves.Slice(1, 0, 2048, 1)), halves.Slice(1, 2048, 2048, 1))))
	if assert.Len(t, p.Launches, 1, "%v", p) {
		assert.Len(t, p.Launches[0].Groups, 1, "%v", p)
	}
	assert.Zero(t, p.ArenaBytes)
}
