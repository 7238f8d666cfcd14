package tensor

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/weft/weft/graph"
)

// Wait is Eval, but returns only when the device has finished the tensors, so
// that reading them is just a copy.
//
// If ctx ends first, Wait returns at once, with an error that wraps ctx.Err().
// Work that has begun goes on, and the tensors can still be read or waited for.
// While 64 computations are going on so, a Wait that needs another first waits for one to end.
func Wait(ctx context.Context, ts ...*Tensor) error {
	if ctx == nil {
		return newError("Wait", errors.New("the context is nil"))
	}
	for _, t := range ts {
		if err := t.Err(); err != nil {
			return err
		}
	}
	err := ctx.Err()
	if err == nil && slices.ContainsFunc(ts, (*Tensor).unfinished) {
		err = finishWithin(ctx, slices.Clone(ts))
	}
	if err != nil {
		return newError("Wait", err, ts...)
	}
	// Only now does an index error count as read.
	return Eval(ts...)
}

func (t *Tensor) unfinished() bool {
	v := t.value()
	return v == nil || !v.buffer.Ready() || slices.ContainsFunc(v.faults, func(f *fault) bool { return !f.status.Ready() })
}

// finishWithin leaves the work to another goroutine, since neither a compiler nor a driver can be interrupted.
func finishWithin(ctx context.Context, ts []*Tensor) error {
	work, err := errands.begin(ctx, ts)
	if err != nil {
		return err
	}
	if ctx.Done() == nil {
		return finish(nil, ts, work)
	}
	where, finished := here(), make(chan error, 1)
	go func() { finished <- finish(where, ts, work) }()
	select {
	case err := <-finished:
		return err
	case <-ctx.Done():
		errands.abandon(work)
		return ctx.Err()
	}
}

func finish(where *site, ts []*Tensor, work *errand) error {
	values, err := func() ([]*value, error) {
		defer errands.end(work)
		return computeFor(where, "Wait", ts)
	}()
	for _, v := range values {
		if err == nil {
			err = v.buffer.Wait()
		}
		for _, f := range v.faults {
			_ = f.wait() // the caller asks again
		}
	}
	return err
}

// maxAbandoned is how many computations may outlast their Waits before further ones are held back.
const maxAbandoned = 64

// errand is the computing of one Wait's lazy tensors. It is nil if there were none.
type errand struct {
	nodes            []*graph.Node
	abandoned, ended bool
}

// errandList keeps work from piling up behind callers who give up and come back.
type errandList struct {
	mu        sync.Mutex
	computing map[*graph.Node]bool
	abandoned int
	anyEnded  chan struct{} // nil until somebody waits for that
}

var errands = errandList{computing: map[*graph.Node]bool{}}

// begin waits until no other errand is computing any of ts, and there is room for one more.
func (l *errandList) begin(ctx context.Context, ts []*Tensor) (*errand, error) {
	for slices.ContainsFunc(ts, func(t *Tensor) bool { return t.value() == nil }) {
		e, anyEnded := l.tryBegin(ts)
		if e != nil {
			return e, nil
		}
		select {
		case <-anyEnded:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, nil
}

func (l *errandList) tryBegin(ts []*Tensor) (*errand, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.abandoned >= maxAbandoned || slices.ContainsFunc(ts, func(t *Tensor) bool { return l.computing[t.node] }) {
		if l.anyEnded == nil {
			l.anyEnded = make(chan struct{})
		}
		return nil, l.anyEnded
	}
	e := new(errand)
	for _, t := range ts {
		if t.value() == nil {
			e.nodes, l.computing[t.node] = append(e.nodes, t.node), true
		}
	}
	return e, nil
}

func (l *errandList) abandon(e *errand) {
	if e == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !e.ended {
		e.abandoned = true
		l.abandoned++
	}
}

func (l *errandList) end(e *errand) {
	if e == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range e.nodes {
		delete(l.computing, n)
	}
	if e.ended = true; e.abandoned {
		l.abandoned--
	}
	if l.anyEnded != nil {
		close(l.anyEnded)
		l.anyEnded = nil
	}
}
