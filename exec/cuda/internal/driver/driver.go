package driver

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/cuda/internal/locate"
	"github.com/weft/weft/exec/internal/cudalike"
	"github.com/weft/weft/internal/dynlib"
)

var (
	functions dynlib.Table
	api       = cudalike.Declare(&functions, cudalike.CUDA, describe)

	cuInit             = functions.Func("cuInit")
	cuDriverGetVersion = functions.Func("cuDriverGetVersion")
	cuGetErrorName     = functions.Func("cuGetErrorName")
	cuGetErrorString   = functions.Func("cuGetErrorString")
)

// Stream is a CUstream.
type Stream uintptr

const stubLibrary cudalike.Result = 34

func describe(r cudalike.Result) string {
	var name, description uintptr
	if int32(cuGetErrorName.Call(uintptr(r), uintptr(unsafe.Pointer(&name)))) != 0 {
		return "which the driver does not name"
	}
	cuGetErrorString.Call(uintptr(r), uintptr(unsafe.Pointer(&description)))
	return fmt.Sprintf("%s (%s)", dynlib.GoString(name), dynlib.GoString(description))
}

// Init loads and initializes the driver, once. With no driver or no card, the error is
// card.ErrNoGPU.
func Init() error { return initOnce() }

var initOnce = sync.OnceValue(func() error {
	lib, err := locate.Driver()
	if err != nil {
		return err
	}
	if err := functions.Bind(lib); err != nil {
		return fmt.Errorf("the NVIDIA driver is older than CUDA 12: install version 525 or later (%w)", err)
	}
	err = api.Call(cuInit, 0)
	if errors.Is(err, cudalike.NoDevice) || errors.Is(err, stubLibrary) {
		return fmt.Errorf("%w: check nvidia-smi and CUDA_VISIBLE_DEVICES (%w)", card.ErrNoGPU, err)
	}
	if err != nil {
		return fmt.Errorf("the NVIDIA driver did not start: check nvidia-smi (%w)", err)
	}
	return nil
})

// Version returns the newest version of CUDA that the driver supports.
func Version() (major, minor int, err error) {
	version, err := cudalike.Get[int32](api, cuDriverGetVersion)
	return int(version / 1000), int(version % 1000 / 10), err
}
