package tensor

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/petermattis/goid"
)

// witness is what a trace learns of the calls that do not take its Tx. It hears those of
// other goroutines too, which can cost a trace or some memory but never a result.
type witness struct {
	tracer       int64                      // the goroutine
	asked        map[weak.Pointer[Var]]bool // whether they are frozen; in the end, how each was left
	freezings    uint64                     // the count at the end
	meddled      []*Var                     // frozen or thawed by another goroutine
	oldestSource uint64                     // the least ID of a node that a gradient was taken for
	write        *site                      // where the tracer ran a step that wrote Vars
}

var witnesses = struct {
	count atomic.Int32
	mu    sync.Mutex
	open  map[*witness]bool
}{open: map[*witness]bool{}}

// witnessed calls f, and returns what was heard meanwhile.
func witnessed(f func()) *witness {
	w := &witness{tracer: goid.Get(), asked: map[weak.Pointer[Var]]bool{}, oldestSource: math.MaxUint64}
	witnesses.mu.Lock()
	witnesses.open[w] = true
	witnesses.count.Add(1)
	witnesses.mu.Unlock()
	defer w.close()
	f()
	return w
}

func (w *witness) close() {
	witnesses.mu.Lock()
	defer witnesses.mu.Unlock()
	delete(witnesses.open, w)
	witnesses.count.Add(-1)
	w.freezings = freezings.Load()
	for asked := range w.asked {
		v := asked.Value()
		w.asked[asked] = v != nil && v.frozen.Load()
	}
}

// overtaken reports whether the trace may have had an answer from Frozen that is no longer true.
func (w *witness) overtaken(arguments []*Var) bool {
	return slices.ContainsFunc(w.meddled, func(v *Var) bool {
		_, asked := w.asked[weak.Make(v)]
		return asked || slices.Contains(arguments, v)
	})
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

func tellOfWrite() {
	tell(func(w *witness) {
		if w.write == nil && w.tracer == goid.Get() {
			w.write = here()
		}
	})
}

// setFrozen holds the lock throughout, so that no trace sees the change without hearing of it.
func setFrozen(v *Var, frozen bool) {
	witnesses.mu.Lock()
	defer witnesses.mu.Unlock()
	if v.frozen.Swap(frozen) == frozen {
		return
	}
	freezings.Add(1)
	for w := range witnesses.open {
		if w.tracer != goid.Get() {
			w.meddled = append(w.meddled, v)
		}
	}
}
