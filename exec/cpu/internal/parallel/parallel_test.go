package parallel

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const long = 1e9

func withThreads(t *testing.T, count int) {
	before := runtime.GOMAXPROCS(count)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

func TestEachIndexIsVisitedOnce(t *testing.T) {
	withThreads(t, 5)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for count := range 200 {
				visits := make([]int, count)
				For(count, float64(count*count*20), func(first, end int) {
					for i := first; i < end; i++ {
						visits[i]++
					}
				})
				assert.Equal(t, slices.Repeat([]int{1}, count), visits)
			}
		})
	}
	callers.Wait()
}

func TestAsManyThreadsWorkAsAreAllowed(t *testing.T) {
	for _, threads := range []int{4, 2, 1} {
		withThreads(t, threads)
		var working, arrived atomic.Int64
		For(64, long, func(_, _ int) {
			assert.LessOrEqual(t, working.Add(1), int64(threads))
			for arrived.Add(1); arrived.Load() < int64(threads); { // this ends only if they all take part
				runtime.Gosched()
			}
			working.Add(-1)
		})
	}
}

func TestACallerDoesNotWaitForAnother(t *testing.T) {
	withThreads(t, 2)
	release, started := make(chan struct{}), make(chan struct{}, 2)
	var stuck sync.WaitGroup
	stuck.Go(func() {
		For(2, long, func(_, _ int) {
			started <- struct{}{}
			<-release
		})
	})
	<-started
	<-started
	var done atomic.Int64
	For(10, long, func(first, end int) { done.Add(int64(end - first)) })
	assert.EqualValues(t, 10, done.Load())
	close(release)
	stuck.Wait()
}

func TestAHelperTakesTurnsAmongCallers(t *testing.T) {
	withThreads(t, 2)
	const pieces = 20
	var callers, arrived, helped sync.WaitGroup
	var order []int // only the one helper writes it
	arrived.Add(2)
	helped.Add(2 * (pieces - 1))
	for caller := range 2 {
		callers.Go(func() {
			For(pieces, long, func(_, _ int) {
				if stack := debug.Stack(); !bytes.Contains(stack, []byte("(*helpers).help")) {
					arrived.Done()
					helped.Wait() // which leaves the rest to the helper
					return
				}
				arrived.Wait()
				order = append(order, caller)
				helped.Done()
			})
		})
	}
	callers.Wait()
	for i := 2; i < len(order)-2; i++ {
		assert.NotEqual(t, order[i-1], order[i], "%v", order)
	}
}

func TestIdleHelpersSleep(t *testing.T) {
	withThreads(t, 3)
	For(3, long, func(_, _ int) {})
	assert.Eventually(t, func() bool {
		stacks := make([]byte, 1<<20)
		text := string(stacks[:runtime.Stack(stacks, true)])
		return strings.Contains(text, "(*helpers).help") && !strings.Contains(text, "parallel.spin")
	}, 10*time.Second, time.Millisecond)
}

func TestCopy(t *testing.T) {
	for _, size := range []int{0, 5, 1 << 20, 1<<20 + 7} {
		src := bytes.Repeat([]byte("abcdefg"), size/7+1)[:size]
		dst := make([]byte, size+1)
		Copy(dst, src)
		assert.True(t, bytes.Equal(append(src, 0), dst), "%d bytes", size)
	}
}

func BenchmarkEmptyLoop(b *testing.B) {
	for b.Loop() {
		For(runtime.GOMAXPROCS(0), 20000, func(_, _ int) {})
	}
}
