package levelzero

import (
	"runtime"
	"time"
	"unsafe"
)

var (
	zeEventPoolCreate         = functions.Func("zeEventPoolCreate")
	zeEventPoolDestroy        = functions.Func("zeEventPoolDestroy")
	zeEventPoolGetIpcHandle   = functions.Func("zeEventPoolGetIpcHandle")
	zeEventPoolOpenIpcHandle  = functions.Func("zeEventPoolOpenIpcHandle")
	zeEventPoolCloseIpcHandle = functions.Func("zeEventPoolCloseIpcHandle")
	zeEventCreate             = functions.Func("zeEventCreate")
	zeEventDestroy            = functions.Func("zeEventDestroy")
	zeEventHostSignal         = functions.Func("zeEventHostSignal")
	zeEventHostReset          = functions.Func("zeEventHostReset")
	zeEventHostSynchronize    = functions.Func("zeEventHostSynchronize")
	zeEventQueryStatus        = functions.Func("zeEventQueryStatus")
)

// EventPool holds a fixed number of events.
type EventPool uintptr

// PoolFlags say who, besides the device, sees a pool's events.
type PoolFlags uint32

// The PoolFlags.
const (
	HostVisible  PoolFlags = 1
	Interprocess PoolFlags = 2
)

// Scope is how far an event's signal flushes caches, and from how far a wait for it reads afresh.
type Scope uint32

// The scopes.
const (
	DeviceScope Scope = 2
	HostScope   Scope = 4
)

// Event is signalled or not. It may be reset only when nothing queued signals it or waits for it.
type Event uintptr

// ExportedPool is how another process names an EventPool.
type ExportedPool [64]byte

type eventPoolDesc struct {
	header
	flags PoolFlags
	count uint32
}

type eventDesc struct {
	header
	index        uint32
	signal, wait Scope
}

// NewEventPool returns room for count events.
func (c Context) NewEventPool(count int, flags PoolFlags) (pool EventPool, err error) {
	desc, device := eventPoolDesc{header{stype: typeEventPoolDesc}, flags, uint32(count)}, c.Device.Handle
	err = call(zeEventPoolCreate, c.Handle, uintptr(unsafe.Pointer(&desc)), 1, uintptr(unsafe.Pointer(&device)), uintptr(unsafe.Pointer(&pool)))
	return pool, err
}

// Destroy releases a pool whose events have been destroyed.
func (p EventPool) Destroy() error { return call(zeEventPoolDestroy, uintptr(p)) }

// Export names an Interprocess pool.
func (p EventPool) Export() (exported ExportedPool, err error) {
	err = call(zeEventPoolGetIpcHandle, uintptr(p), uintptr(unsafe.Pointer(&exported)))
	return exported, err
}

// ImportEventPool opens another process's pool, which is released by Close.
func (c Context) ImportEventPool(exported ExportedPool) (pool EventPool, err error) {
	// The 64 bytes go by value: as a pointer to a copy or, in the System V convention, on the stack after six registers.
	if runtime.GOARCH != "amd64" || runtime.GOOS == "windows" {
		err = call(zeEventPoolOpenIpcHandle, c.Handle, uintptr(unsafe.Pointer(&exported)), uintptr(unsafe.Pointer(&pool)))
		return pool, err
	}
	var w [8]uintptr
	*(*ExportedPool)(unsafe.Pointer(&w)) = exported
	err = call(zeEventPoolOpenIpcHandle, c.Handle, uintptr(unsafe.Pointer(&pool)), 0, 0, 0, 0, w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7])
	return pool, err
}

// Close releases an imported pool whose events have been destroyed.
func (p EventPool) Close() error { return call(zeEventPoolCloseIpcHandle, uintptr(p)) }

// NewEvent returns the event at an index that no other has.
func (p EventPool) NewEvent(index int, scope Scope) (e Event, err error) {
	desc := eventDesc{header{stype: typeEventDesc}, uint32(index), scope, scope}
	err = call(zeEventCreate, uintptr(p), uintptr(unsafe.Pointer(&desc)), uintptr(unsafe.Pointer(&e)))
	return e, err
}

// Destroy releases e.
func (e Event) Destroy() error { return call(zeEventDestroy, uintptr(e)) }

// Signal signals e from the host.
func (e Event) Signal() error { return call(zeEventHostSignal, uintptr(e)) }

// Reset makes e unsignalled from the host.
func (e Event) Reset() error { return call(zeEventHostReset, uintptr(e)) }

// Query reports whether e is signalled.
func (e Event) Query() (bool, error) { return ready(call(zeEventQueryStatus, uintptr(e))) }

// Await reports whether e is signalled within a time.
func (e Event) Await(limit time.Duration) (bool, error) {
	return ready(call(zeEventHostSynchronize, uintptr(e), uintptr(limit)))
}
