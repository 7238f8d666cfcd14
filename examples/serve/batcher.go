package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// batcher turns concurrent requests into batches, since a device does many rows about as fast as one.
type batcher struct {
	classify func(context.Context, [][]float32) ([][]float32, error)
	size     int           // of the largest batch
	delay    time.Duration // that a request may wait for company
	timeout  time.Duration // for a batch

	requests      chan request // unbuffered, so a request that times out leaves nothing behind
	gathering     sync.Mutex   // one worker fills its batch before the next begins
	rows, batches atomic.Int64
}

type request struct {
	row   []float32
	reply chan<- reply
}

type reply struct {
	row []float32
	err error
}

// do returns the result for one row, unless ctx ends first.
func (b *batcher) do(ctx context.Context, row []float32) ([]float32, error) {
	replies := make(chan reply, 1)
	select {
	case b.requests <- request{row, replies}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	select {
	case r := <-replies:
		return r.row, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// work answers batches until ctx ends. The batches of several workers overlap on a GPU.
func (b *batcher) work(ctx context.Context) {
	for batch := b.gather(ctx); batch != nil; batch = b.gather(ctx) {
		b.answer(ctx, batch)
	}
}

func (b *batcher) gather(ctx context.Context) (batch []request) {
	b.gathering.Lock()
	defer b.gathering.Unlock()
	var due <-chan time.Time
	for len(batch) < b.size {
		select {
		case r := <-b.requests:
			if batch = append(batch, r); due == nil {
				due = time.After(b.delay)
			}
		case <-due:
			return batch
		case <-ctx.Done():
			return nil
		}
	}
	return batch
}

func (b *batcher) answer(ctx context.Context, batch []request) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	rows := make([][]float32, len(batch))
	for i, r := range batch {
		rows[i] = r.row
	}
	results, err := b.classify(ctx, rows)
	b.rows.Add(int64(len(batch)))
	b.batches.Add(1)
	for i, r := range batch {
		if err != nil {
			r.reply <- reply{err: err}
		} else {
			r.reply <- reply{row: results[i]}
		}
	}
}
