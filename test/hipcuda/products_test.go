package hipcuda

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/devices"
	"github.com/weft/weft/tensor"
)

// Weft's matrices are stored by rows and rocBLAS's by columns, and the conformance suite's are too small to go to it.
func TestProductsInEveryLayoutGoToRocBLASAndAreRight(t *testing.T) {
	needStandIn(t)
	if childTask == "" {
		output, err := inChild(t, t.Name(), "multiply", using("rocm:1", "hip", "rocblas")...)
		require.NoError(t, err, output)
		return
	}
	devices.SkipSelfCheck()
	for _, dtype := range []tensor.DType{tensor.F16, tensor.BF16, tensor.Float32, tensor.Float64} {
		multiplyLayouts(t, dtype)
	}
	assert.NoError(t, audit(devices.InUse()))
}

func multiplyLayouts(t *testing.T, dtype tensor.DType) {
	const m, k, n = 200, 250, 136 // sums of so many signs are exact in every type
	random := rand.New(rand.NewPCG(1, 2))
	// operand returns part of a stored array, with rows that start one element in, and its elements.
	operand := func(batch, rows, cols int, transposed bool) (*tensor.Tensor, func(b, row, col int) float64) {
		if transposed {
			rows, cols = cols, rows
		}
		values := make([]float32, batch*rows*(cols+3))
		for i := range values {
			values[i] = float32(random.IntN(3) - 1)
		}
		stored := tensor.From(values, batch, rows, cols+3).Cast(dtype)
		require.NoError(t, tensor.Eval(stored))
		at := func(b, row, col int) float64 { return float64(values[(b%batch*rows+row)*(cols+3)+1+col]) }
		if transposed {
			return stored.Slice(2, 1, 1+cols).Permute(0, 2, 1), func(b, row, col int) float64 { return at(b, col, row) }
		}
		return stored.Slice(2, 1, 1+cols), at
	}
	for layout, batches := range [][2]int{{1, 1}, {1, 1}, {2, 2}, {2, 2}, {1, 2}, {2, 1}, {1, 1}, {1, 1}} {
		a, left := operand(batches[0], m, k, layout&1 != 0)
		b, right := operand(batches[1], k, n, layout&2 != 0)
		products := func() int { return calls()["rocblas_gemm_ex"] + calls()["rocblas_gemm_strided_batched_ex"] }
		before := products()
		got, err := tensor.Read[float64](a.MatMul(b))
		require.NoError(t, err)
		assert.Greater(t, products(), before, "%v in layout %d goes to rocBLAS", dtype, layout)
		require.Len(t, got, slices.Max(batches[:])*m*n)
		for i := 0; i < len(got); i += 7 {
			var want float64
			for j := range k {
				want += left(i/(m*n), i/n%m, j) * right(i/(m*n), j, i%n)
			}
			require.Equal(t, want, got[i], "element %d of %v in layout %d", i, dtype, layout)
		}
	}
}
