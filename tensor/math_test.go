package tensor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

func TestExpReachesTheLargestFloat64(t *testing.T) {
	for _, x := range []*tensor.Tensor{tensor.From([]float64{709.7}), tensor.Full(tensor.Float64, 709.7, 1)} {
		got, err := tensor.Item[float64](x.Exp())
		require.NoError(t, err)
		assert.InEpsilon(t, 1.6549840276802644e308, got, 1e-13)
	}
}
