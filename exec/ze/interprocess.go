package ze

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/ze/internal/levelzero"
)

// sharedEvent implements card.Event with one Level Zero event that other processes can open. So, unlike
// an event, it is recorded again only after waiting on the host for this process's earlier uses of it.
type sharedEvent struct {
	driver  *driver
	pool    levelzero.EventPool
	event   levelzero.Event
	release func() error // the pool

	mu   sync.Mutex
	uses []*mark // each is after a command that signals it or waits for it
}

func (d *driver) newSharedEvent() (card.Event, error) {
	pool, err := d.NewEventPool(1, levelzero.HostVisible|levelzero.Interprocess)
	if err != nil {
		return nil, err
	}
	e, err := d.sharedEventIn(pool, pool.Destroy)
	if err != nil {
		return nil, err
	}
	if err := levelzero.Event(e.Handle()).Signal(); err != nil {
		return nil, errors.Join(err, e.Destroy())
	}
	return e, nil
}

func (d *driver) ImportEvent(exported []byte) (card.Event, error) {
	if len(exported) != len(levelzero.ExportedPool{}) {
		return nil, fmt.Errorf("an exported Level Zero event has %d bytes, not %d", len(levelzero.ExportedPool{}), len(exported))
	}
	pool, err := d.ImportEventPool(levelzero.ExportedPool(exported))
	if err != nil {
		return nil, err
	}
	return d.sharedEventIn(pool, pool.Close)
}

func (d *driver) sharedEventIn(pool levelzero.EventPool, release func() error) (card.Event, error) {
	event, err := pool.NewEvent(0, levelzero.HostScope)
	if err != nil {
		return nil, errors.Join(err, release())
	}
	return &sharedEvent{driver: d, pool: pool, event: event, release: release}, nil
}

// finishUses waits for the uses so far. The caller holds mu.
func (e *sharedEvent) finishUses() error {
	for ; len(e.uses) > 0; e.uses = e.uses[1:] {
		if err := e.driver.reach(e.uses[0]); err != nil {
			return err
		}
		e.uses[0].release()
	}
	return nil
}

func (e *sharedEvent) record(s *stream) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.finishUses(); err != nil {
		return err
	}
	if err := e.event.Reset(); err != nil {
		return err
	}
	if err := s.list.Barrier(e.event); err != nil {
		return errors.Join(err, e.event.Signal())
	}
	m, err := s.mark()
	if err != nil {
		return errors.Join(err, e.Synchronize()) // since nothing will tell when this use has ended
	}
	e.uses = append(e.uses, m)
	return nil
}

func (e *sharedEvent) holdBack(s *stream) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	// Only the latest few uses are still to come.
	for len(e.uses) > 0 {
		if done, err := e.uses[0].passed(); err != nil {
			return err
		} else if !done {
			break
		}
		e.uses[0].release()
		e.uses = e.uses[1:]
	}
	m, err := s.mark(e.event)
	if err == nil {
		e.uses = append(e.uses, m)
	}
	return err
}

func (e *sharedEvent) Handle() uintptr                         { return uintptr(e.event) }
func (e *sharedEvent) Query() (bool, error)                    { return e.event.Query() }
func (e *sharedEvent) Synchronize() error                      { return e.driver.await(e.event.Await) }
func (e *sharedEvent) Since(card.Event) (time.Duration, error) { return 0, errUntimed }

func (e *sharedEvent) Export() ([]byte, error) {
	exported, err := e.pool.Export()
	return exported[:], err
}

func (e *sharedEvent) Destroy() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	idle, err := twice(e.finishUses)
	if !idle {
		return err
	}
	return errors.Join(err, e.event.Destroy(), e.release())
}
