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

// Loan is a tensor's memory, kept in place for other code to read.
type Loan struct {
	mu      sync.Mutex
	stream  *Stream
	pointer uintptr
	release func() // nil once returned
}

// Borrow computes t, which is on s's device or was never placed, and makes later work on s wait until
// its elements are there. The host waits only as [tensor.Eval] does.
//
// The memory stays, even if t is freed or collected, until [Loan.Return]. It must not be written.
func (s *Stream) Borrow(t *tensor.Tensor) (*Loan, error) {
	loan := &Loan{stream: s}
	err := s.resource().use(func(stream card.Stream) error {
		buffer, err := bridge.Buffer("Borrow", t, s.r.device)
		if err == nil {
			loan.pointer, loan.release, err = buffer.Lend(s.r.exec, s.r.card.Outside(stream))
		}
		return err
	})
	if err != nil {
		return nil, named("Borrow", err)
	}
	return loan, nil
}

// Pointer returns the device address of the elements, which are contiguous, in row-major order and
// aligned to 256 bytes. It is 0 after Return.
func (l *Loan) Pointer() uintptr {
	if l == nil {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pointer
}

// Return lets the memory be reused once the work queued so far on the loan's stream is done. It does not wait.
// Work on another stream that reads it must have ended, or come before that. After an error it may be called again.
func (l *Loan) Return() error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.release == nil {
		return nil
	}
	if l.stream.drained.Load() {
		l.release()
	} else if err := l.stream.afterwards(l.release); err != nil {
		return named("Return", err)
	}
	l.pointer, l.release = 0, nil
	return nil
}

// afterwards calls f once the work queued so far is known to be done. Unlike Call, it does not hold up later work.
func (s *Stream) afterwards(f func()) error {
	return s.r.call(func(stream card.Stream) error {
		event, err := s.r.card.Driver().NewEvent(card.EventOptions{Blocking: true, Untimed: true})
		if err != nil {
			return err
		}
		if err := stream.Record(event); err != nil {
			return errors.Join(err, event.Destroy())
		}
		s.watchers.Go(func() {
			s.watching.Lock()
			defer s.watching.Unlock()
			if err := s.r.card.Do(event.Synchronize); err == nil || s.r.card.Do(event.Synchronize) == nil {
				f()
			}
			_ = s.r.card.DoRelease(event.Destroy) // a card that has failed also fails the next call
		})
		return nil
	})
}

// NewTensor returns a tensor on s's device, whose elements are written by the work that fill queues on s.
// Whatever uses the tensor waits for that work, and the host does not.
//
// fill is called at once, on a locked thread that has the device as its own. It gets the address of
// uninitialised memory laid out as a [Loan]'s is, which is its to use only in that work. A Bool is a byte, 0 or 1.
func (s *Stream) NewTensor(d tensor.DType, shape []int, fill func(pointer uintptr) error) *tensor.Tensor {
	return s.tensor("NewTensor", d, shape, func(outside exec.Outside, bytes int) (*exec.Buffer, error) {
		if fill == nil {
			return nil, errors.New("the function is nil")
		}
		return s.r.exec.Produce(bytes, outside, func(address uintptr) error { return s.r.card.Do(func() error { return fill(address) }) })
	})
}

// Wrap returns a tensor over memory that other code allocated on s's device, laid out as a [Loan]'s is.
// Whatever uses the tensor waits for the work queued on s so far, and the host does not.
//
// Weft never writes to that memory, and the owner must neither change it nor free it until release
// is called. That happens on another goroutine, once the tensor and those that need its elements are freed
// or collected and the GPU is done with it. If the tensor carries an error, release is not called. It may be nil.
func (s *Stream) Wrap(pointer uintptr, d tensor.DType, shape []int, release func()) *tensor.Tensor {
	return s.tensor("Wrap", d, shape, func(outside exec.Outside, bytes int) (*exec.Buffer, error) {
		if pointer%exec.Alignment != 0 {
			return nil, fmt.Errorf("the pointer %#x is not aligned to %d bytes; copy the memory with NewTensor", pointer, exec.Alignment)
		}
		if err := s.r.card.Do(func() error { return checkExtent(s.r.card.Driver(), pointer, bytes) }); err != nil {
			return nil, err
		}
		if release == nil {
			release = func() {}
		}
		return s.r.exec.Wrap(pointer, bytes, outside, release)
	})
}

// checkExtent follows memory that is mapped in several pieces.
func checkExtent(driver card.Driver, pointer uintptr, bytes int) error {
	for found := 0; found < bytes; {
		more, err := driver.Extent(uint64(pointer) + uint64(found))
		if err != nil {
			return fmt.Errorf("the tensor has %d bytes, but only %d are allocated on the device at %#x (%w)", bytes, found, pointer, err)
		}
		found += more
	}
	return nil
}

func (s *Stream) tensor(op string, d tensor.DType, shape []int, provide func(exec.Outside, int) (*exec.Buffer, error)) (t *tensor.Tensor) {
	err := s.resource().use(func(stream card.Stream) error {
		t = bridge.Tensor(op, s.r.device, d, shape, func(bytes int) (*exec.Buffer, error) {
			return provide(s.r.card.Outside(stream), bytes)
		}).(*tensor.Tensor)
		return nil
	})
	if err != nil {
		return tensor.Fail(op, err)
	}
	return t
}
