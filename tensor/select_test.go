package tensor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

func TestShapesThatDependOnDataCannotBeCompiled(t *testing.T) {
	for name, op := range map[string]func(x *tensor.Tensor) *tensor.Tensor{
		"Select":     func(x *tensor.Tensor) *tensor.Tensor { return x.Select(x.GreaterScalar(0)) },
		"RepeatEach": func(x *tensor.Tensor) *tensor.Tensor { return x.RepeatEach(0, x) },
		"Nonzero":    func(x *tensor.Tensor) *tensor.Tensor { return x.Nonzero()[0] },
		"Unique":     (*tensor.Tensor).Unique,
	} {
		step := func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return op(x) }
		_, err := tensor.Compile(step).Run(tensor.Arange(3))
		assert.ErrorContains(t, err, name+"(int64 [3]")
		assert.ErrorContains(t, err, "shape depends on the data")
		_, err = tensor.Run(step, tensor.Arange(3))
		assert.NoError(t, err)
	}
}

func TestSelectKeepsGradientsInAStep(t *testing.T) {
	v := tensor.NewVar(tensor.From([]float32{3, 1, 4}))
	require.NoError(t, tensor.Do(func(tx *tensor.Tx) {
		w := tx.Get(v)
		squares := w.Square().Select(w.GreaterScalar(2))
		assert.Equal(t, "[ 9. 16.]", squares.String())
		tx.Set(v, tensor.Grad(squares.Sum(), w)[0])
	}))
	assert.Equal(t, "[6. 0. 8.]", v.Snapshot().String())
}
