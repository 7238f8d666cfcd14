package driver

import (
	"fmt"
	"runtime"
	"structs"
	"sync"
	"unsafe"

	"github.com/weft/weft/internal/dynlib"
)

var (
	cuModuleLoadData    = functions.Func("cuModuleLoadData")
	cuModuleUnload      = functions.Func("cuModuleUnload")
	cuModuleGetFunction = functions.Func("cuModuleGetFunction")
	cuFuncSetAttribute  = functions.Func("cuFuncSetAttribute")
	cuLaunchKernelEx    = functions.Func("cuLaunchKernelEx")
)

// Module is loaded device code.
type Module uintptr

// Function is a kernel in a Module.
type Function uintptr

// LoadModule loads a CUBIN, or PTX that ends in a NUL.
func LoadModule(image []byte) (m Module, err error) {
	err = call(cuModuleLoadData, uintptr(unsafe.Pointer(&m)), uintptr(unsafe.Pointer(unsafe.SliceData(image))))
	return m, err
}

// Unload releases m and its functions.
func (m Module) Unload() error { return callPinned(cuModuleUnload, uintptr(m)) }

// Function finds an extern "C" kernel.
func (m Module) Function(name string) (f Function, err error) {
	err = call(cuModuleGetFunction, uintptr(unsafe.Pointer(&f)), uintptr(m), uintptr(unsafe.Pointer(dynlib.CString(name))))
	if err != nil {
		return 0, fmt.Errorf("kernel %s: %w", name, err)
	}
	return f, nil
}

// FuncAttribute is a setting of a Function.
type FuncAttribute uintptr

// The settings of a Function.
const (
	FuncMaxDynamicShared   FuncAttribute = 8  // bytes; needed above Properties.SharedPerBlock
	FuncSharedCarveout     FuncAttribute = 9  // percent of the L1 cache preferred as shared memory
	FuncNonPortableCluster FuncAttribute = 14 // 1 allows clusters of more than 8 blocks
)

// SetAttribute changes a setting of f.
func (f Function) SetAttribute(attribute FuncAttribute, value int) error {
	return callPinned(cuFuncSetAttribute, uintptr(f), uintptr(attribute), uintptr(value))
}

// MaxArgs is the most arguments that a kernel can take on every card and driver: 4 KiB of them.
const MaxArgs = 512

// Launch describes a call of a kernel, all but its arguments. A dimension left at 0 counts as 1.
type Launch struct {
	Function    Function
	Grid, Block [3]uint32
	SharedBytes uint32 // dynamic shared memory

	// The rest needs compute capability 9.0.

	Cluster [3]uint32 // blocks per cluster; all 0 for no clusters
	// Programmatic lets the kernel start before the kernels that it follows have finished. It must
	// run griddepcontrol.wait before it touches memory that they use.
	Programmatic bool
}

const (
	launchAttributeCluster      = 4
	launchAttributeProgrammatic = 6
)

// launchConfig is CUlaunchConfig.
type launchConfig struct {
	_             structs.HostLayout
	grid, block   [3]uint32
	sharedBytes   uint32
	stream        Stream
	attributes    *launchAttribute
	numAttributes uint32
}

// launchAttribute is CUlaunchAttribute.
type launchAttribute struct {
	_     structs.HostLayout
	id    uint32
	_     uint32
	value [3]uint32
	_     [52]byte
}

// A frame holds all that the driver reads through pointers during one launch or update, so that
// one pin covers it and nothing is allocated.
type frame struct {
	config     launchConfig
	attributes [2]launchAttribute
	node       kernelNodeParams
	values     [MaxArgs]uint64
	pointers   [MaxArgs]*uint64 // to values
}

var frames = sync.Pool{New: func() any {
	f := new(frame)
	for i := range f.pointers {
		f.pointers[i] = &f.values[i]
	}
	return f
}}

// withFrame calls use with a pinned frame that holds args.
func withFrame(args []uint64, use func(*frame) error) error {
	if len(args) > MaxArgs {
		return fmt.Errorf("a kernel takes at most %d arguments, not %d", MaxArgs, len(args))
	}
	f := frames.Get().(*frame)
	defer frames.Put(f)
	var pinner runtime.Pinner
	pinner.Pin(f)
	defer pinner.Unpin()
	copy(f.values[:], args)
	return use(f)
}

func dimensions(d [3]uint32) [3]uint32 { return [3]uint32{max(d[0], 1), max(d[1], 1), max(d[2], 1)} }

// Launch queues a kernel, each of whose parameters is at most 8 bytes wide and takes one of args.
func (s Stream) Launch(l *Launch, args []uint64) error {
	return withFrame(args, func(f *frame) error {
		attributes := f.attributes[:0]
		if l.Programmatic {
			attributes = append(attributes, launchAttribute{id: launchAttributeProgrammatic, value: [3]uint32{1}})
		}
		if l.Cluster != [3]uint32{} {
			attributes = append(attributes, launchAttribute{id: launchAttributeCluster, value: dimensions(l.Cluster)})
		}
		f.config = launchConfig{
			grid: dimensions(l.Grid), block: dimensions(l.Block), sharedBytes: l.SharedBytes, stream: s,
			attributes: &f.attributes[0], numAttributes: uint32(len(attributes)),
		}
		return callPinned(cuLaunchKernelEx, uintptr(unsafe.Pointer(&f.config)), uintptr(l.Function), uintptr(unsafe.Pointer(&f.pointers)), 0)
	})
}
