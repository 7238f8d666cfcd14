package hip

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/internal/cudalike"
	"github.com/weft/weft/exec/rocm/internal/locate"
	"github.com/weft/weft/internal/dynlib"
)

var (
	functions dynlib.Table
	api       = cudalike.Declare(&functions, cudalike.HIP, describe)

	hipInit              = functions.Func("hipInit")
	hipGetErrorName      = functions.Func("hipGetErrorName")
	hipGetErrorString    = functions.Func("hipGetErrorString")
	hipGetLastError      = functions.Func("hipGetLastError")
	hipRuntimeGetVersion = functions.Func("hipRuntimeGetVersion")
)

// invalidDevice is what some releases say when there is no card.
const invalidDevice cudalike.Result = 101

func describe(r cudalike.Result) string {
	return fmt.Sprintf("%s (%s)", dynlib.GoString(hipGetErrorName.Call(uintptr(r))), dynlib.GoString(hipGetErrorString.Call(uintptr(r))))
}

var bind = sync.OnceValue(func() error {
	lib, err := locate.HIP()
	if err != nil {
		return err
	}
	return functions.Bind(lib)
})

// Init loads and starts the runtime. With no runtime or no card, the error is card.ErrNoGPU.
func Init() error {
	if err := bind(); err != nil {
		return err
	}
	err := api.Call(hipInit, 0)
	if err == nil {
		return nil
	}
	driver, denied := os.OpenFile(locate.KernelDriver, os.O_RDWR, 0)
	if denied == nil {
		_ = driver.Close() // nothing was written
	}
	switch {
	case errors.Is(denied, fs.ErrPermission):
		return fmt.Errorf("an AMD GPU is present but this user may not open %s: join the groups render and video (%w)", locate.KernelDriver, err)
	case errors.Is(err, cudalike.NoDevice), errors.Is(err, invalidDevice):
		return fmt.Errorf("%w: check rocminfo and HIP_VISIBLE_DEVICES, and in a container pass in %s and /dev/dri (%w)", card.ErrNoGPU, locate.KernelDriver, err)
	}
	return fmt.Errorf("the HIP runtime did not start: check rocminfo (%w)", err)
}

// Version returns the runtime's version, such as 6.3.42134.
func Version() (string, error) {
	v, err := cudalike.Get[int32](api, hipRuntimeGetVersion)
	return fmt.Sprintf("%d.%d.%d", v/10_000_000, v/100_000%100, v%100_000), err
}

// Watch returns the error of call, or else that of a HIP function which call used on this thread and kept quiet about.
func Watch(call func() error) error {
	hipGetLastError.Call() // forgets any earlier one
	if err := call(); err != nil {
		return err
	}
	return api.Call(hipGetLastError)
}
