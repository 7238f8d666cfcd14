package plan

import (
	"fmt"
	"slices"

	"github.com/weft/weft/graph"
)

// Boundary is an array that passes through memory from one group to another, with the reason.
type Boundary struct {
	Node *graph.Node
	Why  string
}

// boundaries says why g does not itself compute each array that it reads from another group.
func (s *planner) boundaries(g *group) (found []Boundary) {
	for _, from := range g.sources {
		if !from.isInput() {
			found = append(found, Boundary{from.node, s.whyApart(g, from)})
		}
	}
	return found
}

// whyApart puts merge's questions to the finished groups.
func (s *planner) whyApart(g *group, from *root) string {
	p := from.current()
	joint := group{Group: g.Group, size: g.size, args: g.args}
	fits := joint.absorb(p)
	anyRead := func(is func(*root, read) bool) bool {
		return slices.ContainsFunc(g.roots, func(r *root) bool {
			return slices.ContainsFunc(r.reads, func(in read) bool { return in.from == from && is(r, in) })
		})
	}
	switch first := g.roots[0].node; {
	case first != s.Nodes[first.Index]:
		return "the Var's old value is still needed, so the new one is copied over it afterwards"
	case g.Kind == Library && anyRead(func(r *root, _ read) bool { return r.kind == Library }):
		return "a library matmul reads its operands from memory"
	case p.Kind == Library && !s.limits.LibraryMaps:
		return "a library matmul takes at most a bias and a ReLU after it"
	case g.Kind == Single || p.Kind == Single:
		return "a sort or a custom kernel runs alone"
	case p.Kind == Flash:
		return "an attention kernel takes no maps after it"
	case g.Kind == Flash:
		return "the attention kernel's tiles each need it, so it is computed first"
	case from.node.Op == graph.After:
		return "it is stored on purpose, between two stages"
	case g.Anchor != nil && p.Anchor != nil:
		return fmt.Sprintf("a kernel has room for one matmul, scan or scatter, not a %v and then a %v", p.Anchor.Op, g.Anchor.Op)
	case g.Kind == Tiled && anyRead(func(_ *root, in read) bool { return in.offset == nil }):
		return "the matmul's tiles each need it, and storing it costs less than computing it in each"
	case joint.size > maxGroupSize || joint.args > maxArgs:
		return "one kernel would have too many ops or arguments"
	case !fits && (g.Anchor != nil || p.Anchor != nil):
		return "a reduction cannot share a kernel with a matmul, scan or scatter"
	case !fits:
		return fmt.Sprintf("they reduce different rows: %d of length %d, then %d of length %d", p.Space.Rows, p.Space.Cols, g.Space.Rows, g.Space.Cols)
	case !s.holds(&joint, g) || !s.holds(&joint, p):
		return fmt.Sprintf("they loop over different sizes: %dx%d, then %dx%d", p.Space.Rows, p.Space.Cols, g.Space.Rows, g.Space.Cols)
	case anyRead(func(r *root, in read) bool { return !s.isOwn(joint.Space, r, in, from.node.Size()) }):
		return "it is read at other positions than it is computed at, as by a transpose, broadcast or gather"
	}
	return "the reader must also wait for other kernels, so the two are at different stages"
}
