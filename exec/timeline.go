package exec

import (
	"slices"
	"sync"
	"sync/atomic"
)

// The host runs ahead of a Queue by at most fenceEvery·maxFences submissions.
const (
	fenceEvery = 16
	maxFences  = 4
)

// timeline numbers a Queue's submissions with tickets, and knows which are done.
type timeline struct {
	queue     Queue
	mapped    *pool
	completed atomic.Uint64

	mu     sync.Mutex // held while submitting
	issued uint64
	fences []fence // in order

	busyMu sync.Mutex
	busy   []*block // mapped blocks that were released while the device might still use them
}

type fence struct {
	Fence
	ticket uint64
}

// submit gives work to the queue and returns its ticket.
func (t *timeline) submit(work func() error) (uint64, error) {
	t.mu.Lock()
	err := work()
	t.issued++
	ticket := t.issued
	// A host that waits for each result needs no fences to hold it back.
	paced := ticket%fenceEvery == 0 && !t.done(ticket-1)
	if err == nil && paced {
		_, err = t.fenceAfter(ticket)
	}
	t.mu.Unlock()
	if err == nil && paced && ticket > fenceEvery*maxFences {
		err = t.wait(ticket - fenceEvery*maxFences)
	}
	return ticket, err
}

// fenceAfter returns the first fence that covers ticket. The caller holds mu.
func (t *timeline) fenceAfter(ticket uint64) (fence, error) {
	t.fences = slices.DeleteFunc(t.fences, func(f fence) bool { return t.done(f.ticket) })
	for _, f := range t.fences {
		if f.ticket >= ticket {
			return f, nil
		}
	}
	f, err := t.queue.Fence()
	if err != nil {
		return fence{}, err
	}
	t.fences = append(t.fences, fence{f, t.issued})
	return fence{f, t.issued}, nil
}

func (t *timeline) done(ticket uint64) bool { return t.completed.Load() >= ticket }

func (t *timeline) wait(ticket uint64) error {
	if t.done(ticket) {
		return nil
	}
	t.mu.Lock()
	f, err := t.fenceAfter(ticket)
	t.mu.Unlock()
	if err == nil {
		err = f.Wait()
	}
	if err == nil {
		t.advance(f.ticket)
	}
	return err
}

func (t *timeline) waitAll() error {
	ticket, err := t.submit(func() error { return nil })
	if err != nil {
		return err
	}
	return t.wait(ticket)
}

// advance records that everything up to ticket is done.
func (t *timeline) advance(ticket uint64) {
	raise(&t.completed, ticket)
	t.busyMu.Lock()
	defer t.busyMu.Unlock()
	t.busy = slices.DeleteFunc(t.busy, t.putIfIdle)
}

func (t *timeline) recycle(b *block) {
	t.busyMu.Lock()
	defer t.busyMu.Unlock()
	if !t.putIfIdle(b) {
		t.busy = append(t.busy, b)
	}
}

func (t *timeline) putIfIdle(b *block) bool {
	idle := t.done(b.lastUse.Load())
	if idle {
		t.mapped.put(b)
	}
	return idle
}

func raise(v *atomic.Uint64, to uint64) {
	for now := v.Load(); now < to && !v.CompareAndSwap(now, to); {
		now = v.Load()
	}
}
