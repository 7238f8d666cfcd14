package plan

import (
	"container/heap"
	"slices"
)

// waveLaunches is the work, measured in launches, past which a wave takes only
// trivial groups. The device is then full, and more would only hold more memory.
const waveLaunches = 16

// schedule returns waves of groups that are independent of each other, keeping
// close to the order in which the program was written.
//
// A group that overwrites an input waits for the input's other readers. Where
// that cannot be, or the group itself reads other elements of the input, it
// writes to the arena instead and a later copy finishes the job.
func (s *planner) schedule() (waves [][]*group) {
	for _, g := range s.groups {
		s.connect(g)
	}
	for _, g := range s.groups {
		// What only turns large stored arrays into outputs goes as soon as it can, which frees them.
		if (g.Kind == Loop || g.Kind == Tiled && s.limits.pipelines(g.Anchor)) && len(g.needs) > 0 && len(g.users) == 0 && g.ns > waveLaunches*s.limits.LaunchNs {
			g.order -= len(s.Nodes)
		}
	}
	overwritten := s.overwrittenInputs()
	for _, g := range slices.Clone(s.groups) {
		for _, r := range g.roots {
			if old := overwritten[r]; old != nil && s.safeInPlace(g, old) {
				g.waitFor(old.readers)
			} else if old != nil {
				s.deferWrite(r, old)
			}
		}
	}

	var ready, blocked groupHeap
	offer := func(g *group) {
		if g.unmet == 0 && g.held == 0 {
			heap.Push(&ready, g)
		}
	}
	arrive := func(g *group) {
		// A group that nothing waits for cannot be part of a cycle.
		if offer(g); g.unmet == 0 && g.held > 0 && !g.isLast() {
			heap.Push(&blocked, g)
		}
	}
	for _, g := range s.groups {
		arrive(g)
	}
	later := new(aside)
	for done := 0; done < len(s.groups); {
		// Only trailing matmuls, of the groups set aside, can have others waiting for them.
		for ready.Len() == 0 && blocked.Len() > 0 && later.load == 0 {
			if g := heap.Pop(&blocked).(*group); g.held > 0 {
				s.unblock(g, overwritten)
				offer(g)
			}
		}
		wave := s.nextWave(&ready, later)
		for _, g := range wave {
			g.done = true
			for _, user := range g.users {
				user.unmet--
				arrive(user)
			}
			for _, writer := range g.unblocks {
				if writer.held > 0 {
					writer.held--
					offer(writer)
				}
			}
		}
		waves, done = append(waves, wave), done+len(wave)
	}
	return waves
}

func (s *planner) takeWave(ready *groupHeap) (wave []*group) {
	const lookAhead = 32
	var later []*group
	for ns := 0.0; ready.Len() > 0 && len(later) < lookAhead; {
		g := heap.Pop(ready).(*group)
		if len(wave) > 0 && g.ns > s.limits.LaunchNs && ns+g.ns > waveLaunches*s.limits.LaunchNs {
			later = append(later, g)
		} else {
			wave, ns = append(wave, g), ns+g.ns
		}
	}
	// What nothing is waiting for should not get in the way of a matmul that something is.
	if slices.ContainsFunc(wave, func(g *group) bool { return !g.isLast() && s.isExclusive(g) }) {
		for _, g := range wave {
			if g.isLast() && len(later) < lookAhead {
				later = append(later, g)
			}
		}
		wave = slices.DeleteFunc(wave, func(g *group) bool { return slices.Contains(later, g) })
	}
	for _, g := range later {
		heap.Push(ready, g)
	}
	return wave
}

func (g *group) isLast() bool { return len(g.users)+len(g.unblocks) == 0 }

func (s *planner) isExclusive(g *group) bool {
	return g.Kind == Tiled && s.limits.Exclusive != nil && s.limits.Exclusive(ProductOf(g.Anchor))
}

// connect records what g reads, and estimates how long it takes.
func (s *planner) connect(g *group) {
	bytes, ops := 0.0, 0.0
	for _, r := range g.roots {
		bytes, ops, g.order = bytes+float64(r.bytesWritten()), ops+r.ops, int(r.node.Index)
		for _, in := range r.reads {
			from := in.from
			if from.current() == g || len(from.readers) > 0 && from.readers[len(from.readers)-1] == g {
				continue
			}
			from.readers, g.sources = append(from.readers, g), append(g.sources, from)
			bytes += min(float64(from.node.Bytes()), 8*r.ops) // a gather may touch little of it
			if p := from.current(); p != nil {
				g.needs, p.users = append(g.needs, p), append(p.users, g)
				g.unmet++
			}
		}
	}
	g.ns = max(bytes/s.limits.BytesPerNs, ops/s.limits.OpsPerNs)
}

// overwrittenInputs maps each output to the input it replaces, if that is read.
func (s *planner) overwrittenInputs() map[*root]*root {
	inputs, overwritten := make([]*root, s.Inputs), map[*root]*root{}
	for _, r := range s.roots {
		if r != nil && r.isInput() {
			inputs[r.node.Attr[0]] = r
		}
	}
	for output, input := range s.Overwrites {
		if r := s.roots[s.Outputs[output].Index]; r != nil && inputs[input] != nil {
			overwritten[r] = inputs[input]
		}
	}
	return overwritten
}

func (s *planner) safeInPlace(g *group, old *root) bool {
	for _, r := range g.roots {
		for _, in := range r.reads {
			if in.from == old && !s.isOwn(g.Space, r, in, old.node.Size()) {
				return false
			}
		}
	}
	return true
}

func (g *group) waitFor(readers []*group) {
	for _, reader := range readers {
		if reader == g {
			continue
		}
		if g.waitsFor = append(g.waitsFor, reader); !reader.done {
			reader.unblocks = append(reader.unblocks, g)
			g.held++
		}
	}
}

// deferWrite leaves r in the arena, and copies it over old once old has been read.
func (s *planner) deferWrite(r, old *root) {
	copied := &root{node: copyOf(r.node), output: r.output, space: mapSpace(r.node.Size()), reads: []read{{from: r}}}
	copied.node.Index, r.output = r.node.Index, -1
	g := s.newGroup(copied)
	s.connect(g)
	g.waitFor(old.readers)
}

// unblock lets g run although inputs that it would overwrite have readers to come.
func (s *planner) unblock(g *group, overwritten map[*root]*root) {
	pending := func(reader *group) bool { return reader != g && !reader.done }
	for _, r := range g.roots {
		if old := overwritten[r]; old != nil && r.output >= 0 && slices.ContainsFunc(old.readers, pending) {
			s.deferWrite(r, old)
		}
	}
	g.waitsFor, g.held = slices.DeleteFunc(g.waitsFor, pending), 0
}

type groupHeap []*group

func (h groupHeap) Len() int           { return len(h) }
func (h groupHeap) Less(i, j int) bool { return h[i].order < h[j].order }
func (h groupHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *groupHeap) Push(g any)        { *h = append(*h, g.(*group)) }

func (h *groupHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
