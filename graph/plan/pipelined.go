package plan

import "github.com/weft/weft/graph"

// IsPipelined reports whether g is a generated matmul that reads Operands, as a library does. It has a launch to itself.
func (g *Group) IsPipelined() bool { return g.Kind == Tiled && len(g.Operands) > 0 }

func (l Limits) pipelines(n *graph.Node) bool {
	return n.Op == graph.MatMul && l.Pipelined != nil && l.Pipelined(ProductOf(n))
}

// beginPipelined stores an operand anew unless each of its lines starts on a multiple of 16 bytes.
func (c *chooser) beginPipelined(r *root) {
	r.kind, r.ops = Tiled, ProductOf(r.node).Work()
	for _, operand := range r.node.In {
		m, aligned := matrixOf(c.index, operand), 16/operand.DType.Size()
		if m.Offset%aligned != 0 || max(m.RowStride, m.ColStride)%aligned != 0 {
			m = Matrix{Stored: Stored{Node: operand}, RowStride: operand.Shape[len(operand.Shape)-1], ColStride: 1}
		}
		r.operands = append(r.operands, m)
		c.need(m.Node, use{by: r}, nil)
	}
}
