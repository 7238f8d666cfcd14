package tensor

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/bucket"
	"github.com/weft/weft/internal/lru"
)

const (
	// exactSignatures is how many of a family get a plan of their own: enough for a full batch and a last one.
	exactSignatures = 2
	finestRungs     = 16
	maxFamilies     = 64
	maxWideTraces   = 128
	// maxNodesAhead bounds the programs that are compiled before they are needed.
	maxNodesAhead = 50_000
)

// widensOnHost is for tests. The CPU compiles nothing, so it has no need to.
var widensOnHost bool

// family is a compiled function's signatures that differ only in the lengths of tensors. Once
// those have varied, a call runs the plan for slightly longer ones; see package bucket.
type family struct {
	mu     sync.Mutex
	exact  [][]int // each is the lengths of all the tensors' axes
	varies []bool
	ladder bucket.Ladder
	traces *lru.Cache[*bucket.Trace] // by lengths; one with no program failed
	// ahead is the length up to which plans have been asked for.
	ahead int
	// freezings is the count at which the traces were last known to be good.
	freezings uint64
}

// widening finds a wider plan for one call.
type widening struct {
	*family
	lengths []int
	// traceAt returns the function's program for other lengths, or no program if it fails.
	traceAt func(lengths []int) bucket.Trace
	closed  func() bool
}

// traceNew traces a signature that has not been seen.
func (f *Func[In, Out]) traceNew(in In, c *call) (*trace[Out], error) {
	key, w := slices.Clone(c.signature[:c.settings]), &widening{closed: f.closed.Load}
	for _, t := range c.tensors {
		key, w.lengths = append(key, byte(t.DType()), byte(t.Rank()), t.device.number()), append(w.lengths, t.shape()...)
	}
	for _, v := range c.vars {
		key = fmt.Append(key, v.shape)
	}
	w.family = f.families.Slot(key)
	w.traceAt = func(lengths []int) (wide bucket.Trace) {
		defer func() { _ = recover() }() // nobody asked for these lengths
		_, _ = f.trace(in, &call{contents: c.contents, lengths: lengths, outline: &wide}, nil)
		return wide
	}
	c.widening = w
	return f.trace(in, c, nil)
}

// widen returns a trace that does what wanted does, with a plan that other lengths share.
func (w *widening) widen(device *Device, wanted func() bucket.Trace) (wide bucket.Trace, ok bool) {
	if w == nil || !device.exec.Compiles() && !widensOnHost || observing() || dumpFolder != "" {
		return wide, false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if slices.ContainsFunc(w.exact, func(known []int) bool { return slices.Equal(known, w.lengths) }) {
		return wide, false
	}
	if len(w.exact) < exactSignatures {
		w.exact = append(w.exact, w.lengths)
		return wide, false
	}
	actual := wanted()
	w.learn(actual.Program)
	wide, ok = w.climb(actual)
	if now := freezings.Load(); !ok && now != w.freezings {
		// The traces may be from before a Var was frozen or thawed.
		w.traces.Clear()
		w.ahead, w.freezings = 0, now
		wide, ok = w.climb(actual)
	}
	if ok {
		w.compileAhead(device, len(actual.Nodes))
	}
	return wide, ok
}

// climb widens a trace to the next lengths on the ladder.
func (w *widening) climb(actual bucket.Trace) (bucket.Trace, bool) {
	// A function may have a longest length, which a coarse step would pass.
	ladder := w.ladder
	for w.at(w.changed(w.lengths, ladder.Above)).Program == nil {
		if ladder.Grain > 1 {
			ladder.Grain /= 2
		} else if ladder.Rungs *= 2; ladder.Rungs > finestRungs {
			return bucket.Trace{}, false
		}
	}
	return w.widenTo(actual, w.changed(w.lengths, ladder.Above))
}

// learn notes which axes vary, and chooses the ladder when there is a new one.
func (w *widening) learn(p *graph.Program) {
	if w.traces == nil {
		w.varies, w.traces, w.freezings = make([]bool, len(w.lengths)), lru.New[*bucket.Trace](maxWideTraces), freezings.Load()
	}
	before := slices.Clone(w.varies)
	for i, length := range w.lengths {
		w.varies[i] = w.varies[i] || slices.ContainsFunc(w.exact, func(known []int) bool { return known[i] != length })
	}
	if slices.Equal(before, w.varies) {
		return
	}
	// One length gains at most a quarter, and several an eighth each.
	if lengths := w.varying(); len(lengths) == 1 {
		w.ladder = bucket.Ladder{Grain: w.grain(p, lengths[0]), Rungs: 4}
	} else {
		w.ladder = bucket.Ladder{Grain: 1, Rungs: 8}
	}
}

// grain is for a call in which one length varies. p is its program.
func (w *widening) grain(p *graph.Program, length int) int {
	programAt := func(length int) *graph.Program {
		return w.at(w.changed(w.lengths, func(int) int { return length })).Program
	}
	if length == 0 { // which shows nothing of the work
		length, p = 1, cmp.Or(programAt(1), p)
	}
	return bucket.Grain(p, programAt(2*length), length)
}

// varying returns the call's distinct lengths along the axes that vary.
func (w *widening) varying() []int {
	distinct := map[int]bool{}
	for i, length := range w.lengths {
		if w.varies[i] {
			distinct[length] = true
		}
	}
	return slices.Collect(maps.Keys(distinct))
}

func (w *widening) changed(lengths []int, change func(int) int) []int {
	lengths = slices.Clone(lengths)
	for i, length := range lengths {
		if w.varies[i] {
			lengths[i] = change(length)
		}
	}
	return lengths
}

func (w *widening) at(lengths []int) bucket.Trace {
	slot := w.traces.Slot(fmt.Append(nil, lengths))
	if *slot == nil {
		*slot = new(w.traceAt(lengths))
	}
	return **slot
}

func (w *widening) widenTo(actual bucket.Trace, lengths []int) (bucket.Trace, bool) {
	wide, near := w.at(lengths), w.at(w.changed(lengths, w.neighbour))
	if wide.Program == nil || near.Program == nil {
		return bucket.Trace{}, false
	}
	return bucket.Widen(actual, wide, near)
}

// neighbour returns the length to learn what varies from: if it can be, the rung below, which is traced anyway.
func (w *widening) neighbour(rung int) int {
	near := rung / 2
	for next := w.ladder.Above(2); next < rung; next = w.ladder.Above(next + 1) {
		near = next
	}
	switch {
	case rung <= 1:
		return rung
	case near <= 1:
		return rung + 1
	}
	return near
}

// compileAhead starts on the plans for all lengths up to the next power of two, if just one length varies.
func (w *widening) compileAhead(device *Device, nodes int) {
	lengths := w.varying()
	if len(lengths) > 1 || lengths[0] <= w.ahead {
		return
	}
	var rungs []int
	for w.ahead < lengths[0] || w.ahead&(w.ahead-1) != 0 {
		w.ahead = w.ladder.Above(w.ahead + 1)
		rungs = append(rungs, w.ahead)
	}
	work := make(chan bucket.Trace, len(rungs))
	for _, rung := range slices.Backward(rungs[max(0, len(rungs)-maxNodesAhead/max(1, nodes)):]) {
		at := w.changed(w.lengths, func(int) int { return rung })
		if own := w.at(at); own.Program != nil {
			if wide, ok := w.widenTo(own, at); ok {
				work <- wide
			}
		}
	}
	close(work)
	closed := w.closed
	for range max(1, runtime.GOMAXPROCS(0)/2) {
		go func() {
			for wide := range work {
				if !closed() {
					_, _ = device.exec.Plan(wide.Key(), func() *graph.Program { return wide.Program }) // a call that needs it gets any error
				}
			}
		}()
	}
}
