package levelzero

import (
	"bytes"
	"errors"
	"slices"
	"unsafe"
)

var (
	zeDriverGet                            = functions.Func("zeDriverGet")
	zeDriverGetApiVersion                  = functions.Func("zeDriverGetApiVersion") //nolint:revive // Intel's spelling
	zeDriverGetProperties                  = functions.Func("zeDriverGetProperties")
	zeDriverGetExtensionProperties         = functions.Func("zeDriverGetExtensionProperties")
	zeDeviceGet                            = functions.Func("zeDeviceGet")
	zeDeviceGetProperties                  = functions.Func("zeDeviceGetProperties")
	zeDeviceGetComputeProperties           = functions.Func("zeDeviceGetComputeProperties")
	zeDeviceGetModuleProperties            = functions.Func("zeDeviceGetModuleProperties")
	zeDeviceGetMemoryProperties            = functions.Func("zeDeviceGetMemoryProperties")
	zeDeviceGetImageProperties             = functions.Func("zeDeviceGetImageProperties")
	zeDeviceGetCommandQueueGroupProperties = functions.Func("zeDeviceGetCommandQueueGroupProperties")
	zeContextCreate                        = functions.Func("zeContextCreate")
	zeContextDestroy                       = functions.Func("zeContextDestroy")
)

const (
	deviceTypeGPU     = 1
	deviceIntegrated  = 1
	moduleFloat64     = 2
	queueGroupCompute = 1

	relaxedLimitsExtension = "ZE_experimental_relaxed_allocation_limits"
	// launchWithArgumentsVersion is the API version that added zeCommandListAppendLaunchKernelWithArguments.
	launchWithArgumentsVersion = 1<<16 | 14
)

type driverProperties struct {
	header
	_       [16]byte
	version uint32
}

type extensionProperties struct {
	name [256]byte
	_    uint32
}

type deviceProperties struct {
	header
	kind, _, id, flags, _, _ uint32
	maxAlloc                 uint64
	_                        [5]uint32
	subslices, slices        uint32
	ticksPerSecond           uint64
	timestampBits, _         uint32
	_                        [16]byte
	name                     [256]byte
}

type computeProperties struct {
	header
	maxGroupSize  uint32
	_             [3]uint32
	maxGroupCount [3]uint32
	sharedBytes   uint32
	subGroupCount uint32
	subGroupSizes [8]uint32
}

type moduleProperties struct {
	header
	_, flags uint32
	_        [9]uint32
}

type memoryProperties struct {
	header
	_     [3]uint32
	bytes uint64
	_     [256]byte
}

type imageProperties struct {
	header
	_, maxSide, _ uint32
	_             uint64
	_             [4]uint32
}

type queueGroupProperties struct {
	header
	flags uint32
	_     uint64
	_     uint32
}

// Device is a GPU, with what it and its driver say of themselves.
type Device struct {
	Handle, driver uintptr
	queueGroup     uint32 // the first that runs kernels

	Name                string
	ID, DriverVersion   uint32
	Integrated, Float64 bool
	Processors          int // subslices, or Xe cores
	SubGroupSizes       []uint32
	MaxGroupSize        int
	MaxGroups           int64
	SharedBytes         int
	MemoryBytes         int
	MaxAllocBytes       int
	RelaxedLimits       bool // whether an allocation may be larger than MaxAllocBytes
	MaxImageSide        int  // 0 if it has no images
	TicksPerSecond      uint64
	TimestampBits       uint32
	// LaunchWithArguments is whether one call can give a kernel its arguments and launch it.
	LaunchWithArguments bool
}

// Devices returns the GPUs of every driver.
func Devices() (gpus []*Device, err error) {
	drivers, err := enumerate[uintptr](zeDriverGet, 0, 0)
	if err != nil {
		return nil, err
	}
	for _, driver := range drivers {
		handles, err := enumerate[uintptr](zeDeviceGet, driver, 0)
		if err != nil {
			return nil, err
		}
		for _, handle := range handles {
			p := deviceProperties{header: header{stype: typeDeviceProperties}}
			if err := call(zeDeviceGetProperties, handle, uintptr(unsafe.Pointer(&p))); err != nil {
				return nil, err
			}
			if p.kind != deviceTypeGPU {
				continue
			}
			d := &Device{
				Handle: handle, driver: driver, Name: text(p.name[:]), ID: p.id, Integrated: p.flags&deviceIntegrated != 0,
				Processors: int(max(1, p.slices*p.subslices)), MaxAllocBytes: int(p.maxAlloc), TicksPerSecond: p.ticksPerSecond, TimestampBits: p.timestampBits,
			}
			if err := errors.Join(d.askDriver(), d.askLimits()); err != nil {
				return nil, err
			}
			gpus = append(gpus, d)
		}
	}
	return gpus, nil
}

func text(terminated []byte) string {
	before, _, _ := bytes.Cut(terminated, []byte{0})
	return string(before)
}

func (d *Device) askDriver() error {
	var api uint32
	p := driverProperties{header: header{stype: typeDriverProperties}}
	extensions, err := enumerate(zeDriverGetExtensionProperties, d.driver, extensionProperties{})
	err = errors.Join(err, call(zeDriverGetApiVersion, d.driver, uintptr(unsafe.Pointer(&api))), call(zeDriverGetProperties, d.driver, uintptr(unsafe.Pointer(&p))))
	d.DriverVersion = p.version
	d.LaunchWithArguments = api >= launchWithArgumentsVersion && zeCommandListAppendLaunchKernelWithArguments != nil
	d.RelaxedLimits = slices.ContainsFunc(extensions, func(e extensionProperties) bool { return text(e.name[:]) == relaxedLimitsExtension })
	return err
}

func (d *Device) askLimits() error {
	compute := computeProperties{header: header{stype: typeComputeProperties}}
	module := moduleProperties{header: header{stype: typeModuleProperties}}
	image := imageProperties{header: header{stype: typeImageProperties}}
	memories, memoryErr := enumerate(zeDeviceGetMemoryProperties, d.Handle, memoryProperties{header: header{stype: typeMemoryProperties}})
	groups, groupErr := enumerate(zeDeviceGetCommandQueueGroupProperties, d.Handle, queueGroupProperties{header: header{stype: typeQueueGroupProperties}})
	if err := errors.Join(memoryErr, groupErr,
		call(zeDeviceGetComputeProperties, d.Handle, uintptr(unsafe.Pointer(&compute))),
		call(zeDeviceGetModuleProperties, d.Handle, uintptr(unsafe.Pointer(&module))),
		call(zeDeviceGetImageProperties, d.Handle, uintptr(unsafe.Pointer(&image))),
	); err != nil {
		return err
	}
	group := slices.IndexFunc(groups, func(g queueGroupProperties) bool { return g.flags&queueGroupCompute != 0 })
	if group < 0 || len(memories) == 0 {
		return errors.New(d.Name + " reports no memory, or no queue that runs kernels")
	}
	d.queueGroup, d.MemoryBytes = uint32(group), int(memories[0].bytes)
	d.SubGroupSizes = compute.subGroupSizes[:min(int(compute.subGroupCount), len(compute.subGroupSizes))]
	d.MaxGroupSize, d.MaxGroups, d.SharedBytes = int(compute.maxGroupSize), int64(compute.maxGroupCount[0]), int(compute.sharedBytes)
	d.Float64, d.MaxImageSide = module.flags&moduleFloat64 != 0, int(image.maxSide)
	return nil
}

// Context owns what is made for one Device.
type Context struct {
	Handle uintptr
	Device *Device
}

// NewContext returns a context of d's driver.
func (d *Device) NewContext() (Context, error) {
	var handle uintptr
	desc := flagsDesc{header: header{stype: typeContextDesc}}
	err := call(zeContextCreate, d.driver, uintptr(unsafe.Pointer(&desc)), uintptr(unsafe.Pointer(&handle)))
	return Context{handle, d}, err
}

// Destroy releases c, which must own nothing.
func (c Context) Destroy() error { return call(zeContextDestroy, c.Handle) }
