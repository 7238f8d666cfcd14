package levelzero

import (
	"time"
	"unsafe"
)

var (
	zeCommandQueueCreate                    = functions.Func("zeCommandQueueCreate")
	zeCommandQueueDestroy                   = functions.Func("zeCommandQueueDestroy")
	zeCommandQueueExecuteCommandLists       = functions.Func("zeCommandQueueExecuteCommandLists")
	zeFenceCreate                           = functions.Func("zeFenceCreate")
	zeFenceDestroy                          = functions.Func("zeFenceDestroy")
	zeFenceReset                            = functions.Func("zeFenceReset")
	zeFenceHostSynchronize                  = functions.Func("zeFenceHostSynchronize")
	zeCommandListCreate                     = functions.Func("zeCommandListCreate")
	zeCommandListCreateImmediate            = functions.Func("zeCommandListCreateImmediate")
	zeCommandListClose                      = functions.Func("zeCommandListClose")
	zeCommandListDestroy                    = functions.Func("zeCommandListDestroy")
	zeCommandListAppendBarrier              = functions.Func("zeCommandListAppendBarrier")
	zeCommandListAppendEventReset           = functions.Func("zeCommandListAppendEventReset")
	zeCommandListAppendMemoryCopy           = functions.Func("zeCommandListAppendMemoryCopy")
	zeCommandListAppendWriteGlobalTimestamp = functions.Func("zeCommandListAppendWriteGlobalTimestamp")
)

const queueAsynchronous = 2

// Queue executes closed Lists.
type Queue uintptr

// Fence is signalled when a Queue has finished with a List.
type Fence uintptr

// List is a command list. Only barriers and events order its commands.
type List uintptr

type queueDesc struct {
	header
	group, _, _, mode, _ uint32
}

type listDesc struct {
	header
	group, _ uint32
}

func (c Context) queueDesc() *queueDesc {
	return &queueDesc{header: header{stype: typeQueueDesc}, group: c.Device.queueGroup, mode: queueAsynchronous}
}

// NewQueue returns a queue that can run kernels.
func (c Context) NewQueue() (q Queue, err error) {
	err = call(zeCommandQueueCreate, c.Handle, c.Device.Handle, uintptr(unsafe.Pointer(c.queueDesc())), uintptr(unsafe.Pointer(&q)))
	return q, err
}

// Destroy releases an idle queue whose fences have been destroyed.
func (q Queue) Destroy() error { return call(zeCommandQueueDestroy, uintptr(q)) }

// Execute submits a closed list that is not in flight.
func (q Queue) Execute(l List, f Fence) error {
	return call(zeCommandQueueExecuteCommandLists, uintptr(q), 1, uintptr(unsafe.Pointer(&l)), uintptr(f))
}

// NewFence returns an unsignalled fence for q.
func (q Queue) NewFence() (f Fence, err error) {
	desc := flagsDesc{header: header{stype: typeFenceDesc}}
	err = call(zeFenceCreate, uintptr(q), uintptr(unsafe.Pointer(&desc)), uintptr(unsafe.Pointer(&f)))
	return f, err
}

// Destroy releases f.
func (f Fence) Destroy() error { return call(zeFenceDestroy, uintptr(f)) }

// Reset makes f unsignalled.
func (f Fence) Reset() error { return call(zeFenceReset, uintptr(f)) }

// Await reports whether f is signalled within a time.
func (f Fence) Await(limit time.Duration) (bool, error) {
	return ready(call(zeFenceHostSynchronize, uintptr(f), uintptr(limit)))
}

// NewList returns a list to record into, close and give to a Queue.
func (c Context) NewList() (l List, err error) {
	desc := listDesc{header: header{stype: typeListDesc}, group: c.Device.queueGroup}
	err = call(zeCommandListCreate, c.Handle, c.Device.Handle, uintptr(unsafe.Pointer(&desc)), uintptr(unsafe.Pointer(&l)))
	return l, err
}

// NewImmediateList returns a list that submits each command as it is appended.
func (c Context) NewImmediateList() (l List, err error) {
	err = call(zeCommandListCreateImmediate, c.Handle, c.Device.Handle, uintptr(unsafe.Pointer(c.queueDesc())), uintptr(unsafe.Pointer(&l)))
	return l, err
}

// Close ends the recording of l.
func (l List) Close() error { return call(zeCommandListClose, uintptr(l)) }

// Destroy releases a list that is not in flight.
func (l List) Destroy() error { return call(zeCommandListDestroy, uintptr(l)) }

// Barrier holds later commands back until the events in after are signalled or, if there
// are none, until all earlier commands have ended. Then it signals signal, unless that is 0.
func (l List) Barrier(signal Event, after ...Event) error {
	return call(zeCommandListAppendBarrier, uintptr(l), uintptr(signal), uintptr(len(after)), uintptr(unsafe.Pointer(unsafe.SliceData(after))))
}

// ResetEvent makes e unsignalled.
func (l List) ResetEvent(e Event) error {
	return call(zeCommandListAppendEventReset, uintptr(l), uintptr(e))
}

// Copy copies between memory of either kind that the context allocated.
func (l List) Copy(dst, src uint64, bytes int) error {
	return call(zeCommandListAppendMemoryCopy, uintptr(l), uintptr(dst), uintptr(src), uintptr(bytes), 0, 0, 0)
}

// WriteTimestamp stores the device's clock, as 8 bytes, and then signals.
func (l List) WriteTimestamp(dst uint64, signal Event) error {
	return call(zeCommandListAppendWriteGlobalTimestamp, uintptr(l), uintptr(dst), uintptr(signal), 0, 0)
}
