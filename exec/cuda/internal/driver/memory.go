package driver

import (
	"errors"
	"unsafe"
)

var (
	cuMemGetInfo              = functions.Func("cuMemGetInfo_v2")
	cuMemAlloc                = functions.Func("cuMemAlloc_v2")
	cuMemFree                 = functions.Func("cuMemFree_v2")
	cuMemHostAlloc            = functions.Func("cuMemHostAlloc")
	cuMemHostGetDevicePointer = functions.Func("cuMemHostGetDevicePointer_v2")
	cuMemFreeHost             = functions.Func("cuMemFreeHost")
	cuMemcpyHtoDAsync         = functions.Func("cuMemcpyHtoDAsync_v2")
	cuMemcpyDtoHAsync         = functions.Func("cuMemcpyDtoHAsync_v2")
	cuMemcpyDtoDAsync         = functions.Func("cuMemcpyDtoDAsync_v2")
	cuMemsetD8Async           = functions.Func("cuMemsetD8Async")
)

const (
	hostAllocPortable  = 1
	hostAllocDeviceMap = 2
)

// MemInfo returns the free and total bytes of the current context's card.
func MemInfo() (free, total int, err error) {
	err = call(cuMemGetInfo, uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total)))
	return free, total, err
}

// MemAlloc returns the address of size bytes of device memory, aligned to 256. size is positive.
func MemAlloc(size int) (uint64, error) { return get[uint64](cuMemAlloc, uintptr(size)) }

// MemFree frees the result of MemAlloc.
func MemFree(address uint64) error { return callPinned(cuMemFree, uintptr(address)) }

// MemHostAlloc returns size bytes of pinned host memory, and the address at which kernels see it.
func MemHostAlloc(size int) (host []byte, address uint64, err error) {
	start, err := get[unsafe.Pointer](cuMemHostAlloc, uintptr(size), hostAllocPortable|hostAllocDeviceMap)
	if err != nil {
		return nil, 0, err
	}
	host = unsafe.Slice((*byte)(start), size)
	if address, err = get[uint64](cuMemHostGetDevicePointer, uintptr(start), 0); err != nil {
		return nil, 0, errors.Join(err, MemFreeHost(host))
	}
	return host, address, nil
}

// MemFreeHost frees the result of MemHostAlloc.
func MemFreeHost(host []byte) error {
	return callPinned(cuMemFreeHost, uintptr(unsafe.Pointer(unsafe.SliceData(host))))
}

// CopyToDevice queues a copy. Pinned memory is read when the stream gets there; Go memory is read
// before the call returns, and must not be used in a capture.
func (s Stream) CopyToDevice(dst uint64, src []byte) error {
	return call(cuMemcpyHtoDAsync, uintptr(dst), uintptr(unsafe.Pointer(unsafe.SliceData(src))), uintptr(len(src)), uintptr(s))
}

// CopyToHost queues a copy. With Go memory, which must not be used in a capture, it also waits for it.
func (s Stream) CopyToHost(dst []byte, src uint64) error {
	return call(cuMemcpyDtoHAsync, uintptr(unsafe.Pointer(unsafe.SliceData(dst))), uintptr(src), uintptr(len(dst)), uintptr(s))
}

// CopyOnDevice queues a copy of size bytes.
func (s Stream) CopyOnDevice(dst, src uint64, size int) error {
	return callPinned(cuMemcpyDtoDAsync, uintptr(dst), uintptr(src), uintptr(size), uintptr(s))
}

// Memset queues the filling of size bytes.
func (s Stream) Memset(dst uint64, value byte, size int) error {
	return callPinned(cuMemsetD8Async, uintptr(dst), uintptr(value), uintptr(size), uintptr(s))
}
