package driver

import (
	"bytes"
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

// Context is a CUcontext.
type Context uintptr

// Properties describes a card. Sizes are in bytes.
type Properties struct {
	Name                 string
	Capability           int // compute capability: 90 for 9.0
	Multiprocessors      int
	ThreadsPerProcessor  int
	SharedPerBlock       int // what a kernel gets without asking
	SharedPerBlockOptIn  int // the most that FuncMaxDynamicShared can raise it to
	SharedPerProcessor   int
	L2Bytes, MemoryBytes int
}

const (
	attributeSharedPerBlock      = 8
	attributeMultiprocessors     = 16
	attributeL2Bytes             = 38
	attributeThreadsPerProcessor = 39
	attributeCapabilityMajor     = 75
	attributeCapabilityMinor     = 76
	attributeSharedPerProcessor  = 81
	attributeSharedPerBlockOptIn = 97
)

// DeviceCount returns the number of visible cards.
func DeviceCount() (int, error) {
	count, err := get[int32](cuDeviceGetCount)
	return int(count), err
}

// GetDevice returns the card with the given ordinal.
func GetDevice(ordinal int) (Device, error) { return get[Device](cuDeviceGet, uintptr(ordinal)) }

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
		attributeSharedPerBlockOptIn: &p.SharedPerBlockOptIn,
	} {
		value, err := get[int32](cuDeviceGetAttribute, attribute, uintptr(d))
		if err != nil {
			return p, err
		}
		*field = int(value)
	}
	p.Capability = 10*major + minor

	name, err := get[[256]byte](cuDeviceGetName, 256, uintptr(d))
	if err != nil {
		return p, err
	}
	text, _, _ := bytes.Cut(name[:], []byte{0})
	p.Name = string(text)
	p.MemoryBytes, err = get[int](cuDeviceTotalMem, uintptr(d))
	return p, err
}

// RetainPrimaryContext returns the context that all users of the card in this process share.
func (d Device) RetainPrimaryContext() (Context, error) {
	return get[Context](cuDevicePrimaryCtxRetain, uintptr(d))
}

// ReleasePrimaryContext undoes one RetainPrimaryContext.
func (d Device) ReleasePrimaryContext() error {
	return callPinned(cuDevicePrimaryCtxRelease, uintptr(d))
}

// SetCurrent binds c to the calling thread.
func (c Context) SetCurrent() error { return callPinned(cuCtxSetCurrent, uintptr(c)) }
