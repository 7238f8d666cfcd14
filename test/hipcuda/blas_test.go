package hipcuda

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	plain, transposed = 111, 112
	float32Type       = 151

	blasInternalError, blasInvalidValue = 6, 11
)

// gemm queues c = op(a)·b.
func (d driver) gemm(handle uintptr, op, m, n, k int, a uintptr, lda int, b uintptr, ldb int, c uintptr, ldc int) int {
	return d.call("rocblas_gemm_ex", handle, op, plain, m, n, k, new(float32(1)), a, float32Type, lda, b, float32Type, ldb,
		new(float32(0)), c, float32Type, ldc, c, float32Type, ldc, float32Type, 0, 0, 0)
}

func TestMatricesAreStoredByColumns(t *testing.T) {
	d := newDriver(t)
	handle, a, b, c := d.get("rocblas_create_handle"), pinned[float32](d, 6), pinned[float32](d, 4), pinned[float32](d, 6)
	copy(a, []float32{1, 2, 99, 3, 4, 99}) // [[1 3] [2 4]]
	copy(b, []float32{1, 10, 100, 1000})   // [[1 100] [10 1000]]
	for op, want := range map[int][]float32{plain: {31, 42, 0, 3100, 4200, 0}, transposed: {21, 43, 0, 2100, 4300, 0}} {
		assert.Zero(t, d.gemm(handle, op, 2, 2, 2, addressOf(a), 3, addressOf(b), 2, addressOf(c), 3))
		d.must("hipDeviceSynchronize")
		assert.Equal(t, want, c)
	}
	assert.Equal(t, blasInvalidValue, d.gemm(handle, plain, 2, 2, 2, addressOf(a), 1, addressOf(b), 2, addressOf(c), 3))
}

func TestAtomicsMakeProductsUnrepeatable(t *testing.T) {
	d := newDriver(t)
	const depth = 100
	handle, x, sum := d.get("rocblas_create_handle"), pinned[float32](d, depth), pinned[int32](d, 1)
	for i := range x {
		x[i] = 1 / float32(i+1)
	}
	product := func() int32 {
		assert.Zero(t, d.gemm(handle, plain, 1, 1, depth, addressOf(x), 1, addressOf(x), depth, addressOf(sum), 1))
		d.must("hipDeviceSynchronize")
		return sum[0]
	}
	assert.Greater(t, len(outcomes(product)), 1)
	d.must("rocblas_set_atomics_mode", handle, 0)
	assert.Len(t, outcomes(product), 1)
}

func TestACapturedProductNeedsAWorkspace(t *testing.T) {
	d := newDriver(t)
	handle, stream, x := d.get("rocblas_create_handle"), d.stream(), d.get("hipMalloc", 256)
	d.must("rocblas_set_stream", handle, stream)
	capture := func() [2]int {
		d.must("hipStreamBeginCapture", stream, relaxedMode)
		return [2]int{d.gemm(handle, plain, 1, 1, 1, x, 1, x, 1, x+4, 1), d.call("hipStreamEndCapture", stream, new(uintptr))}
	}
	assert.Equal(t, [2]int{blasInternalError, captureInvalidated}, capture())
	d.must("rocblas_set_workspace", handle, d.get("hipMalloc", 256), 256)
	assert.Zero(t, capture())
}
