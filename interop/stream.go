package interop

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/tensor"
)

// Stream is a line of work on a GPU, done in the order that it was queued. Weft's own work is on
// other streams, and has no order with it but what its methods give.
type Stream struct {
	r       *resource[card.Stream]
	foreign bool
	drained atomic.Bool // whether Close has seen all its work done

	watchers sync.WaitGroup // the goroutines of afterwards
	watching sync.Mutex     // so that they wait in the driver on one thread at a time
}

// NewStream makes a stream on d, or on the default device if d is nil. It does not synchronise with the vendor's default stream.
func NewStream(d *tensor.Device) (*Stream, error) {
	r, err := create("NewStream", "stream", d, card.Driver.NewStream)
	if err != nil {
		return nil, err
	}
	return &Stream{r: r}, nil
}

// StreamOf returns the stream that other code made on d, given its [Stream.Handle]. It stays that code's to destroy, after Close.
func StreamOf(d *tensor.Device, handle uintptr) (*Stream, error) {
	r, err := create("StreamOf", "stream", d, func(driver card.Driver) (card.Stream, error) { return driver.StreamOf(handle) })
	if err != nil {
		return nil, err
	}
	return &Stream{r: r, foreign: true}, nil
}

func (s *Stream) resource() *resource[card.Stream] {
	if s == nil {
		return nil
	}
	return s.r
}

// Device returns the device that s is on.
func (s *Stream) Device() *tensor.Device {
	if s.resource() == nil {
		return nil
	}
	return s.r.device
}

// Handle returns a CUstream, a hipStream_t or an immediate ze_command_list_handle_t. It is 0 once s is closed.
func (s *Stream) Handle() uintptr { return handle(s.resource()) }

func handle[T interface{ Handle() uintptr }](r *resource[T]) (h uintptr) {
	_ = r.use(func(value T) error { // what cannot be used has no handle
		h = value.Handle()
		return nil
	})
	return h
}

// Record makes e stand for the work queued on s so far, whatever it stood for before.
func (s *Stream) Record(e *Event) error {
	return named("Record", s.resource().withEvent(e, card.Stream.Record))
}

// Wait holds later work on s back until the work that e now stands for is done. The host does not wait.
func (s *Stream) Wait(e *Event) error {
	return named("Wait", s.resource().withEvent(e, card.Stream.Wait))
}

// Call has f run on the host, after the work queued on s so far and before later work. It returns at once.
//
// f runs on a thread of the driver's, so it must be brief, and must neither use the GPU, through
// Weft or otherwise, nor wait for what does. It may never run if the GPU fails. Do not queue it in a capture.
func (s *Stream) Call(f func()) error {
	if f == nil {
		return named("Call", errors.New("the function is nil"))
	}
	return named("Call", s.resource().call(func(stream card.Stream) error { return stream.Call(f) }))
}

// Synchronize waits for the work queued on s so far.
func (s *Stream) Synchronize() error {
	return named("Synchronize", s.resource().call(card.Stream.Synchronize))
}

// Close waits for the work queued on s and then, unless it came from [StreamOf], destroys it.
func (s *Stream) Close() error {
	return s.resource().close(func(stream card.Stream) error {
		err := stream.Synchronize()
		s.watchers.Wait()
		if s.drained.Store(err == nil); s.foreign {
			return err
		}
		return errors.Join(err, stream.Destroy())
	})
}
