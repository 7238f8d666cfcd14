package plan

import (
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

// lineAlignment is the multiple of 16-bit floats at which each line of a pipelined matmul's operands and result starts.
const lineAlignment = 8

// IsPipelined reports whether g is a generated matmul that reads Operands, as a library does. It shares a launch only with others that are Trailing.
func (g *Group) IsPipelined() bool { return g.Kind == Tiled && len(g.Operands) > 0 }

// Deep reports whether the memory of each of a pipelined group's operands runs along the depth.
func (g *Group) Deep() [2]bool { return deep(g.Operands) }

func deep(operands []Matrix) [2]bool {
	return [2]bool{operands[0].ColStride == 1, operands[1].RowStride == 1}
}

func (l Limits) pipelines(n *graph.Node) bool {
	return n.Op == graph.MatMul && l.Pipelined != nil && l.Pipelined(ProductOf(n))
}

// Aligned returns the product that a pipeline would work out in place of p.
func (p Product) Aligned() Product {
	p.N += shortOfAligned(p.N)
	return p
}

func shortOfAligned(length int) int { return -length & (lineAlignment - 1) }

// alignPipelined pads the lines of pipelined matmuls. A copy costs far less than multiplying matrices that are not aligned.
func alignPipelined(p *graph.Program, limits Limits) *graph.Program {
	if !slices.ContainsFunc(p.Nodes, limits.pipelines) {
		return p
	}
	a := aligner{index.NewBuilder(), map[lines]*graph.Node{}}
	return p.Rewrite(func(_, n *graph.Node) *graph.Node {
		if !limits.pipelines(n) {
			return n
		}
		last, cols := len(n.Shape)-1, ProductOf(n).N
		wider := graph.Make(n.Spec(), a.aligned(n.In[0], 0), a.aligned(n.In[1], shortOfAligned(cols)))
		if shortOfAligned(cols) == 0 {
			return wider
		}
		return wider.Slice(last, 0, cols, 1)
	})
}

type aligner struct {
	index  *index.Builder
	copies map[lines]*graph.Node
}

// lines is a matrix as it lies in memory, which its transpose does too, and the shape of its copy.
type lines struct {
	node                                            *graph.Node
	offset, pitch, count, length, copiedCount, rank int
}

// aligned returns x with extra columns of zeros, as a view of memory whose lines are aligned.
func (a aligner) aligned(x *graph.Node, extra int) *graph.Node {
	m, last := matrixOf(a.index, x), len(x.Shape)-1
	pitch := max(m.RowStride, m.ColStride)
	if extra == 0 && m.Offset%lineAlignment == 0 && pitch%lineAlignment == 0 {
		return x
	}
	cols := last
	if m.ColStride != 1 {
		cols--
	}
	x = x.SwapAxes(cols, last)
	wider := x.Pad(cols, 0, extra, 0)
	key, length := lines{m.Node, m.Offset, pitch, x.Shape[last-1], x.Shape[last], wider.Shape[last-1], last + 1}, wider.Shape[last]
	if a.copies[key] == nil {
		a.copies[key] = stored(wider.Pad(last, 0, shortOfAligned(length), 0))
	}
	return a.copies[key].Slice(last, 0, length, 1).SwapAxes(cols, last)
}

func (c *chooser) beginPipelined(r *root) {
	r.kind, r.ops = Tiled, ProductOf(r.node).Work()
	for _, operand := range r.node.In {
		m := matrixOf(c.index, operand)
		r.operands = append(r.operands, m)
		c.need(m.Node, use{by: r}, nil)
	}
}
