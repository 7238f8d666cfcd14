package exec

import (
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
	if err != nil {
		return nil, err
	}
	d.loads.Add(1)
	plan := &Plan{device: d, executable: executable, overwritten: make([]bool, p.Inputs)}
	for i, n := range p.Outputs {
		input, ok := p.Overwrites[i]
		if ok {
			plan.overwritten[input] = true
		} else {
			input = -1
		}
		out := output{bytes: n.Bytes(), overwrites: input, watchable: n.DType.Size() >= 4 && n.Bytes() > 0}
		if d.queue != nil && n.Bytes() <= MappedBytes {
			out.unread = new(atomic.Int64)
		}
		plan.outputs = append(plan.outputs, out)
	}
	// Closing may wait for the device, which a cleanup should not do.
	runtime.AddCleanup(plan, func(e Executable) { go e.Close() }, executable)
	slot.plan = plan
	return plan, nil
}

// launch is the scratch space of one Run.
type launch struct {
	Bindings
	held  []*block
	fresh []*block // for the outputs that overwrite no input
}

var launches = sync.Pool{New: func() any { return new(launch) }}

func (l *launch) finish(ticket uint64) {
	for _, b := range l.held {
		if b.mapped {
			raise(&b.lastUse, ticket)
		}
		b.release()
	}
	clear(l.held)
	clear(l.fresh)
	clear(l.Inputs)
	clear(l.Outputs)
	*l = launch{Bindings{Inputs: l.Inputs[:0], Outputs: l.Outputs[:0]}, l.held[:0], l.fresh[:0]}
	launches.Put(l)
}

// Run starts the plan, and appends to results a new buffer for each output that
// overwrites no input. The caller has sole use of the inputs that are overwritten.
// Nothing is written unless all memory could be had.
func (p *Plan) Run(inputs []*Buffer, scalars []graph.Bits, results []*Buffer) ([]*Buffer, error) {
	d, l := p.device, launches.Get().(*launch)
	var ticket uint64
	defer func() { l.finish(ticket) }()
	err := p.bind(l, inputs)
	if err != nil {
		return nil, err
	}
	l.Scalars, l.sources, l.overwritten = scalars, inputs, p.overwritten
	if d.queue == nil {
		err = p.executable.Launch(&l.Bindings)
	} else {
		ticket, err = d.timeline.submit(func() error { return p.executable.Launch(&l.Bindings) })
	}
	if err == nil {
		err = d.profile(p.executable)
	}
	if err != nil {
		return nil, err
	}
	// All that can be left until now is done while the device works.
	fresh := l.fresh
	for _, out := range p.outputs {
		if out.overwrites < 0 {
			b := &Buffer{size: out.bytes, unread: out.unread}
			b.adopt(fresh[0])
			b.arrival = arrival{ticket, out.watchable, len(p.outputs) == 1}
			results, fresh = append(results, b), fresh[1:]
		}
	}
	d.runs.Add(1)
	d.launches.Add(int64(p.executable.Launches()))
	runtime.KeepAlive(p)
	return results, nil
}

func (p *Plan) bind(l *launch, inputs []*Buffer) error {
	d := p.device
	for i, b := range inputs {
		m, held, err := b.bind(d, p.overwritten[i])
		if err != nil {
			return err
		}
		if l.Inputs = append(l.Inputs, m); held != nil {
			l.held = append(l.held, held)
		}
	}
	if bytes := p.executable.ArenaBytes(); bytes > 0 {
		arena, err := d.newBlock(bytes, false)
		if err != nil {
			return err
		}
		l.Arena, l.held = arena.Memory, append(l.held, arena)
	}
	for _, out := range p.outputs {
		if out.overwrites >= 0 {
			l.Outputs = append(l.Outputs, l.Inputs[out.overwrites])
			continue
		}
		fresh, err := d.newBlock(out.bytes, out.mapsNext())
		if err != nil {
			return err
		}
		if fresh.mapped && out.watchable {
			mark(fresh, out.bytes)
		}
		l.Outputs, l.held, l.fresh = append(l.Outputs, fresh.Memory), append(l.held, fresh), append(l.fresh, fresh)
	}
	return nil
}
