package plan

import (
	"slices"

	"github.com/weft/weft/graph"
)

// Groups that are set aside keep their operands alive, so they run once they read this much.
const (
	maxAsideBytes    = 32 << 20 // small groups should find it in the cache
	maxTrailingBytes = 1 << 30
)

// enoughLoad is how many times trailing matmuls should fill the device; see Limits.PipelineLoad.
const enoughLoad = 2

// aside holds back groups that no matmul is waiting for, such as a weight's gradient and update. Beside
// a chain of small launches they would lengthen each, and large ones fill the device only together.
type aside struct {
	groups               []*group
	bytes, trailingBytes int
	load                 float64
}

// nextWave returns the groups to run next, which may be none.
func (s *planner) nextWave(ready *groupHeap, a *aside) (wave []*group) {
	if ready.Len() == 0 || a.bytes > maxAsideBytes*(1+int(a.load)) || a.load >= enoughLoad && a.trailingBytes > maxTrailingBytes {
		wave, *a = a.groups, aside{}
		return wave
	}
	wave = s.takeWave(ready)
	if ready.Len()+len(a.groups) == 0 && !slices.ContainsFunc(wave, func(g *group) bool { return !g.isLast() || s.trails(g) }) {
		return wave
	}
	return slices.DeleteFunc(wave, func(g *group) bool { return s.setAside(g, a) })
}

func (s *planner) trails(g *group) bool {
	return g.Kind == Tiled && g.Anchor.Op == graph.MatMul && s.limits.trailing[ProductOf(g.Anchor).Aligned()]
}

func (s *planner) setAside(g *group, a *aside) bool {
	reduces := g.Kind == Loop && g.Anchor == nil && (g.Space.Cols > 1 || g.summedWidth > 0)
	switch {
	case s.trails(g):
		g.Trailing, a.load, a.trailingBytes = true, a.load+s.limits.PipelineLoad(ProductOf(g.Anchor)), a.trailingBytes+g.heldBytes()
	case g.ns < s.limits.LaunchNs/100: // it lengthens nothing
		return false
	case s.packs(g) && g.isLast() && (g.Kind == Tiled || reduces):
		a.bytes += g.heldBytes()
	case reduces && s.onlySumsTrailingOperands(g):
	default:
		return false
	}
	g.aside, a.groups = true, append(a.groups, g)
	return true
}

func (g *group) heldBytes() (bytes int) {
	for _, from := range g.sources {
		if !from.isInput() {
			bytes += from.node.Bytes()
		}
	}
	return bytes
}

// onlySumsTrailingOperands reports whether g is the first of a reduction's two stages, over arrays that trailing matmuls keep alive anyway.
func (s *planner) onlySumsTrailingOperands(g *group) bool {
	return len(g.sources) == 1 && slices.ContainsFunc(g.sources[0].readers, s.trails) && !slices.ContainsFunc(g.users, func(user *group) bool { return !user.isLast() })
}

// pipelineForm is what matmuls must have in common to share a pipeline.
type pipelineForm struct {
	dtype graph.DType
	deep  [2]bool
}

// joinPipeline adds a trailing matmul to the open launch of its form, in which one's maps overlap the next one's multiplications.
func joinPipeline(launches []*launch, open map[pipelineForm]*launch, g *group, wave int) []*launch {
	const operandArgs = 32 // the words that describe them
	form, args := pipelineForm{g.Anchor.DType, deep(g.roots[slices.IndexFunc(g.roots, func(r *root) bool { return r.node == g.Anchor })].operands)}, operandArgs+len(g.sources)
	for _, r := range g.roots {
		args += 1 + r.scalars
	}
	l := open[form]
	if l == nil || l.args+args > maxArgs {
		l = &launch{number: len(launches), wave: wave}
		launches, open[form] = append(launches, l), l
	}
	l.groups, l.args, g.launch = append(l.groups, g), l.args+args, l
	return launches
}

// fence keeps trailing matmuls between the wave before theirs and the next other matmul,
// since a pipeline whose blocks start at different times is slow to end.
func fence(launches []*launch) {
	var before, current, trailing []*launch
	for _, l := range launches {
		if len(current) > 0 && current[0].wave != l.wave {
			before, current = current, nil
		}
		switch g := l.groups[0]; {
		case g.Trailing:
			l.after, trailing = append(l.after, before...), append(trailing, l)
		case g.Kind != Loop && len(trailing) > 0:
			l.after, trailing = append(l.after, trailing...), nil
		case g.aside && len(current) >= Lanes-1 && len(trailing) == 0:
			// It would otherwise take the lane of the chain that is still going.
			l.after = append(l.after, current[len(current)-1])
		}
		current = append(current, l)
	}
}

// withTrailing finds the deep matmuls that no other needs, and pipelines even those that are too small to fill the device, if together they do.
func (l Limits) withTrailing(p *graph.Program) Limits {
	if l.PipelineLoad == nil {
		return l
	}
	needed, loads, excluded := make([]bool, len(p.Nodes)), map[Product]float64{}, map[Product]bool{}
	for _, n := range slices.Backward(p.Nodes) {
		for _, operand := range n.In {
			needed[operand.Index] = needed[operand.Index] || needed[n.Index] || n.Op == graph.MatMul
		}
		if n.Op == graph.MatMul {
			product := ProductOf(n).Aligned()
			loads[product] += l.PipelineLoad(product)
			excluded[product] = excluded[product] || needed[n.Index] || loads[product] == 0
		}
	}
	trailing, depth := map[Product]bool{}, 0 // that each processor would multiply
	for product, load := range loads {
		if !excluded[product] {
			depth += int(load * float64(product.K))
		}
	}
	for product := range loads {
		trailing[product] = !excluded[product] && enoughLoad*product.K <= depth
	}
	kind, pipelined := l.Matmul, l.Pipelined
	l.trailing = trailing
	l.Pipelined = func(p Product) bool { return trailing[p.Aligned()] || pipelined(p) }
	l.Matmul = func(p Product) Kind {
		if trailing[p.Aligned()] {
			return Tiled
		}
		return kind(p)
	}
	return l
}
