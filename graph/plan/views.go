package plan

import (
	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

// operandOf describes an operand of a Library matmul.
func (s *planner) operandOf(x *graph.Node) Matrix {
	if s.limits.LibraryViews {
		return viewOf(s.index, x)
	}
	return matrixOf(s.index, x)
}

// viewOf is matrixOf for a library that has Limits.LibraryViews.
func viewOf(b *index.Builder, x *graph.Node) Matrix {
	best, rank := matrixOf(b, x), len(x.Shape)
	rows, cols, batches := x.Shape[rank-2], x.Shape[rank-1], x.Shape[:rank-2]
	const batch = FirstSymbol
	at := append(b.Unflatten(b.Var(batch, batches.Size()), batches), b.Var(Row, rows), b.Var(Col, cols))
	for deeper := false; isStrided(x.Op) || x.Op == graph.Window; {
		deeper = deeper || x == best.Node
		x, at = x.In[0], x.Source(b, at, 0)
		offset := b.Flatten(at, x.Shape)
		parts, ok := separate(b, offset, batch, Row, Col)
		// What the whole batch shares is better put in order once.
		if !ok || !deeper || parts[0].IsConst() && batches.Size() > 1 {
			continue
		}
		best = Matrix{Stored: Stored{Node: x}, Offset: offset.Offset, RowStride: strideOf(parts[1]), ColStride: strideOf(parts[2])}
		if !parts[0].IsConst() {
			best.BatchOffset = parts[0]
		}
		if min(best.RowStride, best.ColStride) != 1 || best.RowStride == best.ColStride {
			best.RowOffset, best.ColOffset, best.RowStride, best.ColStride = parts[1], parts[2], 0, 0
		}
	}
	return best
}

// separate splits the terms of e among some variables, if each has only one.
func separate(b *index.Builder, e *index.Expr, names ...int) (parts []*index.Expr, ok bool) {
	count := 0
	for _, name := range names {
		part := b.Const(0)
		for _, t := range e.Terms {
			if term := (&index.Expr{Terms: []index.Term{t}}); term.Uses(name) {
				part, count = b.Add(part, term), count+1
			}
		}
		parts = append(parts, part)
	}
	return parts, count == len(e.Terms)
}

// strideOf returns the scale of a multiple of a variable, or else 0.
func strideOf(e *index.Expr) int {
	if len(e.Terms) != 1 || e.Terms[0].Atom.Kind != index.Variable {
		return 0
	}
	return e.Terms[0].Scale
}
