package exec

import (
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/lru"
)

const maxCachedPlans = 512

type planCache = lru.Cache[planSlot]

type planSlot struct {
	mu   sync.Mutex
	plan *Plan
}

func newPlanCache() *planCache { return lru.New[planSlot](maxCachedPlans) }

// Plan is a program that is ready to run on a device. What it holds there is
// released when it becomes unreachable.
type Plan struct {
	device      *Device
	executable  Executable
	outputs     []output
	overwritten []bool // by input
	bytes       int    // what a run needs besides its inputs
	alone       bool   // whether its runs may not overlap
}

type output struct {
	bytes      int
	overwrites int  // an input, or -1
	watchable  bool // see arrival
	// unread, which only a Queue's small output has, counts the runs since the host read one.
	unread *atomic.Int64
}

// Writing across the bus delays a launch, and so does reading back. So an output
// is mapped only while the host keeps reading it, unless it is a mere number or two.
const (
	maxUnreadRuns = 2 * fenceEvery * maxFences
	alwaysMapped  = 16 // bytes
)

func (o output) mapsNext() bool {
	return o.unread != nil && (o.bytes <= alwaysMapped || o.unread.Add(1) <= maxUnreadRuns)
}

// Plan returns the plan for the program that key identifies, loading it if it is not cached.
// A program with Check nodes gets one more output; see graph.Program.Guard.
func (d *Device) Plan(key []byte, program func() *graph.Program) (*Plan, error) {
	slot := d.plans.Slot(key)
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.plan != nil {
		return slot.plan, nil
	}
	p := program().Guard()
	executable, err := d.backend.Load(p)
	if errors.Is(err, ErrOutOfMemory) {
		d.dropCaches()
		executable, err = d.backend.Load(p)
	}
	if err != nil {
		// A back end may refuse what could never fit before anything is allocated.
		for _, n := range p.Outputs {
			if n.Bytes() > d.capacity {
				return nil, d.memory.refusal(n.Bytes(), limitError(d.memory.limit.Load()))
			}
		}
		return nil, err
	}
	d.loads.Add(1)
	plan := &Plan{device: d, executable: executable, overwritten: make([]bool, p.Inputs), bytes: executable.ArenaBytes()}
	for i, n := range p.Outputs {
		input, ok := p.Overwrites[i]
		if ok {
			plan.overwritten[input] = true
		} else {
			input, plan.bytes = -1, plan.bytes+n.Bytes()
		}
		out := output{bytes: n.Bytes(), overwrites: input, watchable: n.DType.Size() >= 4 && n.Bytes() > 0}
		if d.queue != nil && n.Bytes() <= MappedBytes {
			out.unread = new(atomic.Int64)
		}
		plan.outputs = append(plan.outputs, out)
	}
	runtime.AddCleanup(plan, d.close, executable)
	slot.plan = plan
	return plan, nil
}

// close does not wait for the device, as Close may, because it is a cleanup.
func (d *Device) close(e Executable) {
	d.closing.RLock()
	go func() {
		defer d.closing.RUnlock()
		e.Close()
	}()
}
