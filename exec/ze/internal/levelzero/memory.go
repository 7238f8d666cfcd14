package levelzero

import (
	"unsafe"

	"github.com/weft/weft/exec"
)

var (
	zeMemAllocDevice     = functions.Func("zeMemAllocDevice")
	zeMemAllocHost       = functions.Func("zeMemAllocHost")
	zeMemFree            = functions.Func("zeMemFree")
	zeMemGetAddressRange = functions.Func("zeMemGetAddressRange")
)

const relaxMaxSize = 1

type deviceAllocDesc struct {
	header
	_, _ uint32
}

// AllocDevice returns the address of device memory. More than Device.MaxAllocBytes needs Device.RelaxedLimits.
func (c Context) AllocDevice(bytes int) (address uint64, err error) {
	desc := deviceAllocDesc{header: header{stype: typeDeviceAllocDesc}}
	if bytes > c.Device.MaxAllocBytes {
		desc.next = unsafe.Pointer(&flagsDesc{header{stype: typeRelaxedLimitsDesc}, relaxMaxSize})
	}
	err = call(zeMemAllocDevice, c.Handle, uintptr(unsafe.Pointer(&desc)), uintptr(bytes), exec.Alignment, c.Device.Handle, uintptr(unsafe.Pointer(&address)))
	return address, err
}

// AllocHost returns host memory that the device sees at the same address.
func (c Context) AllocHost(bytes int) ([]byte, error) {
	var start *byte
	desc := flagsDesc{header: header{stype: typeHostAllocDesc}}
	if err := call(zeMemAllocHost, c.Handle, uintptr(unsafe.Pointer(&desc)), uintptr(bytes), exec.Alignment, uintptr(unsafe.Pointer(&start))); err != nil {
		return nil, err
	}
	return unsafe.Slice(start, bytes), nil
}

// Address returns where part of what AllocHost returned starts.
func Address(host []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(host)))) }

// Free releases either kind of memory at once, so nothing queued may use it.
func (c Context) Free(address uint64) error { return call(zeMemFree, c.Handle, uintptr(address)) }

// AddressRange returns the allocation that holds an address.
func (c Context) AddressRange(address uint64) (start, bytes uint64, err error) {
	err = call(zeMemGetAddressRange, c.Handle, uintptr(address), uintptr(unsafe.Pointer(&start)), uintptr(unsafe.Pointer(&bytes)))
	return start, bytes, err
}
