package plan_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/randomgraph"
	"github.com/weft/weft/kernels/gpu"
)

var (
	card  = gpu.Target{Dialect: gpu.CUDA, Processors: 132, Warp: 32, SharedBytes: 228 << 10, MatrixUnits: true}
	apply = graph.Map
)

func input(shape ...int) *graph.Node { return graph.NewInput(graph.Float32, shape, "data", nil) }

func program(outputs ...*graph.Node) *graph.Program { return graph.Record(outputs, 0).Program() }

func build(t *testing.T, p *graph.Program) *plan.Plan {
	built := plan.Build(p, card.Limits(true))
	require.NoError(t, built.Verify(), "%v", built)
	return built
}

func matmul(a, b *graph.Node) *graph.Node {
	return graph.Make(graph.Spec{Op: graph.MatMul, Attr: []int{0}}, a, b)
}

func along(x *graph.Node, op graph.Op, axis int) *graph.Node {
	return x.Reduce(op, axis).Broadcast(x.Shape)
}

func softmax(x *graph.Node) *graph.Node {
	e := apply(graph.Exp, apply(graph.Sub, x, apply(graph.Detach, along(x, graph.ReduceMax, 1))))
	return apply(graph.Div, e, along(e, graph.ReduceSum, 1))
}

func dense(x *graph.Node, width int) *graph.Node {
	y := matmul(x, input(width, x.Shape[1]).SwapAxes(0, 1))
	return apply(graph.Relu, apply(graph.Add, y, input(1, width).Broadcast(y.Shape)))
}

func gradient(t testing.TB, y, seed *graph.Node, xs ...*graph.Node) []*graph.Node {
	grads, err := graph.Grad([]*graph.Node{y}, []*graph.Node{seed}, xs)
	require.NoError(t, err)
	return grads
}

func TestWhatFusesIntoOneKernel(t *testing.T) {
	x := input(512, 1000)
	for name, outputs := range map[string][]*graph.Node{
		"maps and views":            {apply(graph.Add, apply(graph.Tanh, x).SwapAxes(0, 1).Pad(0, 1, 1, 0).Flip(1), input(1002, 512))},
		"softmax":                   {softmax(x)},
		"softmax and its gradient":  gradient(t, softmax(x), input(512, 1000), x),
		"two sums of one array":     {x.Reduce(graph.ReduceSum, 1), apply(graph.Mul, x, x).Reduce(graph.ReduceSum, 1)},
		"a small matmul's epilogue": {apply(graph.Tanh, dense(input(64, 128), 128))},
		"a large matmul's epilogue": {dense(input(4096, 4096), 4096)},
		"a matrix-vector product":   {apply(graph.Tanh, dense(apply(graph.Neg, input(1, 512)), 512))},
	} {
		p := build(t, program(outputs...))
		if assert.Len(t, p.Launches, 1, "%s:\n%v", name, p) {
			assert.Len(t, p.Launches[0].Groups, 1, "%s:\n%v", name, p)
		}
		assert.Zero(t, p.ArenaBytes, name)
	}
}

func TestSmallIndependentGroupsShareALaunch(t *testing.T) {
	p := build(t, program(apply(graph.Exp, input(100)), softmax(input(7, 9)), dense(input(32, 32), 32)))
	require.Len(t, p.Launches, 1)
	assert.Len(t, p.Launches[0].Groups, 3)
}

func TestLargeIndependentGroupsAreParallelBranches(t *testing.T) {
	p := build(t, program(apply(graph.Add, matmul(input(2048, 2048), input(2048, 2048)), matmul(input(2048, 2048), input(2048, 2048)))))
	require.Len(t, p.Launches, 3)
	assert.Empty(t, p.Launches[1].After)
	assert.ElementsMatch(t, []int{0, 1}, p.Launches[2].After)
}

func TestALongVarianceReadsItsInputOnce(t *testing.T) {
	x := input(1<<16, 100)
	mean := apply(graph.Div, x.Reduce(graph.ReduceSum, 0), graph.Fill(graph.Float32, graph.Shape{1, 100}, graph.FromInt(graph.Float32, 1<<16)))
	d := apply(graph.Sub, x, mean.Broadcast(x.Shape))
	readers := 0
	for _, l := range build(t, program(mean, apply(graph.Mul, d, d).Reduce(graph.ReduceSum, 0))).Launches {
		for _, g := range l.Groups {
			for _, array := range g.Reads {
				if array.Area == plan.Input {
					readers++
				}
			}
		}
	}
	assert.Equal(t, 1, readers)
}

func TestTheArenaHoldsOnlyWhatIsAlive(t *testing.T) {
	x := input(2048, 2048)
	for range 20 {
		x = dense(x, 2048)
	}
	assert.Equal(t, 2*x.Bytes(), build(t, program(x)).ArenaBytes)
}

func TestUpdatesAreInPlaceOnlyWhereThatIsSafe(t *testing.T) {
	x := input(4096, 64)
	for name, c := range map[string]struct {
		next     *graph.Node
		launches int
	}{"each element from itself": {apply(graph.Exp, x), 1}, "each row from itself": {softmax(x), 1}, "reversed": {x.Flip(0), 2}} {
		p := program(c.next)
		p.Overwrites = map[int]int{0: 0}
		assert.Len(t, build(t, p).Launches, c.launches, name)
	}
}

func TestAnEmptyOperandTakesNoLaunch(t *testing.T) {
	custom := graph.Spec{Op: graph.Custom, DType: graph.Float32, Shape: graph.Shape{4}, Aux: &graph.Kernel{}}
	assert.Len(t, build(t, program(graph.Make(custom, input(0, 3), input(4)))).Launches, 1)
}

func TestPlansOfRandomGraphsAreSound(t *testing.T) {
	for seed := range uint64(1000) {
		limits := card.Limits(seed%2 == 0)
		limits.WriteOnlyBytes = int(seed%3) << 10
		p := plan.Build(randomgraph.Generate(seed, randomgraph.Options{Large: 0.02}).Program.Guard(), limits)
		require.NoError(t, p.Verify(), "seed %d:\n%v", seed, p)
	}
}

// BenchmarkBuild plans graphs of several forms, with about that many nodes.
func BenchmarkBuild(b *testing.B) {
	forms := map[string]func(nodes int) []*graph.Node{
		"training": func(nodes int) []*graph.Node {
			start := graph.NextID()
			x := input(64, 128)
			for range nodes / 34 {
				x = apply(graph.Add, x, softmax(dense(x, 128)))
			}
			weights := graph.Record([]*graph.Node{x}, start).Select(func(n *graph.Node, _ any) bool { return n.Op == graph.Input })
			return gradient(b, x, x, weights...)
		},
		"chain": func(nodes int) []*graph.Node {
			x := input(1000)
			for range nodes {
				x = apply(graph.Tanh, x)
			}
			return []*graph.Node{x}
		},
		"wide": func(nodes int) (outputs []*graph.Node) {
			for i := range nodes / 3 {
				outputs = append(outputs, apply(graph.Exp, input(8, 8+i%100)).Reduce(graph.ReduceSum, 1))
			}
			return outputs
		},
	}
	for _, form := range []string{"training", "chain", "wide"} {
		for _, nodes := range []int{10_000, 100_000} {
			p := program(forms[form](nodes)...)
			b.Run(fmt.Sprintf("%s/%d", form, len(p.Nodes)), func(b *testing.B) {
				for b.Loop() {
					plan.Build(p, card.Limits(true))
				}
			})
		}
	}
}
