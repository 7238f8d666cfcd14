package driver

import (
	"bytes"

	"github.com/weft/weft/exec/internal/cudalike"
)

var (
	cuDeviceGetCount          = functions.Func("cuDeviceGetCount")
	cuDeviceGet               = functions.Func("cuDeviceGet")
	cuDeviceGetName           = functions.Func("cuDeviceGetName")
	cuDeviceGetAttribute      = functions.Func("cuDeviceGetAttribute")
	cuDeviceTotalMem          = functions.Func("cuDeviceTotalMem_v2")
	cuDevicePrimaryCtxRetain  = functions.Func("cuDevicePrimaryCtxRetain")
	cuDevicePrimaryCtxRelease = functions.Func("cuDevicePrimaryCtxRelease_v2")
	cuCtxSetCurrent           = functions.Func("cuCtxSetCurrent")
)

// Device is a card.
type Device int32

// Properties describes a card. Sizes are in bytes.
type Properties struct {
	Name                 string
	Capability           int // compute capability: 90 for 9.0
	Multiprocessors      int
	ThreadsPerProcessor  int
	SharedPerBlock       int // what a kernel gets without asking
	SharedPerBlockOptIn  int // the most that it can ask for
	SharedPerProcessor   int
	L2Bytes, MemoryBytes int
	SinglesPerDouble     int // how much faster its threads are with float32 than with float64
}

const (
	attributeSharedPerBlock      = 8
	attributeMultiprocessors     = 16
	attributeL2Bytes             = 38
	attributeThreadsPerProcessor = 39
	attributeCapabilityMajor     = 75
	attributeCapabilityMinor     = 76
	attributeSharedPerProcessor  = 81
	attributeSinglesPerDouble    = 87
	attributeSharedPerBlockOptIn = 97
)

// DeviceCount returns the number of visible cards.
func DeviceCount() (int, error) {
	count, err := cudalike.Get[int32](api, cuDeviceGetCount)
	return int(count), err
}

// GetDevice returns the card with the given ordinal.
func GetDevice(ordinal int) (Device, error) {
	return cudalike.Get[Device](api, cuDeviceGet, uintptr(ordinal))
}

// Properties reads the card's description. It needs no context.
func (d Device) Properties() (Properties, error) {
	var p Properties
	var major, minor int
	for attribute, field := range map[uintptr]*int{
		attributeSharedPerBlock:      &p.SharedPerBlock,
		attributeMultiprocessors:     &p.Multiprocessors,
		attributeL2Bytes:             &p.L2Bytes,
		attributeThreadsPerProcessor: &p.ThreadsPerProcessor,
		attributeCapabilityMajor:     &major,
		attributeCapabilityMinor:     &minor,
		attributeSharedPerProcessor:  &p.SharedPerProcessor,
		attributeSinglesPerDouble:    &p.SinglesPerDouble,
		attributeSharedPerBlockOptIn: &p.SharedPerBlockOptIn,
	} {
		value, err := cudalike.Get[int32](api, cuDeviceGetAttribute, attribute, uintptr(d))
		if err != nil {
			return p, err
		}
		*field = int(value)
	}
	p.Capability = 10*major + minor

	name, err := cudalike.Get[[256]byte](api, cuDeviceGetName, 256, uintptr(d))
	if err != nil {
		return p, err
	}
	text, _, _ := bytes.Cut(name[:], []byte{0})
	p.Name = string(text)
	p.MemoryBytes, err = cudalike.Get[int](api, cuDeviceTotalMem, uintptr(d))
	return p, err
}

// Open returns the card's driver, in the context that all users of the card in this process share.
func (d Device) Open(p Properties) (*cudalike.Driver, error) {
	context, err := cudalike.Get[uintptr](api, cuDevicePrimaryCtxRetain, uintptr(d))
	if err != nil {
		return nil, err
	}
	return &cudalike.Driver{API: api, Vendor: &vendor{p, d, context}}, nil
}

// vendor implements cudalike.Vendor.
type vendor struct {
	Properties
	device  Device
	context uintptr
}

func (v *vendor) Enter() error { return api.CallPinned(cuCtxSetCurrent, v.context) }
func (v *vendor) Leave() error { return api.CallPinned(cuDevicePrimaryCtxRelease, uintptr(v.device)) }
