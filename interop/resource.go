package interop

import (
	"errors"
	"fmt"
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/internal/bridge"
	"github.com/weft/weft/tensor"
)

// gpu is one device, as each layer knows it.
type gpu struct {
	device *tensor.Device
	exec   *exec.Device
	card   *card.Device
}

// resource is a stream or an event, which stays until it is closed and no call is using it.
type resource[T any] struct {
	gpu
	kind  string
	value T

	mu     sync.Mutex
	closed bool
	users  sync.WaitGroup
}

// create makes a resource on d, or on the default device if that is nil.
func create[T any](op, kind string, d *tensor.Device, open func(card.Driver) (T, error)) (_ *resource[T], err error) {
	if d == nil || bridge.Device(d) == nil {
		if d, err = tensor.DefaultDevice(); err != nil {
			return nil, named(op, err)
		}
	}
	r := &resource[T]{gpu: gpu{device: d, exec: bridge.Device(d)}, kind: kind}
	var ok bool
	if r.card, ok = r.exec.Backend().(*card.Device); !ok {
		return nil, named(op, fmt.Errorf("%w: the device %v is not a GPU", errors.ErrUnsupported, d))
	}
	return r, named(op, r.card.Do(func() (err error) {
		r.value, err = open(r.card.Driver())
		return err
	}))
}

var errNotMade = errors.New("the stream or event is nil, or was not made by this package")

// use calls f unless r is closed.
func (r *resource[T]) use(f func(T) error) error {
	if err := r.enter(false); err != nil {
		return err
	}
	defer r.users.Done()
	return f(r.value)
}

// call is use for calls of the driver.
func (r *resource[T]) call(f func(T) error) error {
	return r.use(func(value T) error { return r.card.Do(func() error { return f(value) }) })
}

func (r *resource[T]) enter(closing bool) error {
	if r == nil {
		return errNotMade
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return fmt.Errorf("the %s is closed", r.kind)
	}
	if r.closed = closing; !closing {
		r.users.Add(1)
	}
	return nil
}

// close does nothing the second time.
func (r *resource[T]) close(destroy func(T) error) error {
	if r.enter(true) != nil {
		return nil
	}
	r.users.Wait()
	return named("Close", r.card.DoRelease(func() error { return destroy(r.value) }))
}

// withEvent calls the driver with r and an event of the same device.
func (r *resource[T]) withEvent(e *Event, f func(T, card.Event) error) error {
	return e.resource().use(func(event card.Event) error {
		return r.call(func(value T) error {
			if e.r.card != r.card {
				return fmt.Errorf("the event is on %v, not %v", e.r.device, r.device)
			}
			return f(value, event)
		})
	})
}

// named gives an error the op and the caller's line.
func named(op string, err error) error {
	if err == nil {
		return nil
	}
	return tensor.Fail(op, err).Err()
}
