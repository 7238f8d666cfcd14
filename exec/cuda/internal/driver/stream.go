package driver

import (
	"time"

	"github.com/weft/weft/internal/dynlib"
)

var (
	cuStreamCreate      = functions.Func("cuStreamCreate")
	cuStreamDestroy     = functions.Func("cuStreamDestroy_v2")
	cuStreamSynchronize = functions.Func("cuStreamSynchronize")
	cuStreamQuery       = functions.Func("cuStreamQuery")
	cuStreamWaitEvent   = functions.Func("cuStreamWaitEvent")
	cuEventCreate       = functions.Func("cuEventCreate")
	cuEventDestroy      = functions.Func("cuEventDestroy_v2")
	cuEventRecord       = functions.Func("cuEventRecord")
	cuEventQuery        = functions.Func("cuEventQuery")
	cuEventSynchronize  = functions.Func("cuEventSynchronize")
	cuEventElapsedTime  = functions.Func("cuEventElapsedTime")
)

// Stream is a queue of work on the device.
type Stream uintptr

const streamNonBlocking = 1

// NewStream makes a stream that does not synchronize with the default stream.
func NewStream() (Stream, error) { return get[Stream](cuStreamCreate, streamNonBlocking) }

// Destroy releases s once its work is done.
func (s Stream) Destroy() error { return callPinned(cuStreamDestroy, uintptr(s)) }

// Synchronize waits for the work queued so far.
func (s Stream) Synchronize() error { return callPinned(cuStreamSynchronize, uintptr(s)) }

// Query reports whether the work queued so far is done.
func (s Stream) Query() (bool, error) { return query(cuStreamQuery, uintptr(s)) }

// WaitEvent makes later work in s wait for e.
func (s Stream) WaitEvent(e Event) error {
	return callPinned(cuStreamWaitEvent, uintptr(s), uintptr(e), 0)
}

// Event marks a point in a stream.
type Event uintptr

// EventFlags is a set of options for NewEvent.
type EventFlags uintptr

// The options of an event.
const (
	EventBlockingSync  EventFlags = 1 // Synchronize sleeps rather than spins
	EventDisableTiming EventFlags = 2 // cheaper, but no use to Since
)

// NewEvent makes an event.
func NewEvent(flags EventFlags) (Event, error) { return get[Event](cuEventCreate, uintptr(flags)) }

// Destroy releases e.
func (e Event) Destroy() error { return callPinned(cuEventDestroy, uintptr(e)) }

// Record makes e stand for the work queued in s so far.
func (e Event) Record(s Stream) error { return callPinned(cuEventRecord, uintptr(e), uintptr(s)) }

// Query reports whether e's work is done.
func (e Event) Query() (bool, error) { return query(cuEventQuery, uintptr(e)) }

// Synchronize waits for e's work.
func (e Event) Synchronize() error { return callPinned(cuEventSynchronize, uintptr(e)) }

// Since returns the device's time from start to e, or ErrNotReady if either is still to come.
func (e Event) Since(start Event) (time.Duration, error) {
	ms, err := get[float32](cuEventElapsedTime, uintptr(start), uintptr(e))
	return time.Duration(float64(ms) * float64(time.Millisecond)), err
}

func query(f *dynlib.Func, handle uintptr) (bool, error) {
	result := f.CallPinned(handle)
	if Result(result) == ErrNotReady {
		return false, nil
	}
	return Result(result) == 0, check(f, result)
}
