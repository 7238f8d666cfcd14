package cublaslt

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cuda/internal/locate"
	"github.com/weft/weft/internal/dynlib"
)

var (
	functions dynlib.Table

	ltCreate        = functions.Func("cublasLtCreate")
	ltDestroy       = functions.Func("cublasLtDestroy")
	ltGetStatusName = functions.Func("cublasLtGetStatusName")
	ltGetHeuristic  = functions.Func("cublasLtMatmulAlgoGetHeuristic")
	ltMatmul        = functions.Func("cublasLtMatmul")

	operationKind  = declareKind("cublasLtMatmulDesc")
	layoutKind     = declareKind("cublasLtMatrixLayout")
	preferenceKind = declareKind("cublasLtMatmulPreference")
)

// ErrNoAlgorithm means that cuBLASLt cannot run a problem, which may be valid all the same.
var ErrNoAlgorithm = errors.New("cuBLASLt has no algorithm for this problem")

const (
	statusAllocFailed  = 3
	statusNotSupported = 15
)

//go:uintptrescapes
func call(f *dynlib.Func, args ...uintptr) error {
	switch status := int32(f.Call(args...)); status {
	case 0:
		return nil
	case statusAllocFailed:
		return fmt.Errorf("%s: %w", f.Name, exec.ErrOutOfMemory)
	case statusNotSupported:
		return fmt.Errorf("%s: %w", f.Name, ErrNoAlgorithm)
	default:
		return fmt.Errorf("%s: %s", f.Name, dynlib.GoString(ltGetStatusName.Call(uintptr(status))))
	}
}

var loaded struct {
	sync.Once
	err error
}

// Load loads cuBLASLt, of CUDA major version newest or older (see locate.Major). Open does so too;
// calling Load early, on any goroutine, hides the time that it takes. A process has one cuBLASLt:
// later calls return what the first did.
func Load(newest int) error {
	loaded.Do(func() {
		var lib *dynlib.Library
		if lib, loaded.err = locate.CublasLt(newest); loaded.err == nil {
			loaded.err = functions.Bind(lib)
		}
	})
	return loaded.err
}

// Handle is cuBLASLt's state for one card. Several goroutines may use it at once.
type Handle uintptr

// Open loads the library as Load does, and makes a handle for the current context's card.
func Open(newest int) (h Handle, err error) {
	if err := Load(newest); err != nil {
		return 0, err
	}
	err = call(ltCreate, uintptr(unsafe.Pointer(&h)))
	return h, err
}

// Close releases h. It waits for the device, so it must not run during a capture.
func (h Handle) Close() error { return call(ltDestroy, uintptr(h)) }

// A kind is one of cuBLASLt's sorts of descriptor, all of which are handled alike.
type kind struct{ create, set, destroy *dynlib.Func }

func declareKind(prefix string) *kind {
	return &kind{functions.Func(prefix + "Create"), functions.Func(prefix + "SetAttribute"), functions.Func(prefix + "Destroy")}
}

// A descriptor keeps the first error met in building it, and ignores later settings.
type descriptor struct {
	kind   *kind
	handle uintptr
	err    error
}

// build makes a descriptor. The kinds that take fewer than four arguments ignore the rest.
func (k *kind) build(args [4]uintptr) *descriptor {
	d := &descriptor{kind: k}
	d.err = call(k.create, uintptr(unsafe.Pointer(&d.handle)), args[0], args[1], args[2], args[3])
	return d
}

func set[T uint32 | uint64](d *descriptor, attribute uintptr, value T) {
	if d.err == nil {
		d.err = call(d.kind.set, d.handle, attribute, uintptr(unsafe.Pointer(&value)), unsafe.Sizeof(value))
	}
}

func (d *descriptor) destroy() {
	if d.handle != 0 {
		d.kind.destroy.Call(d.handle) // frees host memory only, and cannot fail on a live handle
		d.handle = 0
	}
}
