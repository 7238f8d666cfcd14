package rocblas

import (
	"errors"
	"math"
	"unsafe"
)

var (
	gemmEx               = functions.Func("rocblas_gemm_ex")
	gemmStridedBatchedEx = functions.Func("rocblas_gemm_strided_batched_ex")
)

// DType is the element type of the operands and the result.
type DType uintptr

// The element types, numbered as rocblas_datatype is. F16 and BF16 accumulate in float32.
const (
	F16  DType = 150
	F32  DType = 151
	F64  DType = 152
	BF16 DType = 168
)

const (
	operationNone      = 111
	operationTranspose = 112
	standardAlgorithm  = 0

	maxBatch = math.MaxUint16 // on the cards whose grids are that short
)

// Operand says how a batch of matrices lies in memory. Distances are in elements.
type Operand struct {
	Transposed  bool // element [i,j] is at j*Leading+i, rather than i*Leading+j
	Leading     int
	BatchStride int // 0 uses one matrix for the whole batch
}

// Gemm is C[b,m,n] = A[b,m,k]·B[b,k,n], with C contiguous. No dimension is 0.
type Gemm struct {
	DType          DType
	Batch, M, N, K int
	A, B           Operand
}

// Fits reports whether rocBLAS can be given g.
func (g *Gemm) Fits() bool {
	return max(g.M, g.N, g.K, g.A.Leading, g.B.Leading) <= math.MaxInt32 && g.Batch <= maxBatch && min(g.A.BatchStride, g.B.BatchStride) >= 0
}

// layout returns rocBLAS's operation and leading dimension for a rows×columns matrix. A single line may have any Leading.
func (o Operand) layout(rows, columns int) (operation, leading uintptr) {
	if o.Transposed {
		return operationTranspose, uintptr(max(o.Leading, rows))
	}
	return operationNone, uintptr(max(o.Leading, columns))
}

// Run is one use of a Gemm.
type Run struct {
	Modes   // whose Pointer must be 0
	A, B, C uint64
	// Workspace is not shared with work that may run at the same time. With one, rocBLAS allocates nothing, so the stream may be capturing.
	Workspace      uint64
	WorkspaceBytes int
	// Start and Stop, unless 0, are events to record around the product's kernels. Some of rocBLAS's paths do not.
	Start, Stop uintptr
}

// Gemm queues a product.
func (h *Handle) Gemm(g *Gemm, r Run) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, err := h.configure(r.Modes); err != nil {
		return err
	}
	if err := errors.Join(call(setWorkspace, h.handle, uintptr(r.Workspace), uintptr(r.WorkspaceBytes)), call(setStartStopEvents, h.handle, r.Start, r.Stop)); err != nil {
		return err
	}
	compute, one, zero := F32, uint64(math.Float32bits(1)), uint64(0)
	if g.DType == F64 {
		compute, one = F64, math.Float64bits(1)
	}
	// rocBLAS is column-major, so it sees each row-major matrix as its transpose, and is asked for Cᵀ = Bᵀ·Aᵀ.
	opA, ldA := g.A.layout(g.M, g.K)
	opB, ldB := g.B.layout(g.K, g.N)
	t, m, n, k, a, b, c := uintptr(g.DType), uintptr(g.M), uintptr(g.N), uintptr(g.K), uintptr(r.A), uintptr(r.B), uintptr(r.C)
	if g.Batch == 1 {
		return call(gemmEx, h.handle, opB, opA, n, m, k, uintptr(unsafe.Pointer(&one)), b, t, ldB, a, t, ldA,
			uintptr(unsafe.Pointer(&zero)), c, t, n, c, t, n, uintptr(compute), standardAlgorithm, 0, 0)
	}
	return call(gemmStridedBatchedEx, h.handle, opB, opA, n, m, k, uintptr(unsafe.Pointer(&one)),
		b, t, ldB, uintptr(g.B.BatchStride), a, t, ldA, uintptr(g.A.BatchStride),
		uintptr(unsafe.Pointer(&zero)), c, t, n, m*n, c, t, n, m*n, uintptr(g.Batch), uintptr(compute), standardAlgorithm, 0, 0)
}
