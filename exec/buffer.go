package exec

import (
	"bytes"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
)

// ErrFreed is the error for using a Buffer after Free.
var ErrFreed = errors.New("the tensor's memory was released by Free")

// Buffer is the bytes of one array, which others may follow if it is from a plan that several
// sizes share. It moves to whichever device uses it, and its memory is recycled when it becomes unreachable.
type Buffer struct {
	size int
	// resident is block if that is a device's own memory, so that a launch can bind it with no lock.
	resident atomic.Pointer[block]
	derived  atomic.Pointer[Derived]

	mu      sync.Mutex
	host    []byte // in Go's heap; meaningful when block is nil
	block   *block
	cleanup runtime.Cleanup // releases block
	used    bool            // whether a Queue has read it from mapped memory
	freed   bool
	// For a mapped output, the launch that fills it.
	arrival arrival
	unread  *atomic.Int64 // of the output that it is; see output
}

// NewBuffer returns a buffer that owns data.
func NewBuffer(data []byte) *Buffer { return &Buffer{size: len(data), host: data} }

// CopyToNew returns a buffer with a copy of data. A large one goes straight to d,
// if that is a Queue with room for it, so that it is copied only once.
func CopyToNew(data []byte, d *Device) *Buffer {
	switch {
	case d == nil || d.queue == nil:
	case len(data) <= MappedBytes:
		if b := d.spare.take(len(data)); b != nil {
			copy(b.host, data)
			return b
		}
	default:
		if uploaded, err := NewBuffer(data).CopyTo(d); err == nil {
			return uploaded
		}
	}
	return NewBuffer(bytes.Clone(data))
}

// adopt makes next, which the caller holds, b's memory.
func (b *Buffer) adopt(next *block) {
	b.drop()
	b.block = next.hold()
	b.cleanup = runtime.AddCleanup(b, (*block).release, next)
	if !next.mapped {
		b.resident.Store(next)
	}
}

func (b *Buffer) drop() {
	b.forgetDerived()
	if b.block != nil {
		b.resident.Store(nil)
		b.cleanup.Stop()
		b.block.release()
	}
	b.block, b.host, b.arrival = nil, nil, arrival{}
}

// Free releases b's memory now. Work that was already launched is not affected.
func (b *Buffer) Free() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.drop()
	b.freed = true
}

// Read waits for b's contents and copies the first len(dst) bytes to dst.
func (b *Buffer) Read(dst []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.unread != nil {
		b.unread.Store(0)
	}
	return b.read(dst)
}

func (b *Buffer) read(dst []byte) error {
	switch {
	case b.freed:
		return ErrFreed
	case b.block == nil:
		copy(dst, b.host)
	case b.block.mapped:
		if err := b.receive(); err != nil {
			return err
		}
		copy(dst, b.host)
	case b.block.Host != nil:
		copy(dst, b.block.Host)
	default:
		return b.block.device.streams.download(dst, b.block)
	}
	return nil
}

// fetch returns a copy of b's contents.
func (b *Buffer) fetch() ([]byte, error) {
	m, err := HostMemory{}.Alloc(b.size)
	if err != nil {
		return nil, err
	}
	return m.Host, b.read(m.Host)
}

// receive waits for a mapped output and moves it to Go's heap, which lets the next
// launch have the same address. What can be done before it arrives costs no time.
func (b *Buffer) receive() error {
	from := b.block
	defer from.device.streams.of(b.arrival.ticket).enter().leave() // not before the address is free
	host := make([]byte, b.size)
	if !b.arrival.arrived(from, b.size) {
		from.device.spare.prepare()
	}
	b.cleanup.Stop()
	if err := b.arrival.wait(from, b.size); err != nil {
		b.cleanup = runtime.AddCleanup(b, (*block).release, from)
		return err
	}
	copy(host, from.Host)
	from.release()
	b.host, b.block, b.arrival = host, nil, arrival{}
	return nil
}

// Wait returns once the work that fills b is done. It does not hold b meanwhile, since its caller may have been given up on.
func (b *Buffer) Wait() error {
	b.mu.Lock()
	switch held := b.block; {
	case held == nil || held.device.queue == nil:
		b.mu.Unlock()
		return nil
	case held.mapped:
		awaited := b.arrival
		held.hold()
		b.mu.Unlock()
		return b.awaitMapped(held, awaited)
	default:
		filled := held.written.Load()
		b.mu.Unlock()
		return held.device.streams.of(filled).wait(filled)
	}
}

// awaitMapped releases from, which b may have let go of by the time that it is filled.
func (b *Buffer) awaitMapped(from *block, a arrival) error {
	defer from.device.streams.of(a.ticket).enter().leave()
	defer from.release()
	if !a.arrived(from, b.size) {
		from.device.spare.prepare()
	}
	if err := a.wait(from, b.size); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.block != from {
		return nil
	}
	return b.receive()
}

// Ready reports whether the work that fills b is known to be done.
func (b *Buffer) Ready() bool {
	if !b.mu.TryLock() {
		return false
	}
	defer b.mu.Unlock()
	switch held := b.block; {
	case held == nil || held.device.queue == nil:
		return true
	case held.mapped:
		return b.arrival.arrived(held, b.size)
	default:
		return held.device.streams.done(held.written.Load())
	}
}

// bind makes b's contents available to d, for work on t if d is a Queue. The caller releases the block, if there is one.
func (b *Buffer) bind(d *Device, t *timeline, writable bool) (Memory, *block, error) {
	if writable {
		b.forgetDerived()
	}
	if held := b.resident.Load(); held != nil && held.device == d && held.holdIfLent() {
		if b.resident.Load() == held { // and so was not freed and lent to another meanwhile
			return held.Memory, held, nil
		}
		held.release()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.freed {
		return Memory{}, nil, ErrFreed
	}
	if b.block != nil && b.block.device != d {
		data, err := b.fetch()
		if err != nil {
			return Memory{}, nil, err
		}
		b.drop()
		b.host = data
	}
	// A small buffer is often used only once, so it moves to the device on its second use.
	stayMapped := b.size <= MappedBytes && !b.used && !writable
	b.used = true
	switch {
	case b.block == nil && d.queue == nil:
		return Memory{Host: b.host}, nil, nil
	case b.block == nil && stayMapped:
		staged, err := d.newBlock(b.size, true, t)
		if err != nil {
			return Memory{}, nil, err
		}
		copy(staged.Host, b.host)
		return staged.Memory, staged, nil
	case b.block == nil || b.block.mapped && !stayMapped:
		moved, err := b.copyTo(d, t)
		if err != nil {
			return Memory{}, nil, err
		}
		b.adopt(moved)
		return moved.Memory, moved, nil
	}
	return b.block.Memory, b.block.hold(), nil
}

// copyTo returns a new block of d's own memory with b's contents. The caller holds it, and b's lock.
func (b *Buffer) copyTo(d *Device, t *timeline) (*block, error) {
	dst, err := d.newBlock(b.size, false, t)
	if err != nil || b.size == 0 {
		return dst, err
	}
	switch src := b.block; {
	case d.queue == nil:
		err = b.read(dst.Host[:b.size])
	case src == nil:
		err = t.upload(dst, b.host)
	case src.device == d:
		_, err = t.submit([]*block{src}, []*block{dst}, func() error { return t.stream.Copy(dst.Memory, src.Memory, b.size) })
	default:
		var data []byte
		if data, err = b.fetch(); err == nil {
			err = t.upload(dst, data)
		}
	}
	if err != nil {
		dst.release()
	}
	return dst, err
}

// CopyTo returns a new buffer on d with b's contents.
func (b *Buffer) CopyTo(d *Device) (*Buffer, error) {
	duplicate := &Buffer{size: b.size}
	err := d.withMemory(b.size, func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.freed {
			return ErrFreed
		}
		t := d.enter(MaxStreams, []*Buffer{b}, nil)
		defer t.leave()
		moved, err := b.copyTo(d, t)
		if err == nil {
			duplicate.adopt(moved)
			moved.release()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return duplicate, nil
}

// Share returns another buffer with the same memory. Either can be freed or
// moved without affecting the other, and neither may be overwritten.
func (b *Buffer) Share() (*Buffer, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.freed {
		return nil, ErrFreed
	}
	twin := &Buffer{size: b.size, host: b.host, used: true}
	if b.block != nil {
		twin.adopt(b.block)
		twin.arrival = b.arrival
	}
	return twin, nil
}
