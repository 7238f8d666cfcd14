package levelzero

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"github.com/weft/weft/internal/dynlib"
)

var (
	zeModuleCreate                  = functions.Func("zeModuleCreate")
	zeModuleDestroy                 = functions.Func("zeModuleDestroy")
	zeModuleGetNativeBinary         = functions.Func("zeModuleGetNativeBinary")
	zeModuleBuildLogGetString       = functions.Func("zeModuleBuildLogGetString")
	zeModuleBuildLogDestroy         = functions.Func("zeModuleBuildLogDestroy")
	zeKernelCreate                  = functions.Func("zeKernelCreate")
	zeKernelDestroy                 = functions.Func("zeKernelDestroy")
	zeKernelSetIndirectAccess       = functions.Func("zeKernelSetIndirectAccess")
	zeKernelSetGroupSize            = functions.Func("zeKernelSetGroupSize")
	zeKernelSetArgumentValue        = functions.Func("zeKernelSetArgumentValue")
	zeCommandListAppendLaunchKernel = functions.Func("zeCommandListAppendLaunchKernel")

	zeCommandListAppendLaunchKernelWithArguments *dynlib.Func // nil if the loader is too old
)

// Format is the language of a module.
type Format uint32

// The formats.
const (
	SPIRV  Format = 0
	Native Format = 1
	// OpenCLC is source that ends in a NUL. It is in no header, but Intel's drivers take it from version 25.44.
	OpenCLC Format = 3
)

const indirectAccessToAll = 7 // host, device and shared memory

// Module is a program that has been built for a device.
type Module uintptr

// Kernel is a function of a Module, with the arguments for its next launch.
type Kernel uintptr

type moduleDesc struct {
	header
	format       Format
	bytes        uintptr
	input, flags *byte
	_            uintptr
}

type kernelDesc struct {
	header
	_    uint32
	name *byte
}

// NewModule builds a program. Its error carries the compiler's log.
func (c Context) NewModule(format Format, input []byte, flags string) (m Module, err error) {
	var log uintptr
	desc := moduleDesc{header: header{stype: typeModuleDesc}, format: format, bytes: uintptr(len(input)), input: unsafe.SliceData(input), flags: dynlib.CString(flags)}
	err = call(zeModuleCreate, c.Handle, c.Device.Handle, uintptr(unsafe.Pointer(&desc)), uintptr(unsafe.Pointer(&m)), uintptr(unsafe.Pointer(&log)))
	if log == 0 {
		return m, err
	}
	if err != nil {
		if said, _ := bytesOf(zeModuleBuildLogGetString, log); text(said) != "" {
			err = fmt.Errorf("%w\n%s", err, strings.TrimSpace(text(said)))
		}
		return 0, errors.Join(err, call(zeModuleBuildLogDestroy, log))
	}
	if err := call(zeModuleBuildLogDestroy, log); err != nil {
		return 0, errors.Join(err, m.Destroy())
	}
	return m, nil
}

// bytesOf calls a function that copies something out, first for its size.
func bytesOf(f *dynlib.Func, handle uintptr) ([]byte, error) {
	var size uintptr
	if err := call(f, handle, uintptr(unsafe.Pointer(&size)), 0); err != nil || size == 0 {
		return nil, err
	}
	out := make([]byte, size)
	return out, call(f, handle, uintptr(unsafe.Pointer(&size)), uintptr(unsafe.Pointer(&out[0])))
}

// Native returns m in the format of that name.
func (m Module) Native() ([]byte, error) { return bytesOf(zeModuleGetNativeBinary, uintptr(m)) }

// Destroy releases a module whose kernels have been destroyed.
func (m Module) Destroy() error { return call(zeModuleDestroy, uintptr(m)) }

// NewKernel finds a kernel, and lets it use any memory whose address it reads from memory.
func (m Module) NewKernel(name string) (k Kernel, err error) {
	desc := kernelDesc{header: header{stype: typeKernelDesc}, name: dynlib.CString(name)}
	if err := call(zeKernelCreate, uintptr(m), uintptr(unsafe.Pointer(&desc)), uintptr(unsafe.Pointer(&k))); err != nil {
		return 0, err
	}
	if err := call(zeKernelSetIndirectAccess, uintptr(k), indirectAccessToAll); err != nil {
		return 0, errors.Join(err, k.Destroy())
	}
	return k, nil
}

// Destroy releases a kernel that nothing in flight uses.
func (k Kernel) Destroy() error { return call(zeKernelDestroy, uintptr(k)) }

// Launch is a call of a kernel whose one parameter is a pointer.
type Launch struct {
	Kernel        Kernel
	Groups, Group [3]uint32 // how many, and the size of each
	Argument      uint64
	Signal        Event // or 0
	After         []Event
}

// Launch sets the kernel's group size and argument, and appends it.
func (l List) Launch(k Launch) error {
	err := call(zeKernelSetGroupSize, uintptr(k.Kernel), uintptr(k.Group[0]), uintptr(k.Group[1]), uintptr(k.Group[2]))
	if err == nil {
		err = call(zeKernelSetArgumentValue, uintptr(k.Kernel), 0, unsafe.Sizeof(k.Argument), uintptr(unsafe.Pointer(&k.Argument)))
	}
	if err != nil {
		return err
	}
	return call(zeCommandListAppendLaunchKernel, uintptr(l), uintptr(k.Kernel), uintptr(unsafe.Pointer(&k.Groups)),
		uintptr(k.Signal), uintptr(len(k.After)), uintptr(unsafe.Pointer(unsafe.SliceData(k.After))))
}

// LaunchWithArguments is Launch in one call, for a Device that has it.
func (l List) LaunchWithArguments(k Launch) error {
	arguments := [1]*uint64{&k.Argument}
	// The two triples go by value: on Windows as pointers to copies, and elsewhere in two registers each.
	if runtime.GOOS == "windows" {
		return call(zeCommandListAppendLaunchKernelWithArguments, uintptr(l), uintptr(k.Kernel), uintptr(unsafe.Pointer(&k.Groups)), uintptr(unsafe.Pointer(&k.Group)),
			uintptr(unsafe.Pointer(&arguments)), 0, uintptr(k.Signal), uintptr(len(k.After)), uintptr(unsafe.Pointer(unsafe.SliceData(k.After))))
	}
	firstTwo := func(v [3]uint32) uintptr { return uintptr(uint64(v[1])<<32 | uint64(v[0])) }
	return call(zeCommandListAppendLaunchKernelWithArguments, uintptr(l), uintptr(k.Kernel), firstTwo(k.Groups), uintptr(k.Groups[2]), firstTwo(k.Group), uintptr(k.Group[2]),
		uintptr(unsafe.Pointer(&arguments)), 0, uintptr(k.Signal), uintptr(len(k.After)), uintptr(unsafe.Pointer(unsafe.SliceData(k.After))))
}
