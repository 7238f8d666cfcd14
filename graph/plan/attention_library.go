package plan

import "github.com/weft/weft/graph"

// beginLibraryFlash is beginFlash for a device that has Limits.LibraryViews, and so reads stored operands. The group's
// Operands are numbered as the node's. The keys and values are any view; the queries have strides and contiguous rows;
// the offset, the mask and the bias are whole arrays if they have an effect; the rest only repeat the queries.
func (c *chooser) beginLibraryFlash(r *root) {
	a := graph.AttendingOf(r.node)
	r.kind = Flash
	for i, operand := range a.In {
		m := Matrix{Stored: Stored{Node: unreshaped(operand)}}
		switch {
		case i == graph.AttnQueries:
			if view := c.operandOf(operand); view.RowOffset == nil && view.ColStride == 1 {
				m = view
			} else {
				m.BatchStride, m.RowStride, m.ColStride = operand.Shape[2:].Size(), operand.Shape[3], 1
			}
		case i <= graph.AttnValues:
			m = c.operandOf(operand)
		case i == graph.AttnScale || !a.Has(i):
			m = r.operands[graph.AttnQueries]
		}
		r.operands = append(r.operands, m)
		c.need(m.Node, use{by: r}, nil)
	}
}
