package plan_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/kernels/gpu"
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

func TestAnyConvolutionFitsEachCard(t *testing.T) {
	hopper, amd := card, gpu.Target{Dialect: gpu.HIP, Processors: 104, Warp: 64, SharedBytes: 64 << 10}
	hopper.DoubleUnits = true
	r := rand.New(rand.NewPCG(1, 2))
	upTo := func(bits int) int { return 1 + r.IntN(1<<r.IntN(bits+1)) }
	for range 60 {
		target, d := []gpu.Target{hopper, amd}[r.IntN(2)], []graph.DType{graph.Float32, graph.F16}[r.IntN(2)]
		groups, channels, weightGrad := upTo(2), upTo(9), r.IntN(2)
		x, w, attr := graph.Shape{upTo(8), groups, channels}, graph.Shape{groups, upTo(9), channels}, []int{upTo(2), upTo(2), upTo(1), upTo(3), 0, weightGrad}
		for side, bits := range []int{8, 13} {
			results, taps := upTo(bits), upTo(4)
			if weightGrad == 1 {
				results, taps = taps, results
			}
			x, w = append(x, (results-1)*attr[side]+(taps-1)*attr[2+side]+1), append(w, taps)
		}
		y := graph.Make(graph.Spec{Op: graph.Conv, DType: d, Attr: attr}, graph.NewInput(d, x, "data", nil), graph.NewInput(d, w, "data", nil))
		built := plan.Build(program(y), target.Limits(false))
		require.NoError(t, built.Verify(), "%v", built)
		for _, l := range built.Launches {
			assert.LessOrEqual(t, gpu.Print(l, target, 0).SharedBytes, target.SharedBytes, "%v", built)
		}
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
