package tensor_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/tensor"
)

func TestGradientsOfManySlicesAddUp(t *testing.T) {
	const side = 6
	random := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		x, y, want := tensor.Ones(side, side), tensor.Zeros(), make([]float32, side*side)
		for range 1 + random.IntN(8) {
			axis, start, weight := random.IntN(2), random.IntN(side), float32(1+random.IntN(9))
			stop := start + random.IntN(3)
			y = y.Add(x.Slice(axis, start, stop).Sum().MulScalar(float64(weight)))
			for i := range want {
				if at := [2]int{i / side, i % side}[axis]; start <= at && at < stop {
					want[i] += weight
				}
			}
		}
		assertHolds(t, gradOfSum(y, x), want...)
	}
}

func TestTheGradientOfUnstackTakesLinearWork(t *testing.T) {
	const parts, width = 200, 3
	x := graph.NewInput(graph.Float32, graph.Shape{parts, width}, "stored", nil)
	var rows []*graph.Node
	for i := range parts {
		rows = append(rows, x.Slice(0, i, 1, 1))
	}
	grads, err := graph.Grad(rows, rows, []*graph.Node{x})
	require.NoError(t, err)
	elements := 0
	for _, n := range graph.Record(grads, 0).Program().Nodes {
		elements += n.Size()
	}
	assert.LessOrEqual(t, elements, 4*parts*width)
}

func TestTheGradientOfASteppedSliceAtTheHighestRank(t *testing.T) {
	x := tensor.Ones(append(slices.Repeat([]int{1}, graph.MaxRank-1), 5)...)
	assertHolds(t, gradOfSum(x.SliceStep(-1, 0, 5, 2), x), 1, 0, 1, 0, 1)
}

func TestTheGradientOfAtan2IsZeroAtTheOrigin(t *testing.T) {
	y, x := vectorOf(0, 1), vectorOf(0, 1)
	assertHolds(t, gradOfSum(y.Atan2(x), y), 0, 0.5)
	assertHolds(t, gradOfSum(y.Atan2(x), x), 0, -0.5)
}

func TestADetachedScalarIsStillAScalar(t *testing.T) {
	tenth := tensor.Scalar(0.1)
	assert.Equal(t, tensor.F16, tensor.Ones(2).Cast(tensor.F16).Mul(tenth.Detach()).DType())
	precise, err := tensor.Read[float64](tensor.From([]float64{1}).Mul(tenth.Detach()))
	require.NoError(t, err)
	assert.Equal(t, []float64{0.1}, precise)
	assertHolds(t, gradOfSum(tenth.Detach().Square(), tenth), 0)
	assert.ErrorContains(t, tensor.From([]uint8{1}).Add(tensor.Scalar(300).Detach()).Err(), "uint8 cannot hold 300")
}
