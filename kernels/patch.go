package kernels

import (
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

// patch makes the nest of a Patch, whose rows are the elements of the new part.
func (l *lowering) patch(g *plan.Group) {
	b, part, whole, axis := l.Index, g.Reads[0], g.Writes[0], g.Anchor.Attr[0]
	at := b.Unflatten(b.Var(plan.Row, l.Rows), part.Node.Shape)
	value, start := l.load(part, at), l.load(g.Reads[1], b.Unflatten(b.Const(0), g.Reads[1].Node.Shape))
	first := l.index(start, whole.Node.Shape[axis]-part.Node.Shape[axis]+1)
	at[axis] = b.Add(at[axis], first)
	skipped := l.compute(graph.Less, graph.Bool, start, l.constant(graph.Int64, 0))
	// Loading the old element also brings in the symbol that the store needs.
	value = l.compute(graph.Where, value.DType, skipped, l.load(whole, at), value)
	l.Stores = append(l.Stores, Store{Buffer: l.buffer(whole), Offset: b.Flatten(at, whole.Node.Shape), Value: value})
}
