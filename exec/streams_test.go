package exec_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
)

const medium = 2 * exec.MappedBytes

// whileWaiting calls each function on a goroutine of its own, once the one before is stuck in its first wait.
func whileWaiting(q *lazyQueue, requests ...func()) {
	stuck, proceed := make(chan struct{}), make(chan struct{})
	q.onWait = func() {
		select {
		case stuck <- struct{}{}:
			<-proceed
		case <-proceed:
		}
	}
	var all sync.WaitGroup
	for _, request := range requests {
		all.Go(request)
		<-stuck
	}
	close(proceed)
	all.Wait()
}

func TestALoneGoroutineStaysOnOneStream(t *testing.T) {
	_, d := newQueue(100 * large)
	p := planOf(t, d, nil, medium)
	for i := range byte(100) {
		run(t, p, filled(d, 0, medium))
		assertFilled(t, run(t, p, filled(d, i, small)), i+1, medium)
	}
	assert.Equal(t, 1, d.Stats().Streams)
}

func TestRunsOverlapWithinAMemoryBound(t *testing.T) {
	for size, want := range map[int][]int{medium: {0, 1, 2, 3}, 4 * large: {0, 1, 0, 1}, 8 * large: {0, 0, 0, 0}} {
		q, d := newQueue(40 * large)
		p := planOf(t, d, nil, size)
		request := func() { assertFilled(t, run(t, p, filled(d, 1, small)), 2, size) }
		whileWaiting(q, request, request, request, request)
		assert.Equal(t, want, q.launchedOn, size)
	}
}

func TestEachStreamKeepsItsAddresses(t *testing.T) {
	q, d := newQueue(100 * large)
	p := planOf(t, d, nil, small)
	request := func() { assertFilled(t, run(t, p, filled(d, 1, 1000)), 2, small) }
	for range 3 {
		whileWaiting(q, request, request, request)
	}
	assert.Equal(t, slices.Repeat([]int{0, 1, 2}, 3), q.launchedOn)
	assert.Equal(t, q.inputs[3:6], q.inputs[6:])
}

// Goroutines read, overwrite, copy and free the same buffers, on a device so small that they take each other's memory.
func TestStreamsFollowEachOther(t *testing.T) {
	const goroutines, rounds, size = 8, 100, large / 8
	q, d := newQueue(40 * size * 8)
	d.SetLimit(60 * size)
	q.onWait = runtime.Gosched
	plans := map[int]*exec.Plan{small: planOf(t, d, nil, small), size: planOf(t, d, nil, size)}
	inPlace := planOf(t, d, map[int]int{0: 0}, size)
	var counters [3]struct {
		sync.RWMutex
		buffer *exec.Buffer
		value  byte
	}
	for i := range counters {
		counters[i].buffer = filled(d, 0, size)
	}
	type result struct {
		buffer *exec.Buffer
		size   int
		value  byte
	}
	results := make(chan result, 2*goroutines)
	var all sync.WaitGroup
	for seed := range uint64(goroutines) {
		all.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range rounds {
				c, r := &counters[random.IntN(len(counters))], result{size: []int{small, size}[random.IntN(2)]}
				var err error
				c.RLock()
				if random.IntN(4) > 0 {
					r.buffer, r.value = run(t, plans[r.size], c.buffer), c.value+1
				} else {
					r.size, r.value = size, c.value
					r.buffer, err = c.buffer.CopyTo(d)
				}
				c.RUnlock()
				assert.NoError(t, err)
				results <- r
				if random.IntN(2) == 0 {
					c.Lock()
					_, err := inPlace.Run([]*exec.Buffer{c.buffer}, nil, nil)
					c.value++
					c.Unlock()
					assert.NoError(t, err)
				}
				runtime.Gosched()
				r = <-results // often another goroutine's
				next := run(t, plans[size], r.buffer)
				r.buffer.Free()
				filled(d, 99, size).Free()
				assertFilled(t, next, r.value+1, size)
				next.Free()
			}
		})
	}
	all.Wait()
	require.NoError(t, d.Synchronize())
	for i := range counters {
		assertFilled(t, counters[i].buffer, counters[i].value, size)
	}
	assert.Greater(t, d.Stats().Streams, 2)
}
