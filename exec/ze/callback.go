package ze

import "fmt"

// Call has a goroutine wait for the work so far, and then signal an event that later work waits for.
func (s *stream) Call(f func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.driver
	before, err := s.mark()
	if err != nil {
		return err
	}
	gate, err := d.marks.get()
	if err == nil {
		if err = s.follow(gate); err != nil {
			d.marks.unget(gate)
		}
	}
	if err != nil {
		before.release()
		return err
	}
	earlier, called := s.called, make(chan struct{})
	s.called = called
	go func() {
		defer close(called)
		// Waiting in the driver takes a thread, which may spin, so only the next callback does it.
		if earlier != nil {
			<-earlier
		}
		err := d.reachNew(before, nil)
		if err == nil {
			f()
			err = gate.event.Signal()
		}
		if err != nil {
			_ = d.fail(fmt.Errorf("a stream cannot go on from a host callback: %w", err))
			return
		}
		gate.release()
	}()
	return nil
}
