package driver

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/weft/weft/exec/cuda/internal/locate"
	"github.com/weft/weft/internal/dynlib"
)

var (
	functions dynlib.Table

	cuInit             = functions.Func("cuInit")
	cuDriverGetVersion = functions.Func("cuDriverGetVersion")
	cuGetErrorName     = functions.Func("cuGetErrorName")
	cuGetErrorString   = functions.Func("cuGetErrorString")
)

// Result is a CUresult. Every error from a driver call wraps one, for errors.Is.
type Result int32

// The results that callers tell apart.
const (
	ErrOutOfMemory Result = 2
	ErrNotReady    Result = 600
	ErrGraphUpdate Result = 910 // the graphs differ in more than their parameters

	errStubLibrary Result = 34
	errNoDevice    Result = 100
)

// Error gives the driver's name and description of r.
func (r Result) Error() string {
	var name, description uintptr
	if int32(cuGetErrorName.Call(uintptr(r), uintptr(unsafe.Pointer(&name)))) != 0 {
		return fmt.Sprintf("CUDA error %d", int32(r))
	}
	cuGetErrorString.Call(uintptr(r), uintptr(unsafe.Pointer(&description)))
	return fmt.Sprintf("%s (%s)", dynlib.GoString(name), dynlib.GoString(description))
}

func check(f *dynlib.Func, result uintptr) error {
	if r := Result(result); r != 0 {
		return fmt.Errorf("%s: %w", f.Name, r)
	}
	return nil
}

// call calls f with arguments that may point to Go memory, as dynlib.Func.Call describes.
//
//go:uintptrescapes
func call(f *dynlib.Func, args ...uintptr) error { return check(f, f.Call(args...)) }

// callPinned calls f without allocating, as dynlib.Func.CallPinned describes.
func callPinned(f *dynlib.Func, args ...uintptr) error { return check(f, f.CallPinned(args...)) }

// get calls a function whose first parameter receives its result. No other argument may point to
// Go memory.
func get[T any](f *dynlib.Func, args ...uintptr) (T, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	out := new(T)
	pinner.Pin(out)
	err := callPinned(f, append([]uintptr{uintptr(unsafe.Pointer(out))}, args...)...)
	return *out, err
}

// Init loads and initializes the driver, once. With no driver or no card, the error is
// locate.ErrNoGPU.
func Init() error { return initOnce() }

var initOnce = sync.OnceValue(func() error {
	lib, err := locate.Driver()
	if err != nil {
		return err
	}
	if err := functions.Bind(lib); err != nil {
		return fmt.Errorf("the NVIDIA driver is older than CUDA 12: install version 525 or later (%w)", err)
	}
	err = call(cuInit, 0)
	if errors.Is(err, errNoDevice) || errors.Is(err, errStubLibrary) {
		return fmt.Errorf("%w: check nvidia-smi and CUDA_VISIBLE_DEVICES (%w)", locate.ErrNoGPU, err)
	}
	if err != nil {
		return fmt.Errorf("the NVIDIA driver did not start: check nvidia-smi (%w)", err)
	}
	return nil
})

// Version returns the newest version of CUDA that the driver supports.
func Version() (major, minor int, err error) {
	version, err := get[int32](cuDriverGetVersion)
	return int(version / 1000), int(version % 1000 / 10), err
}
