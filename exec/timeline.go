package exec

import (
	"slices"
	"sync"
	"sync/atomic"
)

// The host runs ahead of a Stream by at most fenceEvery·maxFences submissions.
const (
	fenceEvery = 16
	maxFences  = 4
)

// maxWaiters is how many goroutines may wait in the driver for one Stream. Each holds a thread, and Go ends a program that has 10,000.
const maxWaiters = 16

// ticket names a submission: MaxStreams times its position on its stream, from 1, plus the stream's number.
type ticket uint64

func (t ticket) stream() int { return int(t % MaxStreams) }

type atomicTicket struct{ value atomic.Uint64 }

func (a *atomicTicket) Load() ticket   { return ticket(a.value.Load()) }
func (a *atomicTicket) Store(t ticket) { a.value.Store(uint64(t)) }

func (a *atomicTicket) raise(to ticket) {
	for now := a.value.Load(); now < uint64(to) && !a.value.CompareAndSwap(now, uint64(to)); {
		now = a.value.Load()
	}
}

// timeline gives a Stream's submissions their tickets, and knows which are done.
type timeline struct {
	streams *streams
	stream  Stream
	number  int
	// users counts the goroutines that are giving it work or waiting for it.
	users                    atomic.Int32
	issued, paced, completed atomicTicket
	awaited                  [MaxStreams]atomicTicket // of each other stream, what its later work follows

	waiters turns

	mu     sync.Mutex // held while submitting
	fences []*fence   // in order

	busyMu sync.Mutex
	busy   []*block // mapped blocks that were released while it might still use them
	// idle has the latest mapped block of each class to come back. Every small request
	// needs two, and the streams would otherwise queue for the pool's lock.
	idle [MappedBytes / Alignment]atomic.Pointer[block]
}

type fence struct {
	Fence
	ticket  ticket
	waiting sync.Mutex // so that one thread waits in the driver, however many goroutines do
}

func (t *timeline) atHand(class int) *atomic.Pointer[block] { return &t.idle[class/Alignment-1] }

func (t *timeline) enter() *timeline {
	t.users.Add(1)
	return t
}

// leave undoes enter. t is nil on a device that has no streams.
func (t *timeline) leave() {
	if t != nil {
		t.users.Add(-1)
	}
}

// submit gives the stream work, which follows whatever other streams do to the blocks that it reads and writes.
func (t *timeline) submit(reads, writes []*block, work func() error) (ticket, error) {
	if err := t.admit(reads, writes); err != nil {
		return 0, err
	}
	return t.issue(reads, writes, work)
}

// admit does all that could fail a submission besides its work, so that an error never follows work that was done.
func (t *timeline) admit(reads, writes []*block) error {
	err := t.pace()
	open := t.streams.open()
	if len(open) == 1 {
		return err
	}
	for i := 0; i < len(reads) && err == nil; i++ {
		err = t.await(reads[i].written.Load())
	}
	for _, b := range writes {
		for i := 0; i < len(open) && err == nil; i++ {
			err = t.await(b.used[i].Load())
		}
	}
	return err
}

// issue notes the work in the blocks even if it fails, since a part of it may be under way.
func (t *timeline) issue(reads, writes []*block, work func() error) (ticket, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := work()
	next := t.issued.Load() + MaxStreams
	t.issued.Store(next)
	for _, b := range reads {
		b.used[t.number].Store(next)
	}
	for _, b := range writes {
		b.used[t.number].Store(next)
		b.written.Store(next)
	}
	return next, err
}

func (t *timeline) upload(dst *block, src []byte) error {
	return t.fill(dst, func() error { return t.stream.Upload(dst.Memory, src) })
}

// fill does not hold mu during the upload, which can take long.
func (t *timeline) fill(dst *block, upload func() error) error {
	writes := []*block{dst}
	if err := t.admit(nil, writes); err != nil {
		return err
	}
	copied := upload()
	_, err := t.issue(nil, writes, func() error { return copied })
	return err
}

// pace holds the host back if it is far ahead. One that waits for each result needs no fences for that.
func (t *timeline) pace() error {
	const gap, lead = fenceEvery * MaxStreams, fenceEvery * maxFences * MaxStreams
	latest := t.issued.Load()
	if latest < t.paced.Load()+gap || t.done(latest) {
		return nil
	}
	_, err := t.fenceAfter(latest)
	if err == nil && latest > lead {
		err = t.wait(latest - lead)
	}
	t.paced.raise(latest)
	return err
}

// await makes t's later work follow a submission to any stream.
func (t *timeline) await(earlier ticket) error {
	other := t.streams.of(earlier)
	if other == t || t.awaited[other.number].Load() >= earlier || other.done(earlier) {
		return nil
	}
	f, err := other.fenceAfter(earlier)
	if err == nil {
		err = t.streams.parallel.Await(t.number, f.Fence)
	}
	if err == nil {
		t.awaited[other.number].raise(f.ticket)
	}
	return err
}

// fenceAfter returns the first fence that covers a submission.
func (t *timeline) fenceAfter(covered ticket) (*fence, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fences = slices.DeleteFunc(t.fences, func(f *fence) bool { return t.done(f.ticket) })
	for _, f := range t.fences {
		if f.ticket >= covered {
			return f, nil
		}
	}
	made, err := t.stream.Fence()
	if err != nil {
		return nil, err
	}
	f := &fence{Fence: made, ticket: t.issued.Load()}
	t.fences = append(t.fences, f)
	return f, nil
}

func (t *timeline) done(submission ticket) bool {
	return submission < MaxStreams || t.completed.Load() >= submission
}

func (t *timeline) wait(submission ticket) error {
	if t.done(submission) {
		return nil
	}
	defer t.enter().leave()
	f, err := t.fenceAfter(submission)
	if err != nil {
		return err
	}
	f.waiting.Lock()
	defer f.waiting.Unlock()
	defer t.waiters.take().end()
	if t.done(submission) {
		return nil
	}
	if err = f.Wait(); err == nil {
		t.advance(f.ticket)
	}
	return err
}

// advance records that everything up to a submission is done.
func (t *timeline) advance(submission ticket) {
	t.completed.raise(submission)
	var few [8]*block
	idle := few[:0]
	t.busyMu.Lock()
	t.busy = slices.DeleteFunc(t.busy, func(b *block) bool {
		done := t.done(b.used[t.number].Load())
		if done {
			idle = append(idle, b)
		}
		return done
	})
	t.busyMu.Unlock()
	for _, b := range idle {
		b.recycle()
	}
}

// keepUntilDone reports whether t is still using a mapped block, and so will recycle it later.
func (t *timeline) keepUntilDone(b *block) bool {
	t.busyMu.Lock()
	defer t.busyMu.Unlock()
	if t.done(b.used[t.number].Load()) {
		return false
	}
	t.busy = append(t.busy, b)
	return true
}
