package tensor

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/petermattis/goid"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
)

// check is a range that a tensor of indices must lie in.
type check struct {
	op        string
	low, high int
	where     *site
}

// checked returns indices, which are int64, and fails each run that finds one outside [low, high).
func checked(op string, indices *graph.Node, low, high int) *graph.Node {
	return graph.Make(graph.Spec{Op: graph.Check, Attr: []int{low, high}, Aux: &check{op, low, high, here()}}, indices)
}

// fault is the verdict of a run's checks, which the device may not have reached yet.
type fault struct {
	checks   []*check
	status   *exec.Buffer
	once     sync.Once
	err      error
	reported atomic.Bool
	// runner is the only goroutine whose later steps may return err. It is 0 if the step had no results to carry it.
	runner int64
}

// keepToSelf sees that no other goroutine's step returns f's error.
func (f *fault) keepToSelf() {
	f.runner = goid.Get()
}

func (f *fault) wait() error {
	f.once.Do(func() {
		var raw [8]byte
		if f.err = f.status.Read(raw[:]); f.err == nil && raw != [8]byte{} {
			i, index := graph.ParseStatus(graph.Load(Uint64, raw[:], 0))
			if i < 0 || i >= len(f.checks) {
				f.err = fmt.Errorf("the device gave %#x as the status of its index checks, which cannot be; run weft check", raw)
				return
			}
			c := f.checks[i]
			f.err = &opError{op: c.op, where: c.where, cause: fmt.Errorf("%w: %s is not in [%d, %d)", ErrIndex, index, c.low, c.high)}
		}
	})
	return f.err
}

// faults is a list, oldest first, that is shared and so never modified.
type faults []*fault

const (
	// maxPendingFaults is above the number of runs that can be in flight on a stream.
	maxPendingFaults = 256
	// maxKeptFailures is how many unread errors a Var keeps for goroutines that may never be back.
	maxKeptFailures = 64
)

// wait returns the first error, which then counts as reported.
func (fs faults) wait() error {
	for _, f := range fs {
		if err := f.wait(); err != nil {
			f.reported.Store(true)
			return err
		}
	}
	return nil
}

// with adds the faults of other, less those that are known to have passed.
func (fs faults) with(other faults) faults {
	other = other.pending(func(f *fault) bool { return f.wait() == nil })
	if len(other) > 0 && other[0].status.Ready() && other[0].wait() != nil {
		other = other[:1] // one error is enough
	}
	return fs.union(other)
}

func (fs faults) union(other faults) faults {
	if len(fs) == 0 {
		return other
	}
	for _, f := range other {
		if !slices.Contains(fs, f) {
			fs = append(slices.Clip(fs), f)
		}
	}
	return fs
}

// pending drops the leading faults whose verdict is in and that are over.
func (fs faults) pending(over func(*fault) bool) faults {
	for len(fs) > 0 && (len(fs) > maxPendingFaults || fs[0].status.Ready()) && over(fs[0]) {
		fs = fs[1:]
	}
	return fs
}

// unreported returns an error that is known, that nobody has seen and that is
// the caller's to see, and the faults that may yet have to be reported.
func (fs faults) unreported() (rest faults, err error) {
	var others faults
	rest = fs.pending(func(f *fault) bool {
		if err != nil || f.wait() == nil || f.reported.Load() {
			return err == nil
		}
		if f.runner != 0 && f.runner != goid.Get() {
			others = append(others, f)
		} else if !f.reported.Swap(true) {
			err = fmt.Errorf("an earlier step failed, so its writes were skipped, and this one was not run: %w", f.err)
		}
		return true
	})
	if len(others) > 0 {
		rest = append(others[max(0, len(others)-maxKeptFailures):], rest...)
	}
	return rest, err
}
