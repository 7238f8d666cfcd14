package exec

import (
	"runtime"
	"sync"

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
	bytes, elementBytes int
	overwrites          int // an input, or -1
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
		plan.outputs = append(plan.outputs, output{n.Bytes(), n.DType.Size(), input})
	}
	// Closing may wait for the device, which a cleanup should not do.
	runtime.AddCleanup(plan, func(e Executable) { go e.Close() }, executable)
	slot.plan = plan
	return plan, nil
}

// launch is the scratch space of one Run.
type launch struct {
	Bindings
	held []*block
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
	clear(l.Inputs)
	clear(l.Outputs)
	*l = launch{Bindings{Inputs: l.Inputs[:0], Outputs: l.Outputs[:0]}, l.held[:0]}
	launches.Put(l)
}

// Run starts the plan, and appends to results a new buffer for each output that
// overwrites no input. The caller has sole use of the inputs that are overwritten.
// Nothing is written unless all memory could be had.
func (p *Plan) Run(inputs []*Buffer, scalars []graph.Bits, results []*Buffer) ([]*Buffer, error) {
	d, l, first := p.device, launches.Get().(*launch), len(results)
	var ticket uint64
	defer func() { l.finish(ticket) }()
	results, err := p.bind(l, inputs, results)
	if err != nil {
		return nil, err
	}
	l.Scalars = scalars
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
	for _, b := range results[first:] {
		b.arrival.ticket = ticket
	}
	d.runs.Add(1)
	d.launches.Add(int64(p.executable.Launches()))
	runtime.KeepAlive(p)
	return results, nil
}

func (p *Plan) bind(l *launch, inputs, results []*Buffer) ([]*Buffer, error) {
	d := p.device
	for i, b := range inputs {
		m, held, err := b.bind(d, p.overwritten[i])
		if err != nil {
			return nil, err
		}
		if l.Inputs = append(l.Inputs, m); held != nil {
			l.held = append(l.held, held)
		}
	}
	if bytes := p.executable.ArenaBytes(); bytes > 0 {
		arena, err := d.newBlock(bytes, false)
		if err != nil {
			return nil, err
		}
		l.Arena, l.held = arena.Memory, append(l.held, arena)
	}
	for _, out := range p.outputs {
		if out.overwrites >= 0 {
			l.Outputs = append(l.Outputs, l.Inputs[out.overwrites])
			continue
		}
		fresh, err := d.newBlock(out.bytes, d.queue != nil && out.bytes <= MappedBytes)
		if err != nil {
			return nil, err
		}
		b := &Buffer{size: out.bytes}
		b.adopt(fresh)
		if fresh.mapped && out.elementBytes >= 4 && out.bytes > 0 {
			b.arrival = arrival{watchable: true, sole: len(p.outputs) == 1}
			mark(fresh, out.bytes)
		}
		l.Outputs, l.held, results = append(l.Outputs, fresh.Memory), append(l.held, fresh), append(results, b)
	}
	return results, nil
}
