package tensor

import (
	"context"
	"errors"
	"slices"
)

// Wait is Eval, but returns only when the device has finished the tensors, so
// that reading them is just a copy.
//
// If ctx ends first, Wait returns at once, with an error that wraps ctx.Err().
// Work that has begun goes on, and the tensors can still be read or waited for.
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
	if ctx.Done() == nil {
		return finish(nil, ts)
	}
	where, finished := here(), make(chan error, 1)
	go func() { finished <- finish(where, ts) }()
	select {
	case err := <-finished:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func finish(where *site, ts []*Tensor) error {
	values, err := computeFor(where, "Wait", ts)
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
