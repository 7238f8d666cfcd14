package ze

import (
	"encoding/binary"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/weft/weft/exec/ze/internal/levelzero"
)

const (
	marksPerPool   = 128
	timestampBytes = 8
)

// mark is one point in a stream. A Level Zero event cannot be recorded again while anything queued
// signals it or waits for it, so each point takes its own, which is reused once all are done with it.
type mark struct {
	pool      *markPool
	event     levelzero.Event
	timestamp []byte // in host memory
	holders   atomic.Int32
	awaited   *mark // what the command that signals it waits for, held until then
}

// markPool recycles marks, in the order in which they were let go.
type markPool struct {
	context levelzero.Context

	mu       sync.Mutex
	idle     []*mark // unsignalled
	released []*mark // held by nobody, but perhaps not yet signalled
	slabs    []*markSlab
}

// markSlab is the memory of some marks.
type markSlab struct {
	*events
	timestamps []byte
}

// get returns a mark that the caller holds, and must either have signalled or give to unget.
func (p *markPool) get() (m *mark, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		m, p.idle = p.idle[last], p.idle[:last]
	} else if m, err = p.reuse(); m == nil && err == nil {
		m, err = p.grow()
	}
	if err != nil {
		return nil, err
	}
	return m.hold(), nil
}

// reuse returns the mark that was let go first, if it has been signalled.
func (p *markPool) reuse() (*mark, error) {
	if len(p.released) == 0 {
		return nil, nil
	}
	m := p.released[0]
	done, err := m.event.Query()
	if err != nil {
		return nil, err
	}
	if !done {
		// It goes to the back, so that a stream that is held up keeps no other's marks from use.
		p.released = append(p.released[1:], m)
		return nil, nil
	}
	if err := m.event.Reset(); err != nil {
		return nil, err
	}
	p.released = p.released[1:]
	if m.awaited != nil && m.awaited.holders.Add(-1) == 0 {
		p.released = append(p.released, m.awaited)
	}
	m.awaited = nil
	return m, nil
}

func (p *markPool) grow() (*mark, error) {
	if len(p.slabs) == 0 || len(p.slabs[len(p.slabs)-1].all) == marksPerPool {
		events, err := newEvents(p.context, marksPerPool, levelzero.HostVisible)
		if err != nil {
			return nil, err
		}
		timestamps, err := p.context.AllocHost(marksPerPool * timestampBytes)
		if err != nil {
			return nil, errors.Join(err, events.destroy())
		}
		p.slabs = append(p.slabs, &markSlab{events, timestamps})
	}
	slab := p.slabs[len(p.slabs)-1]
	m := &mark{pool: p, timestamp: slab.timestamps[len(slab.all)*timestampBytes:][:timestampBytes]}
	var err error
	m.event, err = slab.add(levelzero.HostScope)
	return m, err
}

// unget takes back a mark that no command was given.
func (p *markPool) unget(m *mark) {
	p.mu.Lock()
	defer p.mu.Unlock()
	m.holders.Store(0)
	p.idle = append(p.idle, m)
}

func (p *markPool) destroy() (err error) {
	for _, slab := range p.slabs {
		err = errors.Join(err, slab.destroy(), p.context.Free(levelzero.Address(slab.timestamps)))
	}
	return err
}

// hold and release accept nil, which stands for a point that has been passed.
func (m *mark) hold() *mark {
	if m != nil {
		m.holders.Add(1)
	}
	return m
}

func (m *mark) release() {
	if m != nil && m.holders.Add(-1) == 0 {
		m.pool.mu.Lock()
		defer m.pool.mu.Unlock()
		m.pool.released = append(m.pool.released, m)
	}
}

func (m *mark) passed() (bool, error) {
	if m == nil {
		return true, nil
	}
	return m.event.Query()
}

func (m *mark) ticks() uint64 { return binary.NativeEndian.Uint64(m.timestamp) }

// reach waits for a mark that the caller holds.
func (d *driver) reach(m *mark) error {
	if m == nil {
		return nil
	}
	return d.await(m.event.Await)
}

// events is a Level Zero event pool, and the events made in it so far.
type events struct {
	pool levelzero.EventPool
	all  []levelzero.Event
}

func newEvents(c levelzero.Context, count int, flags levelzero.PoolFlags) (*events, error) {
	pool, err := c.NewEventPool(count, flags)
	if err != nil {
		return nil, err
	}
	return &events{pool: pool}, nil
}

func (e *events) add(scope levelzero.Scope) (levelzero.Event, error) {
	event, err := e.pool.NewEvent(len(e.all), scope)
	if err == nil {
		e.all = append(e.all, event)
	}
	return event, err
}

func (e *events) destroy() (err error) {
	for _, event := range e.all {
		err = errors.Join(err, event.Destroy())
	}
	return errors.Join(err, e.pool.Destroy())
}
