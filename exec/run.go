package exec

import (
	"runtime"
	"sync"

	"github.com/weft/weft/graph"
)

// launch is the scratch space of one Run.
type launch struct {
	Bindings
	reads, writes []*block // which it holds
	fresh         []*block // for the outputs that overwrite no input
	ticket        ticket
}

var launches = sync.Pool{New: func() any { return new(launch) }}

func (l *launch) finish() {
	for _, held := range [...][]*block{l.reads, l.writes} {
		for _, b := range held {
			b.release()
		}
		clear(held)
	}
	clear(l.fresh)
	clear(l.Inputs)
	clear(l.Outputs)
	*l = launch{Bindings{Inputs: l.Inputs[:0], Outputs: l.Outputs[:0]}, l.reads[:0], l.writes[:0], l.fresh[:0], 0}
	launches.Put(l)
}

// Run starts the plan, and appends to results a new buffer for each output that
// overwrites no input. The caller has sole use of the inputs that are overwritten.
// Nothing is written unless all memory could be had.
func (p *Plan) Run(inputs []*Buffer, scalars []graph.Bits, results []*Buffer) ([]*Buffer, error) {
	d := p.device
	if d.largeRuns != nil && p.bytes >= largeRunBytes {
		defer d.largeRuns.take().end()
	}
	err := d.withMemory(p.bytes, func() error {
		t := d.enter(p.width(), inputs, p.overwritten)
		defer t.leave()
		l := launches.Get().(*launch)
		defer l.finish()
		l.Scalars, l.sources, l.overwritten = scalars, inputs, p.overwritten
		err := p.bind(l, t, inputs)
		if err == nil {
			err = p.start(l, t)
		}
		if err == nil {
			results = p.appendResults(results, l) // while the device works
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	d.runs.Add(1)
	d.launches.Add(int64(p.executable.Launches()))
	runtime.KeepAlive(p)
	return results, nil
}

// width is how many streams p's runs may spread over, given that each needs memory of its own.
func (p *Plan) width() int {
	const limitParts = 8
	if p.alone {
		return 1
	}
	memory := p.device.memory
	return min(MaxStreams, 1+min(memory.margin, int(memory.limit.Load()/limitParts))/max(1, p.bytes))
}

func (p *Plan) bind(l *launch, t *timeline, inputs []*Buffer) error {
	d := p.device
	for i, b := range inputs {
		m, held, err := b.bind(d, t, p.overwritten[i])
		switch {
		case err != nil:
			return err
		case held != nil && p.overwritten[i]:
			l.writes = append(l.writes, held)
		case held != nil:
			l.reads = append(l.reads, held)
		}
		l.Inputs = append(l.Inputs, m)
	}
	if bytes := p.executable.ArenaBytes(); bytes > 0 {
		arena, err := d.newBlock(bytes, false, t)
		if err != nil {
			return err
		}
		l.Arena, l.writes = arena.Memory, append(l.writes, arena)
	}
	for _, out := range p.outputs {
		if out.overwrites >= 0 {
			l.Outputs = append(l.Outputs, l.Inputs[out.overwrites])
			continue
		}
		fresh, err := d.newBlock(out.bytes, out.mapsNext(), t)
		if err != nil {
			return err
		}
		if fresh.mapped && out.watchable {
			mark(fresh, out.bytes)
		}
		l.Outputs, l.writes, l.fresh = append(l.Outputs, fresh.Memory), append(l.writes, fresh), append(l.fresh, fresh)
	}
	return nil
}

func (p *Plan) start(l *launch, t *timeline) (err error) {
	if t == nil {
		err = p.executable.Launch(&l.Bindings)
	} else {
		l.Stream = t.number
		l.ticket, err = t.submit(l.reads, l.writes, func() error { return p.executable.Launch(&l.Bindings) })
	}
	if err != nil {
		return err
	}
	return p.device.profile(p.executable)
}

func (p *Plan) appendResults(results []*Buffer, l *launch) []*Buffer {
	fresh := l.fresh
	for _, out := range p.outputs {
		if out.overwrites < 0 {
			b := &Buffer{size: out.bytes, unread: out.unread}
			b.adopt(fresh[0])
			b.arrival = arrival{l.ticket, out.watchable, len(p.outputs) == 1}
			results, fresh = append(results, b), fresh[1:]
		}
	}
	return results
}
