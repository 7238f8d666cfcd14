package plan

import (
	"cmp"
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

const (
	maxGroupSize = 2 * maxRootSize
	// maxArgs bounds a launch's pointers and scalars, which must fit in 4 KiB.
	maxArgs = 480
)

// formGroups goes from the inputs on. A root joins the latest groups it reads
// from, if it reads each only at its own row or element; otherwise it starts a
// group one level later. Groups of one level cannot depend on each other, so
// merging them never makes a cycle.
func (s *planner) formGroups() {
	lastReader := map[*root]*root{}
	for _, r := range s.roots {
		if r == nil || r.isInput() {
			continue
		}
		if r.node.Op == graph.Part {
			s.joinFlash(r)
			continue
		}
		g := s.newGroup(r)
		var producers []*group
		latest := -1
		for _, in := range r.reads {
			if p := in.from.current(); p != nil && !slices.Contains(producers, p) {
				producers, latest = append(producers, p), max(latest, p.level)
			}
		}
		g.level = latest + 1
		if last := slices.DeleteFunc(slices.Clone(producers), func(p *group) bool { return p.level < latest }); len(last) > 0 && s.merge(r, last...) {
			r.current().level = latest
		}
		for _, p := range producers {
			// A producer that nothing else reads yet can wait until it is needed.
			if p.mergedInto == nil && p != r.current() && (p.consumed || p.Kind != Loop || p.level == latest || !s.merge(r, p)) {
				p.consumed = true
			}
		}
		for _, in := range r.reads {
			// Groups that read the same large array should read it once.
			if 2*in.from.node.Size() >= r.space.Rows*r.space.Cols && in.offset != nil {
				if other := lastReader[in.from]; other != nil && other.current() != r.current() && other.current().level == r.current().level {
					s.merge(r, other.current())
				}
				lastReader[in.from] = r
			}
		}
	}
	s.groups = slices.DeleteFunc(s.groups, func(g *group) bool { return g.mergedInto != nil })
	for _, g := range s.groups {
		slices.SortFunc(g.roots, func(a, b *root) int { return cmp.Compare(a.node.Index, b.node.Index) })
	}
}

func (s *planner) newGroup(r *root) *group {
	g := &group{Group: Group{Kind: r.kind, Space: r.space}, roots: []*root{r}, size: r.size, args: len(r.reads) + r.scalars + 1}
	if r.node.Op == graph.ColumnSums {
		g.summedWidth = r.node.Shape[1]
	} else if r.node.Op.Class() == graph.Opaque {
		g.Anchor = r.node
	}
	r.group, s.groups = g, append(s.groups, g)
	return g
}

// merge makes one group of r's and others, if one kernel can compute them all. It keeps the level of r's.
func (s *planner) merge(r *root, others ...*group) bool {
	own := r.current()
	joint := group{Group: own.Group, level: own.level, size: own.size, args: own.args, consumed: own.consumed, summedWidth: own.summedWidth}
	for _, g := range others {
		if !joint.absorb(g) {
			return false
		}
	}
	all := append([]*group{own}, others...)
	if slices.ContainsFunc(all, func(g *group) bool { return !s.holds(&joint, g) || !s.holdsSums(&joint, g) }) {
		return false
	}
	for _, member := range own.roots {
		for _, in := range member.reads {
			if slices.Contains(others, in.from.current()) && !s.isOwn(joint.Space, member, in, in.from.node.Size()) {
				return false
			}
		}
	}
	largest := slices.MaxFunc(all, func(a, b *group) int { return cmp.Compare(len(a.roots), len(b.roots)) })
	joint.roots = largest.roots
	for _, g := range all {
		if g != largest {
			joint.roots, g.mergedInto = append(joint.roots, g.roots...), largest
		}
	}
	*largest = joint
	return true
}

func (g *group) isMap() bool { return g.Anchor == nil && g.Space.Cols == 1 }

// absorb takes the form of other, if that is the more particular.
func (g *group) absorb(other *group) bool {
	g.size, g.args, g.consumed = g.size+other.size, g.args+other.args, g.consumed || other.consumed
	g.summedWidth = max(g.summedWidth, other.summedWidth)
	switch {
	case g.size > maxGroupSize || g.args > maxArgs:
		return false
	case g.isMap():
		if !other.isMap() {
			g.Group = other.Group
		}
		return true
	}
	return other.isMap() || g.Anchor == nil && other.Anchor == nil && g.Space.equal(other.Space)
}

// holds reports whether a kernel of g's form has a place for part's members.
func (s *planner) holds(g, part *group) bool {
	switch size := part.Space.Rows; {
	case g.Kind == Library && !s.limits.LibraryMaps || g.Kind == Single || g.Kind == Flash:
		return false
	case !part.isMap():
		return true
	case g.Anchor != nil && g.Anchor.Op == graph.Segment:
		return size == g.Space.Rows
	case g.Anchor != nil && g.Anchor.Op == graph.Scan:
		return size == g.Space.Rows*g.Space.Cols
	default:
		return size == g.Space.Rows || size == g.Space.Rows*g.Space.Cols
	}
}

// isOwn reports whether reader, placed in space, reads just the current row or
// element of an array with size elements.
func (s *planner) isOwn(space Space, reader *root, in read, size int) bool {
	if in.offset == nil || size != space.Rows && size != space.Rows*space.Cols {
		return false
	}
	offset := in.offset
	if reader.space.Cols == 1 && reader.space.Rows != space.Rows {
		element := space.Offset(s.index, reader.space.Rows)
		offset = s.index.Substitution(func(v *index.Atom) *index.Expr {
			if v.Name == Row {
				return element
			}
			return nil
		}).Apply(offset)
	}
	return offset == space.Offset(s.index, size)
}
