package cudalike

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/internal/dynlib"
)

type stream struct {
	driver *Driver
	handle uintptr
}

// NewStream implements card.Driver. The stream does not synchronise with the default one.
func (d *Driver) NewStream() (card.Stream, error) {
	handle, err := Get[uintptr](d.API, d.streamCreate, streamNonBlocking)
	if err != nil {
		return nil, err
	}
	return d.StreamOf(handle)
}

// StreamOf implements card.Driver.
func (d *Driver) StreamOf(handle uintptr) (card.Stream, error) { return &stream{d, handle}, nil }

func (s *stream) Handle() uintptr { return s.handle }
func (s *stream) Synchronize() error {
	return s.driver.CallPinned(s.driver.streamSynchronize, s.handle)
}
func (s *stream) Destroy() error { return s.driver.CallPinned(s.driver.streamDestroy, s.handle) }

func (s *stream) Launch(l *card.Launch, args []uint64) error {
	return s.driver.Launch(s.handle, l, args)
}

func (s *stream) CopyToDevice(dst uint64, src []byte) error {
	return s.driver.Call(s.driver.copyToDevice, uintptr(dst), uintptr(unsafe.Pointer(unsafe.SliceData(src))), uintptr(len(src)), s.handle)
}

func (s *stream) CopyToHost(dst []byte, src uint64) error {
	return s.driver.Call(s.driver.copyToHost, uintptr(unsafe.Pointer(unsafe.SliceData(dst))), uintptr(src), uintptr(len(dst)), s.handle)
}

func (s *stream) CopyOnDevice(dst, src uint64, bytes int) error {
	return s.driver.CallPinned(s.driver.copyOnDevice, uintptr(dst), uintptr(src), uintptr(bytes), s.handle)
}

func (s *stream) Record(e card.Event) error {
	d := s.driver
	switch asNode, err := s.takesAsNode(e); {
	case err != nil:
		return err
	case !asNode:
		return d.CallPinned(d.eventRecord, e.Handle(), s.handle)
	}
	return d.CallPinned(d.eventRecordWithFlags, e.Handle(), s.handle, recordExternal)
}

func (s *stream) Wait(e card.Event) error {
	var flags uintptr
	if asNode, err := s.takesAsNode(e); err != nil {
		return err
	} else if asNode {
		flags = waitExternal
	}
	return s.driver.CallPinned(s.driver.streamWaitEvent, s.handle, e.Handle(), flags)
}

// takesAsNode reports whether e is external and s is capturing. Drivers refuse the flags for that at other times.
func (s *stream) takesAsNode(e card.Event) (bool, error) {
	if !e.(*event).external {
		return false, nil
	}
	var status uint32
	err := s.driver.Call(s.driver.isCapturing, s.handle, uintptr(unsafe.Pointer(&status)))
	if err == nil && status == captureActive && !s.driver.eventRecordWithFlags.Found() {
		err = fmt.Errorf("%w: this driver is too old to have external events in a graph", errors.ErrUnsupported)
	}
	return status == captureActive, err
}

// A process can make only so many C callbacks, so there is one, whose argument numbers the function to run.
var (
	hostFuncs     sync.Map
	hostFuncCount atomic.Uintptr
	runHostFunc   = sync.OnceValue(func() uintptr {
		return dynlib.NewCallback(func(number uintptr) uintptr {
			if f, ok := hostFuncs.LoadAndDelete(number); ok {
				f.(func())()
			}
			return 0
		})
	})
)

func (s *stream) Call(f func()) error {
	number := hostFuncCount.Add(1)
	hostFuncs.Store(number, f)
	err := s.driver.CallPinned(s.driver.launchHostFunc, s.handle, runHostFunc(), number)
	if err != nil {
		hostFuncs.Delete(number)
	}
	return err
}
