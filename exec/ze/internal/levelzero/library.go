package levelzero

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/internal/dynlib"
)

var (
	functions dynlib.Table

	zeInit = functions.Func("zeInit")
)

const initGPUOnly = 1

// ErrNoDriver is wrapped by Init's error when there is no loader, or the loader finds no GPU's driver.
var ErrNoDriver = errors.New("no Level Zero driver")

// Init loads the loader and starts the drivers, once.
func Init() error { return initOnce() }

var initOnce = sync.OnceValue(func() error {
	name := "libze_loader.so.1"
	if runtime.GOOS == "windows" {
		name = "ze_loader.dll"
	}
	lib, err := dynlib.Open(name)
	if err != nil {
		return fmt.Errorf("%w (%w)", ErrNoDriver, err)
	}
	if err := functions.Bind(lib); err != nil {
		return err
	}
	zeCommandListAppendLaunchKernelWithArguments, _ = lib.Lookup("zeCommandListAppendLaunchKernelWithArguments")
	if err = call(zeInit, initGPUOnly); errors.Is(err, errUninitialized) {
		return fmt.Errorf("%w (%w)", ErrNoDriver, err)
	}
	return err
})

// Result is a ze_result_t. Every error from a call wraps one.
type Result uint32

const (
	notReady              Result = 1
	errDeviceLost         Result = 0x70000001
	errOutOfHostMemory    Result = 0x70000002
	errOutOfDeviceMemory  Result = 0x70000003
	errRequiresReset      Result = 0x70000006
	errUninitialized      Result = 0x78000001
	errUnsupportedFeature Result = 0x78000003
)

var resultNames = map[Result]string{
	errDeviceLost:         "DEVICE_LOST",
	errOutOfHostMemory:    "OUT_OF_HOST_MEMORY",
	errOutOfDeviceMemory:  "OUT_OF_DEVICE_MEMORY",
	0x70000004:            "MODULE_BUILD_FAILURE",
	errRequiresReset:      "DEVICE_REQUIRES_RESET",
	0x70010000:            "INSUFFICIENT_PERMISSIONS",
	0x70020000:            "DEPENDENCY_UNAVAILABLE",
	errUninitialized:      "UNINITIALIZED",
	errUnsupportedFeature: "UNSUPPORTED_FEATURE",
	0x78000004:            "INVALID_ARGUMENT",
	0x78000005:            "INVALID_NULL_HANDLE",
	0x78000006:            "HANDLE_OBJECT_IN_USE",
	0x78000008:            "INVALID_SIZE",
	0x78000009:            "UNSUPPORTED_SIZE",
	0x7800000c:            "INVALID_ENUMERATION",
	0x7800000e:            "UNSUPPORTED_IMAGE_FORMAT",
	0x7800000f:            "INVALID_NATIVE_BINARY",
	0x78000011:            "INVALID_KERNEL_NAME",
	0x78000013:            "INVALID_GROUP_SIZE_DIMENSION",
	0x7ffffffe:            "UNKNOWN",
}

func (r Result) Error() string {
	if name, known := resultNames[r]; known {
		return "ZE_RESULT_ERROR_" + name
	}
	return fmt.Sprintf("Level Zero error %#x", uint32(r))
}

// Unwrap gives the error that callers know r by, if there is one.
func (r Result) Unwrap() error {
	switch r {
	case errOutOfHostMemory, errOutOfDeviceMemory:
		return exec.ErrOutOfMemory
	case errDeviceLost, errRequiresReset:
		return card.ErrFatal
	case errUnsupportedFeature:
		return errors.ErrUnsupported
	}
	return nil
}

// call calls f with arguments that may point to Go memory, as dynlib.Func.Call describes.
//
//go:uintptrescapes
func call(f *dynlib.Func, args ...uintptr) error {
	if r := Result(f.Call(args...)); r != 0 {
		return fmt.Errorf("%s: %w", f.Name, r)
	}
	return nil
}

// ready interprets the error of a call that asks whether something has happened.
func ready(err error) (bool, error) {
	if errors.Is(err, notReady) {
		return false, nil
	}
	return err == nil, err
}

// enumerate calls a function that lists things, first for their number. Each starts as blank.
// The function's first parameter is owner, unless that is 0.
func enumerate[T any](f *dynlib.Func, owner uintptr, blank T) ([]T, error) {
	var count uint32
	list := func(into *T) error {
		if owner == 0 {
			return call(f, uintptr(unsafe.Pointer(&count)), uintptr(unsafe.Pointer(into)))
		}
		return call(f, owner, uintptr(unsafe.Pointer(&count)), uintptr(unsafe.Pointer(into)))
	}
	if err := list(nil); err != nil || count == 0 {
		return nil, err
	}
	all := make([]T, count)
	for i := range all {
		all[i] = blank
	}
	err := list(&all[0])
	return all[:count], err
}

// header starts each of the API's structures.
type header struct {
	stype uint32
	next  unsafe.Pointer
}

// The values of stype.
const (
	typeDriverProperties     = 0x1
	typeComputeProperties    = 0x4
	typeModuleProperties     = 0x5
	typeQueueGroupProperties = 0x6
	typeMemoryProperties     = 0x7
	typeImageProperties      = 0xa
	typeContextDesc          = 0xd
	typeQueueDesc            = 0xe
	typeListDesc             = 0xf
	typeEventPoolDesc        = 0x10
	typeEventDesc            = 0x11
	typeFenceDesc            = 0x12
	typeImageDesc            = 0x13
	typeDeviceAllocDesc      = 0x15
	typeHostAllocDesc        = 0x16
	typeModuleDesc           = 0x1b
	typeKernelDesc           = 0x1d
	typeRelaxedLimitsDesc    = 0x20001
	typeDeviceProperties     = 0x20006 // the form whose timer resolution is in ticks per second
)

// flagsDesc is each of the descriptors that hold only flags.
type flagsDesc struct {
	header
	flags uint32
}
