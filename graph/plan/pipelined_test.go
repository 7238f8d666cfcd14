package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/randomgraph"
	"github.com/weft/weft/kernels/gpu"
)

// trainingStep plans gradient descent on a perceptron of 16-bit floats, for a card with pipelines.
func trainingStep(t *testing.T, batch int, widths ...int) *plan.Plan {
	x, parameters := graph.NewInput(graph.BF16, graph.Shape{batch, widths[0]}, "data", nil), []*graph.Node{}
	for _, width := range widths[1:] {
		weight, bias := input(width, x.Shape[1]), input(1, width)
		y := matmul(x, weight.Cast(graph.BF16).SwapAxes(0, 1))
		x, parameters = apply(graph.Tanh, apply(graph.Add, y, bias.Cast(graph.BF16).Broadcast(y.Shape))), append(parameters, weight, bias)
	}
	updated := gradient(t, x, x, parameters...)
	for i, g := range updated {
		updated[i] = apply(graph.Sub, parameters[i], g)
	}
	hopper := card
	hopper.Pipelines = true
	built := plan.Build(program(updated...), hopper.Limits(true))
	require.NoError(t, built.Verify(), "%v", built)
	return built
}

func TestLargeMatmulsTakeInTheMapsAndColumnSumsAfterThem(t *testing.T) {
	const batch, width = 8192, 4096
	built, pipelined := trainingStep(t, batch, width, width, width, width), 0
	for _, l := range built.Launches {
		for _, g := range l.Groups {
			if g.IsPipelined() {
				pipelined++
				continue
			}
			for _, array := range g.Reads {
				assert.Less(t, array.Node.Size(), batch*width, "only matmuls read activations:\n%v", built)
			}
		}
	}
	assert.Equal(t, 3+2+3, pipelined, "%v", built)
}

func TestWeightGradientsThatCannotFillTheCardShareTheLastPipeline(t *testing.T) {
	built := trainingStep(t, 8192, 768, 3072, 768, 3072, 768)
	var last *plan.Launch
	for _, l := range built.Launches {
		assert.NotEqual(t, plan.Library, l.Groups[0].Kind)
		if l.Groups[0].IsPipelined() {
			last = l
		}
	}
	require.Len(t, last.Groups, 4, "%v", built)
	assert.Equal(t, 8192, plan.ProductOf(last.Groups[0].Anchor).K)
}

func TestSmallWeightGradientsStayOutOfTheChain(t *testing.T) {
	const batch = 1024
	built, launches := trainingStep(t, batch, 128, 512, 128, 512, 128), map[*plan.Launch]bool{}
	for _, l := range built.Launches {
		for _, g := range l.Groups {
			if g.Kind == plan.Tiled && plan.ProductOf(g.Anchor).K == batch {
				launches[l] = true
			}
		}
	}
	assert.Len(t, launches, 1, "%v", built)
}

func TestRandomProgramsPlanWithEveryHalfMatmulPipelined(t *testing.T) {
	hopper := card
	hopper.Pipelines = true
	limits, pipelined := hopper.Limits(true), 0
	kind := limits.Matmul
	limits.Pipelined = func(p plan.Product) bool { return p.DType.IsHalf() && p.Batch == 1 && min(p.M, p.N, p.K) > 1 }
	limits.Matmul = func(p plan.Product) plan.Kind {
		if limits.Pipelined(p) {
			return plan.Tiled
		}
		return kind(p)
	}
	for seed := range uint64(500) {
		built := plan.Build(randomgraph.Generate(seed, randomgraph.Options{}).Program.Guard(), limits)
		require.NoError(t, built.Verify(), "seed %d", seed)
		for _, l := range built.Launches {
			if !l.Groups[0].IsPipelined() {
				continue
			}
			pipelined++
			assert.Zero(t, plan.ProductOf(l.Groups[0].Anchor).N%8, "seed %d", seed)
			for _, m := range gpu.Print(l, hopper, 0).TensorMaps {
				assert.Zero(t, (m.OffsetBytes|m.PitchBytes)%16, "seed %d", seed)
				assert.GreaterOrEqual(t, m.PitchBytes, 2*m.Length, "seed %d", seed)
			}
		}
	}
	assert.Greater(t, pipelined, 10)
}
