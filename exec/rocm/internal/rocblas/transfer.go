package rocblas

import (
	"errors"
	"math"
	"unsafe"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/rocm/internal/hip"
	"github.com/weft/weft/internal/dynlib"
)

// transfer is a function with 32-bit sizes, and its 64-bit form, which came with ROCm 6.2.
type transfer struct{ narrow, wide *dynlib.Func }

func declareTransfer(name string) transfer {
	return transfer{functions.Func(name), functions.Optional(name + "_64")}
}

var (
	setVector, setMatrix = declareTransfer("rocblas_set_vector_async"), declareTransfer("rocblas_set_matrix_async")
	getVector, getMatrix = declareTransfer("rocblas_get_vector_async"), declareTransfer("rocblas_get_matrix_async")
)

// side is one end of a transfer.
type side struct{ address, stride uintptr }

func hostSide(s exec.Strided) side {
	return side{uintptr(unsafe.Pointer(unsafe.SliceData(s.Data))), uintptr(s.Stride)}
}

// Upload queues a copy of src, which stays pinned until it is done, to contiguous device memory.
// The error is errors.ErrUnsupported if the sizes are too large for this rocBLAS.
func Upload(stream uintptr, dst uint64, src exec.Strided) error {
	return move(setVector, setMatrix, stream, src, hostSide(src), side{uintptr(dst), uintptr(src.Columns)})
}

// Download is the reverse of Upload.
func Download(stream uintptr, dst exec.Strided, src uint64) error {
	return move(getVector, getMatrix, stream, dst, side{uintptr(src), uintptr(dst.Columns)}, hostSide(dst))
}

// move calls each of our rows a column, since rocBLAS is column-major.
func move(vector, matrix transfer, stream uintptr, s exec.Strided, from, to side) error {
	t, args := matrix, []uintptr{uintptr(s.Columns), uintptr(s.Rows), uintptr(s.ElementBytes), from.address, from.stride, to.address, to.stride, stream}
	if s.Columns == 1 {
		t, args = vector, args[1:]
	}
	f := t.narrow
	// Older releases multiply the sizes in 32 bits too.
	if max(len(s.Data), s.Stride*s.ElementBytes) > math.MaxInt32 {
		f = t.wide
	}
	if !f.Found() {
		return errors.ErrUnsupported
	}
	// These functions report success even if their copy is refused.
	return hip.Watch(func() error { return call(f, args...) })
}
