package plan

import (
	"cmp"
	"slices"

	"github.com/weft/weft/graph"
)

const (
	maxPackedGroups = 16
	// Lanes is the most branches that run side by side.
	Lanes = 4
)

// launch is a Launch in the making.
type launch struct {
	groups     []*group
	number     int
	wave       int
	args, size int
	after      []*launch
}

// pack gives the small generated groups of each wave one launch.
func (s *planner) pack(waves [][]*group) (launches []*launch) {
	for w, wave := range waves {
		// The longest go first, so that the short ones fill in around them.
		slices.SortStableFunc(wave, func(a, b *group) int { return cmp.Compare(b.ns, a.ns) })
		var open *launch
		shared := map[pipelineForm]*launch{}
		for _, g := range wave {
			if g.Trailing {
				launches = joinPipeline(launches, shared, g, w)
				continue
			}
			small := s.packs(g)
			l := open
			if !small || l == nil || len(l.groups) == maxPackedGroups || l.args+g.args > maxArgs || l.size+g.size > 2*maxGroupSize {
				l = &launch{number: len(launches), wave: w}
				if launches = append(launches, l); small {
					open = l
				}
			}
			l.groups, l.args, l.size, g.launch = append(l.groups, g), l.args+g.args, l.size+g.size, l
		}
	}
	fence(launches)
	return launches
}

// packs reports whether g may share a launch.
func (s *planner) packs(g *group) bool {
	generated := g.Kind == Loop || g.Kind == Tiled && !s.limits.pipelines(g.Anchor) || g.IsPatch() || Splits(g.Anchor) > 0
	return s.limits.Pack && generated && g.ns < waveLaunches*s.limits.LaunchNs
}

// link finishes the launches. It threads them onto a few lanes, each of which
// runs in order; knowing how far along each lane a launch's ancestors reach
// then shows which dependencies are implied by others.
func (s *planner) link(launches []*launch) []*Launch {
	type reach [Lanes]int // 1 more than the number of the latest ancestor on each lane
	finished, reaches := make([]*Launch, len(launches)), make([]reach, len(launches))
	var tails reach
	backward := true
	for i, l := range launches {
		finished[i] = new(Launch)
		if g := l.groups[0]; g.ns > waveLaunches*s.limits.LaunchNs/2 {
			backward = g.Kind == Loop && !backward
			finished[i].Backward = backward
		}
		var needed []int
		for _, g := range l.groups {
			finished[i].Groups = append(finished[i].Groups, s.finish(g))
			for _, earlier := range slices.Concat(g.needs, g.waitsFor) {
				needed = append(needed, earlier.launch.number)
			}
		}
		for _, earlier := range l.after {
			needed = append(needed, earlier.number)
		}
		slices.Sort(needed)

		r := &reaches[i]
		depend := func(j int) {
			if r[finished[j].Lane] <= j {
				finished[i].After = append(finished[i].After, j)
				finished[i].Late = finished[i].Late || finished[j].Late || finished[j].Groups[0].Kind != Library && finished[j].Groups[0].Kind != Single
				for lane, reached := range reaches[j] {
					r[lane] = max(r[lane], reached)
				}
			}
		}
		for _, j := range slices.Backward(needed) {
			depend(j)
		}
		// Prefer a lane that adds no dependency, and otherwise the one that has been idle longest.
		lane := slices.Index(tails[:], slices.Min(tails[:]))
		for other, tail := range tails {
			if tail > 0 && r[other] == tail {
				lane = other
			}
		}
		if tails[lane] > 0 {
			depend(tails[lane] - 1)
		}
		finished[i].Lane, tails[lane], r[lane] = lane, i+1, i+1
	}
	return finished
}

func (s *planner) finish(g *group) *Group {
	done := g.Group
	if graph.Tracking() {
		done.Boundaries = s.boundaries(g)
	}
	for _, r := range g.roots {
		done.Members = append(done.Members, r.node)
		if r.isStored() {
			done.Writes = append(done.Writes, Stored{r.node, r.place})
		}
		for _, m := range r.operands {
			m.Place = s.roots[m.Node.Index].place
			done.Operands = append(done.Operands, m)
		}
	}
	if done.Kind == Single {
		for _, operand := range done.Anchor.In {
			place := Place{Area: Arena} // any will do for an empty operand
			if operand.Size() > 0 {
				place = s.roots[unreshaped(operand).Index].place
			}
			done.Reads = append(done.Reads, Stored{operand, place})
		}
		return &done
	}
	for _, r := range g.sources {
		done.Reads = append(done.Reads, Stored{r.node, r.place})
	}
	return &done
}
