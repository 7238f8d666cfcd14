package tensor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/tensor"
)

func TestAGradientForAViewTakenAfterwardsIsAnError(t *testing.T) {
	const complaint = "input 0 was sliced or reshaped after the result was made"
	points := tensor.From([]float32{1, 2, 3, 4}, 2, 2)
	y := points.Square().Sum()
	for _, view := range []*tensor.Tensor{points.Slice(1, 0, 1), points.Index(1, 0), points.T(), points.Flatten()} {
		assert.ErrorContains(t, tensor.Grad(y, view)[0].Err(), complaint)
	}
	_, err := tensor.Compile(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		return tensor.Grad(x.Tanh().Sum(), x.Index(1, 0))[0]
	}).Run(points)
	assert.ErrorContains(t, err, complaint)
}

func TestAViewThatIsMerelyUnusedHasAZeroGradient(t *testing.T) {
	points := tensor.From([]float32{1, 2, 3, 4}, 2, 2)
	columns := points.Unstack(1)
	y := columns[0].Square().Sum()
	assertHolds(t, tensor.Grad(y, columns[1])[0], 0, 0)
	assertHolds(t, tensor.Grad(y, tensor.From([]float32{5, 6}, 1, 2).Flatten())[0], 0, 0)
	assertHolds(t, tensor.Grad(points.Detach().Sum(), points.Index(1, 0))[0], 0, 0)
}
