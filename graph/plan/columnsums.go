package plan

import (
	"slices"

	"github.com/weft/weft/graph"
)

// SummedRows is how many rows a ColumnSums node adds up for each of its own.
const SummedRows = 32

// splitColumnSums begins the sum of each column of a matrix with a ColumnSums node, if the matrix
// is a map of a pipelined matmul's result. Such a node is grouped as a map is, so the gradient of a
// bias needs no pass of its own.
func splitColumnSums(p *graph.Program, limits Limits) *graph.Program {
	widths := make([]int, len(p.Nodes)) // of the matmul that each node is a map of
	for i, n := range p.Nodes {
		if limits.pipelines(n) && shortOfAligned(ProductOf(n).N) == 0 {
			widths[i] = ProductOf(n).N
		} else if n.Op.Class() == graph.Pointwise || n.Op == graph.Reshape {
			for _, operand := range n.In {
				widths[i] = max(widths[i], widths[operand.Index])
			}
		}
	}
	if !slices.ContainsFunc(widths, func(width int) bool { return width > 0 }) {
		return p
	}
	return p.Rewrite(func(old, n *graph.Node) *graph.Node {
		if n.Op != graph.ReduceSum || graph.Widened(n.DType) != graph.Float32 || sumsDeviations(old) {
			return n
		}
		x, width := n.In[0], widths[old.In[0].Index]
		rows := x.Size() / n.Size()
		if !slices.Equal(lineSpace(x.Shape, n.Attr).runs, []int{1, rows, width}) || rows%SummedRows != 0 || rows == SummedRows {
			return n
		}
		sums := graph.Make(graph.Spec{Op: graph.ColumnSums, Attr: []int{SummedRows}}, x.Cast(graph.Float32).Reshape(graph.Shape{rows, width}))
		return sums.Reduce(graph.ReduceSum, 0).Reshape(n.Shape).Cast(n.DType)
	})
}

func (c *chooser) beginColumnSums(r *root) {
	x := r.node.In[0]
	r.space = mapSpace(x.Size())
	c.need(x, use{by: r, count: float64(x.Size())}, c.index.Unflatten(c.index.Var(Row, x.Size()), x.Shape))
}

// holdsSums reports whether a kernel of g's form can work out the ColumnSums among part's members.
func (s *planner) holdsSums(g, part *group) bool {
	switch {
	case part.summedWidth == 0:
		return true
	case g.isMap():
		return g.summedWidth == part.summedWidth
	}
	return g.Anchor != nil && s.limits.pipelines(g.Anchor) && ProductOf(g.Anchor).N == part.summedWidth
}
