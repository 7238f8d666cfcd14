package plan

import (
	"slices"

	"github.com/weft/weft/graph"
)

// A matrix-vector product is a row program whose rows share the vector. Each block can afford
// to work the vector out for itself, a norm's reductions included, while it waits for the matrix.

const (
	longestSharedVector = 8192
	// A product that takes longer than this many launches gains nothing by saving one.
	longestSharingProduct = 32
)

// sharesVector reports whether a root that takes x at each of its points can compute a vector that its rows share.
func (c *chooser) sharesVector(r *root, x *graph.Node) bool {
	s := r.space
	brief := float64(s.Rows)*float64(s.Cols)*2/c.limits.BytesPerNs < longestSharingProduct*c.limits.LaunchNs
	return c.limits.SharedVectors && r.node.Op == graph.ReduceSum && x.Op == graph.Mul && len(s.runs) == 2 && s.Rows > 1 &&
		s.Cols <= longestSharedVector && brief && slices.ContainsFunc(x.In, func(factor *graph.Node) bool { return factor.Op != graph.Broadcast })
}

// share returns the use of a Broadcast's operand, which costs less if it is the vector that the rows share.
func (c *chooser) share(n *graph.Node, u use) use {
	r, operand := u.by, n.In[0]
	if r.sharesVector && !u.shared && c.index.Flatten(n.Source(c.index, u.at, 0), operand.Shape) == c.index.Var(Col, r.space.Cols) {
		u.shared, u.count = true, min(u.count, float64(4*c.limits.Processors*r.space.Cols))
	}
	return u
}

// findNorms gives each node that maps the reduction of a whole vector that vector's length.
func findNorms(p *graph.Program) (lengths []int) {
	lengths = make([]int, len(p.Nodes))
	for i, n := range p.Nodes {
		switch class := n.Op.Class(); {
		case class == graph.Reduction && n.Size() == 1:
			lengths[i] = n.In[0].Size()
		case class == graph.Pointwise || n.Op == graph.Reshape || n.Op == graph.Broadcast:
			for _, operand := range n.In {
				if length := lengths[operand.Index]; length > 0 && (n.Size() == 1 || n.Size() == length) {
					lengths[i] = length
				}
			}
		}
	}
	return lengths
}

// inSharedNorm reports whether n follows from a norm that each of its users can work out along its own columns.
func (c *chooser) inSharedNorm(n *graph.Node, uses []use) bool {
	return c.norms[n.Index] > 0 && !slices.ContainsFunc(uses, func(u use) bool {
		return !u.shared || u.by.space.Cols != c.norms[n.Index] || u.by.size > maxRootSize/2
	})
}
