package hip

import (
	"structs"
	"unsafe"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/internal/cudalike"
)

var (
	hipModuleLaunchKernel           = functions.Func("hipModuleLaunchKernel")
	hipGraphExecKernelNodeSetParams = functions.Func("hipGraphExecKernelNodeSetParams")
)

// kernelNodeParams is hipKernelNodeParams. function is declared as a host function's address, but may be a module's function.
type kernelNodeParams struct {
	_           structs.HostLayout
	block       [3]uint32
	_           uintptr // extra
	function    uintptr
	grid        [3]uint32
	args        *[cudalike.MaxArgs]*uint64
	sharedBytes uint32
}

var frames cudalike.Frames[kernelNodeParams]

// AllowShared implements cudalike.Vendor. A kernel may have all of a block's shared memory without asking.
func (Device) AllowShared(uintptr, int) error { return nil }

// Launch implements cudalike.Vendor.
func (Device) Launch(stream uintptr, l *card.Launch, args []uint64) error {
	return frames.With(args, func(f *cudalike.Frame[kernelNodeParams]) error {
		return api.CallPinned(hipModuleLaunchKernel, l.Function.(uintptr), uintptr(l.Grid[0]), uintptr(l.Grid[1]), uintptr(l.Grid[2]),
			uintptr(l.Block[0]), uintptr(l.Block[1]), uintptr(l.Block[2]), uintptr(l.SharedBytes), stream, uintptr(unsafe.Pointer(&f.Args)), 0)
	})
}

// SetNode implements cudalike.Vendor.
func (Device) SetNode(instance, node uintptr, l *card.Launch, args []uint64) error {
	return frames.With(args, func(f *cudalike.Frame[kernelNodeParams]) error {
		f.Params = kernelNodeParams{function: l.Function.(uintptr), grid: l.Grid, block: l.Block, sharedBytes: l.SharedBytes, args: &f.Args}
		return api.CallPinned(hipGraphExecKernelNodeSetParams, instance, node, uintptr(unsafe.Pointer(&f.Params)))
	})
}
