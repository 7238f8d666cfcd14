package parallel

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"
)

const (
	leastShareNs = 2500  // less work than this is not worth another thread
	pieceNs      = 25000 // how much work is claimed at once
	mostPieces   = 32    // for each share
	patience     = 200 * time.Microsecond
)

// For calls body on disjoint ranges that cover [0, count), and returns when all
// have ended. ns is roughly how long one thread would take for the whole.
func For(count int, ns float64, body func(first, end int)) {
	threads := int(min(float64(count), ns/leastShareNs))
	if threads > 1 {
		threads = min(threads, runtime.GOMAXPROCS(0))
	}
	if threads <= 1 {
		body(0, count)
		return
	}
	pieces := threads * int(min(ns/pieceNs/float64(threads)+1, mostPieces))
	l := &loop{body: body, count: count, pieces: min(pieces, count), shares: make([]share, threads)}
	l.unfinished.Add(l.pieces)
	l.left.Store(int64(l.pieces))
	pool.open(l)
	for l.runPiece(0) {
	}
	pool.close(l)
	if !spin(func() bool { return l.left.Load() == 0 }) {
		l.unfinished.Wait()
	}
}

// loop is one call of For. Each thread starts on a share of its own, the same from
// one loop to the next, so that it finds the data in its own cache.
type loop struct {
	body          func(first, end int)
	count, pieces int
	shares        []share
	left          atomic.Int64 // pieces that have not ended
	unfinished    sync.WaitGroup
}

type share struct {
	claimed atomic.Int64
	_       cpu.CacheLinePad
}

// runPiece reports whether there was a piece left to run.
func (l *loop) runPiece(thread int) bool {
	for i := range l.shares {
		s := (thread + i) % len(l.shares)
		first, end := s*l.pieces/len(l.shares), (s+1)*l.pieces/len(l.shares)
		if claimed := &l.shares[s].claimed; first+int(claimed.Load()) < end {
			if piece := first + int(claimed.Add(1)) - 1; piece < end {
				l.body(l.boundary(piece), l.boundary(piece+1))
				l.unfinished.Done()
				l.left.Add(-1)
				return true
			}
		}
	}
	return false
}

func (l *loop) boundary(piece int) int { return int(int64(piece) * int64(l.count) / int64(l.pieces)) }

// spin waits a moment for done, and lets other goroutines run meanwhile.
func spin(done func() bool) bool {
	const checksPerYield = 2000
	for start := time.Now(); time.Since(start) < patience; runtime.Gosched() {
		for range checksPerYield {
			if done() {
				return true
			}
		}
	}
	return false
}

var pool helpers

type helpers struct {
	mu    sync.Mutex
	loops atomic.Pointer[[]*loop] // those that may have unclaimed pieces; replaced, never changed
	bells []chan struct{}         // one for each helper
}

func (h *helpers) current() []*loop {
	if loops := h.loops.Load(); loops != nil {
		return *loops
	}
	return nil
}

func (h *helpers) open(l *loop) {
	h.mu.Lock()
	defer h.mu.Unlock()
	loops := append(slices.Clip(h.current()), l)
	h.loops.Store(&loops)
	for i := range len(l.shares) - 1 {
		if i == len(h.bells) {
			h.bells = append(h.bells, make(chan struct{}, 1))
			go h.help(i+1, h.bells[i])
		}
		select {
		case h.bells[i] <- struct{}{}:
		default:
		}
	}
}

func (h *helpers) close(l *loop) {
	h.mu.Lock()
	defer h.mu.Unlock()
	loops := slices.DeleteFunc(slices.Clone(h.current()), func(other *loop) bool { return other == l })
	h.loops.Store(&loops)
}

func (h *helpers) help(thread int, bell <-chan struct{}) {
	for range bell {
		for {
			seen, worked := h.loops.Load(), false
			for _, l := range *seen {
				worked = thread < len(l.shares) && l.runPiece(thread) || worked
			}
			if !worked && !h.awaitLoop(thread, seen) {
				break
			}
		}
	}
}

// awaitLoop reports whether a loop that wants this thread opened soon.
func (h *helpers) awaitLoop(thread int, seen *[]*loop) bool {
	return spin(func() bool {
		now := h.loops.Load()
		if now == seen {
			return false
		}
		seen = now
		return slices.ContainsFunc(*now, func(l *loop) bool { return thread < len(l.shares) })
	})
}
