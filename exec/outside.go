package exec

import (
	"cmp"
	"errors"
)

// Outside is a stream of a Parallel's hardware, on which other code queues work.
type Outside interface {
	// Await holds back its later work until the fence is reached. It does not wait.
	Await(Fence) error
	// Fence marks the end of its work so far, for Parallel.Await.
	Fence() (Fence, error)
}

// Lend moves b to d's own memory, and makes later work on to follow the work that fills it.
// Its contents stay at that address until release is called, even if b is freed or moves.
func (b *Buffer) Lend(d *Device, to Outside) (address uintptr, release func(), err error) {
	var held *block
	err = d.withMemory(b.size, func() (err error) {
		t := d.enter(MaxStreams, []*Buffer{b}, nil)
		defer t.leave()
		_, held, err = b.bind(d, t, true)
		return err
	})
	if err != nil {
		return 0, nil, err
	}
	if err := d.streams.precede(held.written.Load(), to); err != nil {
		held.release()
		return 0, nil, err
	}
	return held.Addr, held.release, nil
}

// precede makes later work on an outside stream follow a submission.
func (s *streams) precede(submission ticket, o Outside) error {
	if s.done(submission) {
		return nil
	}
	f, err := s.of(submission).fenceAfter(submission)
	if err != nil {
		return err
	}
	return o.Await(f.Fence)
}

// follow notes the work queued on an outside stream so far as a write of b, on t.
func (t *timeline) follow(o Outside, b *block) error {
	f, err := o.Fence()
	if err != nil {
		return err
	}
	_, err = t.issue(nil, []*block{b}, func() error { return t.streams.parallel.Await(t.number, f) })
	return err
}

// Produce returns a new buffer on d, whose contents are what the work that fill queues on by writes at address.
func (d *Device) Produce(bytes int, by Outside, fill func(address uintptr) error) (*Buffer, error) {
	return d.newBuffer(bytes, func(t *timeline, dst *block) error {
		// Earlier work may still be using the memory.
		vacant, err := t.submit(nil, []*block{dst}, func() error { return nil })
		if err == nil {
			err = d.streams.precede(vacant, by)
		}
		if err != nil {
			return err
		}
		filled := fill(dst.Addr)
		// The memory's next user must follow what was queued, even if fill failed. If that cannot be arranged, it has none.
		err = t.follow(by, dst)
		if err != nil && t.follow(by, dst) != nil {
			dst.hold()
		}
		return errors.Join(filled, err)
	})
}

// Wrap returns a buffer over someone else's memory on d, which the work queued on after so far fills.
// It is never written. Unless Wrap fails, release is called once it is freed or unreachable and d is done with it.
func (d *Device) Wrap(address uintptr, bytes int, after Outside, release func()) (*Buffer, error) {
	t := d.enter(MaxStreams, nil, nil)
	defer t.leave()
	foreign := &block{Memory: Memory{Addr: address}, device: d, disown: release}
	if err := t.follow(after, foreign); err != nil {
		return nil, err
	}
	b := &Buffer{size: bytes}
	b.adopt(foreign)
	return b, nil
}

// giveBack keeps the memory if it cannot tell that the device is done with it.
func (b *block) giveBack() {
	wait := func() (err error) {
		open := b.device.streams.open()
		for i := range open {
			err = cmp.Or(err, open[i].wait(b.used[i].Load()))
		}
		return err
	}
	if err := wait(); err == nil || wait() == nil {
		b.disown()
	}
}
