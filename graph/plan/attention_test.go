package plan_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/oracle"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

// attention is causal, with no other option but those given.
func attention(q, k, v *graph.Node, options map[int]*graph.Node) *graph.Node {
	scores, wide := q.Shape.With(3, k.Shape[2]), graph.Widened(q.DType)
	in := []*graph.Node{
		q, k, v, graph.Fill(wide, nil, graph.FromFloat(wide, 0.5)), graph.Fill(graph.Int64, nil, 0),
		graph.Fill(graph.Bool, scores, 1), graph.Fill(wide, scores, 0), graph.Fill(wide, scores, graph.FromInt(wide, 1)),
	}
	for operand, n := range options {
		in[operand] = n
	}
	return graph.Make(graph.Spec{Op: graph.Attention, Attr: []int{0}}, in...)
}

// evaluated runs p on the oracle, with inputs that depend only on their numbers.
func evaluated(t *testing.T, p *graph.Program) (outputs [][]float64) {
	b := exec.Bindings{Inputs: make([]exec.Memory, p.Inputs), Scalars: []graph.Bits{7}}
	for _, n := range p.Nodes {
		if n.Op == graph.Input {
			data, random := make([]byte, n.Bytes()), rand.New(rand.NewPCG(1, uint64(n.Attr[0])))
			for i := range n.Size() {
				graph.Store(n.DType, data, i, graph.FromFloat(n.DType, random.NormFloat64()))
			}
			b.Inputs[n.Attr[0]].Host = data
		}
	}
	for _, n := range p.Outputs {
		b.Outputs = append(b.Outputs, exec.Memory{Host: make([]byte, n.Bytes())})
	}
	executable, err := oracle.Backend{}.Load(p)
	require.NoError(t, err)
	require.NoError(t, executable.Launch(&b))
	for i, n := range p.Outputs {
		outputs = append(outputs, make([]float64, n.Size()))
		for j := range outputs[i] {
			outputs[i][j] = graph.Load(n.DType, b.Outputs[i].Host, j).Float(n.DType)
		}
	}
	return outputs
}

func TestAttentionInBlocksAgreesWithTheOracle(t *testing.T) {
	limits := card.Limits(true)
	limits.Scores, limits.LibraryEpilogue = 1, false
	q, k, v, scores := input(1, 2, 140, 2), input(1, 1, 90, 2), input(1, 1, 90, 3), graph.Shape{1, 2, 140, 90}
	bias, keep := input(1, 2, 1, 90), input(1, 1, 140, 90)
	constant := func(v int64) *graph.Node { return graph.Fill(graph.Int64, nil, graph.FromInt(graph.Int64, v)) }
	for name, options := range map[string]map[int]*graph.Node{
		"causal":      nil,
		"all visible": {graph.AttnOffset: constant(1<<63 - 1)},
		"few visible": {graph.AttnOffset: constant(-100)},
		"everything": {
			graph.AttnOffset: graph.Make(graph.Spec{Op: graph.Scalar, DType: graph.Int64}),
			graph.AttnMask:   apply(graph.Less, keep, keep.Like(1)).Broadcast(scores),
			graph.AttnBias:   bias.Broadcast(scores), graph.AttnKeep: keep.Broadcast(scores),
		},
	} {
		y := attention(q, k, v, options)
		p := program(append(gradient(t, y, input(y.Shape...), q, k, v, bias, keep), y)...)
		built := plan.Build(p, limits)
		require.NoError(t, built.Verify())
		got := evaluated(t, built.Program)
		for i, want := range evaluated(t, p) {
			assert.InDeltaSlice(t, want, got[i], 1e-4, "%s, output %d", name, i)
		}
	}
}

func TestKeysPastTwoToThe31AreNotSplit(t *testing.T) {
	splits := func(keys int) int {
		return card.Limits(true).KeySplits(plan.AttentionOf(attention(input(1, 1, 1, 2), input(1, 1, keys, 2), input(1, 1, keys, 2), nil)))
	}
	assert.Positive(t, splits(1<<20))
	assert.Zero(t, splits(1<<31))
}

func TestAttentionTakesMemoryLinearInTheLength(t *testing.T) {
	arena := func(length int) int {
		x, scores := input(1, 16, length, 64), graph.Shape{1, 16, length, length}
		counter := graph.Positions(graph.Shape{scores.Size()}, 0).Cast(graph.Uint64).Reshape(scores)
		keep := apply(graph.Random, counter, counter, counter).Cast(graph.Float32)
		y := attention(x, apply(graph.Neg, x), x, map[int]*graph.Node{graph.AttnKeep: keep})
		limits := card.Limits(true)
		limits.Scores = 1 << 20
		return plan.Build(program(gradient(t, y, y, x)...), limits).ArenaBytes
	}
	short, long := arena(1024), arena(4096)
	assert.Less(t, long, 5*short)
	assert.Less(t, long, 16*16*4096*64*4, "sixteen arrays like x")
}

func TestAFlashReadsAndWritesTheLayoutsAroundIt(t *testing.T) {
	limits := card.Limits(true)
	limits.Attention = func(plan.Attention) bool { return true }
	byHead := func(x *graph.Node) *graph.Node {
		return x.Reshape(graph.Shape{2, 64, x.Shape[2] / 32, 32}).SwapAxes(1, 2)
	}
	qkv := graph.NewInput(graph.BF16, graph.Shape{2, 64, 8 * 32}, "data", nil)
	all := byHead(qkv)
	for name, part := range map[string]func(first, heads int) *graph.Node{
		"split first": func(first, heads int) *graph.Node { return byHead(qkv.Slice(2, first*32, heads*32, 1)) },
		"split last":  func(first, heads int) *graph.Node { return all.Slice(1, first, heads, 1) },
	} {
		y := attention(part(0, 4), part(4, 2), part(6, 2), nil).SwapAxes(1, 2).Reshape(graph.Shape{2, 64, 4 * 32})
		p := plan.Build(program(y, gradient(t, y, graph.NewInput(y.DType, y.Shape, "data", nil), qkv)[0]), limits)
		require.NoError(t, p.Verify())
		require.Len(t, p.Launches, 2, "%s:\n%v", name, p)
		assert.Equal(t, []plan.Share{{Strides: [3]int{64 * 128, 32, 128}}}, plan.SharesOf(p.Program.Outputs[0]), name)
		strides := [3]int{64 * 256, 32, 256}
		assert.Equal(t, []plan.Share{{Strides: strides}, {Result: 1, Offset: 128, Strides: strides}, {Result: 2, Offset: 192, Strides: strides}}, plan.SharesOf(p.Program.Outputs[1]), name)
	}
}
