package conformance

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

// A device may keep weights in another form while they do not change.
func TestProductsSeeEachChangeOfTheirWeights(t *testing.T) {
	const rows, side, steady = 16, 128, 6
	for _, d := range []tensor.DType{tensor.Float32, tensor.BF16} {
		x := tensor.Full(d, 1.0/side, rows, side)
		expect := func(want float32, product func() (*tensor.Tensor, error)) {
			t.Helper()
			for range steady {
				y, err := product()
				require.NoError(t, err)
				got, err := tensor.Read[float32](y)
				require.NoError(t, err)
				require.Equal(t, slices.Repeat([]float32{want}, rows*side), got)
			}
		}
		require.NoError(t, tensor.Eval(x))
		w := tensor.NewVar(tensor.Full(d, 1, side, side))
		forward := tensor.Compile(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return x.MatMul(tx.Get(w).T()) })
		train := tensor.Compile(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
			y := x.MatMul(tx.Get(w).T())
			tx.Set(w, tx.Get(w).AddScalar(1))
			return y
		})
		infer := func() (*tensor.Tensor, error) { return forward.Run(x) }
		for want := float32(1); want < 4; want++ {
			expect(want, infer)
			_, err := train.Run(x)
			require.NoError(t, err)
		}
		before := w.Snapshot()
		expect(4, infer)
		require.NoError(t, tensor.Do(func(tx *tensor.Tx) { tx.Set(w, tx.Get(w).MulScalar(2)) }))
		expect(8, infer)
		expect(4, func() (*tensor.Tensor, error) { return x.MatMul(before.T()), nil })

		for want := float32(1); want < 4; want++ { // each takes the memory of the one before
			weights := tensor.Full(d, float64(want), side, side)
			require.NoError(t, tensor.Eval(weights))
			expect(want, func() (*tensor.Tensor, error) { return x.MatMul(weights.T()), nil })
			weights.Free()
		}
	}
}
