package tensor

import (
	"math"
	"sync"
	"sync/atomic"
	"weak"
)

// witness is what a trace learns of the calls that take no Tx. It hears those of
// other goroutines too, which can cost a trace or some memory but never a result.
type witness struct {
	asked        map[weak.Pointer[Var]]bool // whether they are frozen
	oldestSource uint64                     // the least ID of a node that a gradient was taken for
}

var witnesses = struct {
	count atomic.Int32
	mu    sync.Mutex
	open  map[*witness]bool
}{open: map[*witness]bool{}}

// witnessed calls f, and returns what was heard meanwhile.
func witnessed(f func()) *witness {
	w := &witness{map[weak.Pointer[Var]]bool{}, math.MaxUint64}
	witnesses.mu.Lock()
	witnesses.open[w] = true
	witnesses.count.Add(1)
	witnesses.mu.Unlock()
	defer func() {
		witnesses.mu.Lock()
		defer witnesses.mu.Unlock()
		delete(witnesses.open, w)
		witnesses.count.Add(-1)
	}()
	f()
	return w
}

// tell calls note for each trace that is under way.
func tell(note func(*witness)) {
	if witnesses.count.Load() == 0 {
		return
	}
	witnesses.mu.Lock()
	defer witnesses.mu.Unlock()
	for w := range witnesses.open {
		note(w)
	}
}
