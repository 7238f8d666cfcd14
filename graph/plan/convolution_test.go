package plan_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

func TestAConvolutionStoresNoWindowsAndTakesInItsMaps(t *testing.T) {
	for _, d := range []graph.DType{graph.Float32, graph.BF16} {
		x := graph.NewInput(d, graph.Shape{32, 1, 64, 28, 28}, "data", nil).Frame(3, -1, 30).Frame(4, -1, 30)
		w := input(1, 64, 64, 3, 3).Cast(d)
		built := build(t, program(apply(graph.Relu, graph.Make(graph.Spec{Op: graph.Conv, DType: d, Attr: []int{1, 1, 1, 1, 0, 0}}, x, w))))
		assert.LessOrEqual(t, built.ArenaBytes, w.Bytes(), "%v", built)
		assert.Equal(t, plan.Tiled, built.Launches[len(built.Launches)-1].Groups[0].Kind)
	}
}

func TestLongSumsWithFewResultsAreSplitAmongBlocks(t *testing.T) {
	x, g := input(32, 1, 128, 16, 16), input(1, 64, 128, 14, 14)
	weightGrad := graph.Make(graph.Spec{Op: graph.Conv, DType: graph.Float32, Attr: []int{1, 1, 1, 1, 0, 1}}, x, g)
	for _, y := range []*graph.Node{weightGrad, matmul(input(128, 4096), input(4096, 128))} {
		built := build(t, program(y))
		first := built.Launches[0].Groups[0]
		assert.Equal(t, plan.Tiled, first.Kind)
		assert.True(t, slices.ContainsFunc(first.Writes, func(s plan.Stored) bool { return s.Node.Size() >= 2*y.Size() }), "%v", built)
	}
}
