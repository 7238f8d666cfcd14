package cudalike

import (
	"fmt"
	"runtime"
	"time"
	"unsafe"

	"github.com/weft/weft/exec/card"
)

type event struct {
	*API
	handle   uintptr
	external bool
}

// NewEvent implements card.Driver.
func (d *Driver) NewEvent(o card.EventOptions) (card.Event, error) {
	var flags uintptr
	if o.Blocking {
		flags |= eventBlocking
	}
	if o.Untimed {
		flags |= eventUntimed
	}
	if o.Interprocess {
		flags |= eventInterprocess | eventUntimed
	}
	handle, err := Get[uintptr](d.API, d.eventCreate, flags)
	if err != nil {
		return nil, err
	}
	return &event{d.API, handle, o.External}, nil
}

// ImportEvent implements card.Driver.
func (d *Driver) ImportEvent(exported []byte) (card.Event, error) {
	if len(exported) != exportedBytes {
		return nil, fmt.Errorf("an exported event has %d bytes, not %d", exportedBytes, len(exported))
	}
	// The function takes a struct by value. System V on amd64 puts that on the stack, where
	// arguments go once the six registers are full; the other conventions pass the address of a copy.
	words := new([exportedBytes / 8]uintptr)
	copy((*[exportedBytes]byte)(unsafe.Pointer(words))[:], exported)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(words)
	args := []uintptr{uintptr(unsafe.Pointer(words))}
	if runtime.GOARCH == "amd64" && runtime.GOOS != "windows" {
		args = append(make([]uintptr, 5), words[:]...)
	}
	handle, err := Get[uintptr](d.API, d.importEvent, args...)
	if err != nil {
		return nil, err
	}
	return &event{API: d.API, handle: handle}, nil
}

func (e *event) Handle() uintptr    { return e.handle }
func (e *event) Synchronize() error { return e.CallPinned(e.eventSynchronize, e.handle) }
func (e *event) Destroy() error     { return e.CallPinned(e.eventDestroy, e.handle) }

func (e *event) Query() (bool, error) {
	result := e.eventQuery.CallPinned(e.handle)
	if Result(result) == notReady {
		return false, nil
	}
	return Result(result) == 0, e.check(e.eventQuery, result)
}

func (e *event) Since(start card.Event) (time.Duration, error) {
	ms, err := Get[float32](e.API, e.elapsedTime, start.Handle(), e.handle)
	return time.Duration(float64(ms) * float64(time.Millisecond)), err
}

func (e *event) Export() ([]byte, error) {
	exported, err := Get[[exportedBytes]byte](e.API, e.exportEvent, e.handle)
	if err != nil {
		return nil, err
	}
	return exported[:], nil
}
