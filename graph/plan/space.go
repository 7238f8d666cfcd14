package plan

import (
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

// The names of a Space's index variables.
const (
	Row = iota
	Col
	// Left and Right are offsets in the operands of a Tiled matmul.
	Left
	Right
	// FirstSymbol and above name values that are known only at run time.
	FirstSymbol
)

// Space is an array seen as rows, each of which is combined along its columns.
// A map has one column.
type Space struct {
	Rows, Cols int
	// runs are the array's axes, merged so that they are kept and combined in turn, starting with kept.
	runs []int
}

func mapSpace(size int) Space { return Space{size, 1, []int{size}} }

// lineSpace combines some axes of shape.
func lineSpace(shape graph.Shape, axes []int) Space {
	s := mapSpace(1)
	for axis, length := range shape {
		if length == 1 {
			continue
		}
		combined := slices.Contains(axes, axis)
		if combined != (len(s.runs)%2 == 0) {
			s.runs = append(s.runs, 1)
		}
		s.runs[len(s.runs)-1] *= length
		if combined {
			s.Cols *= length
		} else {
			s.Rows *= length
		}
	}
	return s
}

func (s Space) equal(other Space) bool { return slices.Equal(s.runs, other.runs) }

// Offset returns where, in an array with size elements, the current row or element is.
func (s Space) Offset(b *index.Builder, size int) *index.Expr {
	row := b.Var(Row, s.Rows)
	if size == s.Rows {
		return row
	}
	var lengths [2][]int
	for i, length := range s.runs {
		lengths[i%2] = append(lengths[i%2], length)
	}
	digits := [2]index.Position{b.Unflatten(row, lengths[0]), b.Unflatten(b.Var(Col, s.Cols), lengths[1])}
	at := make(index.Position, len(s.runs))
	for i := range at {
		at[i] = digits[i%2][i/2]
	}
	return b.Flatten(at, s.runs)
}

// OperandPosition returns the element of its first operand that a reduction or Scan takes at the current row and column.
func OperandPosition(b *index.Builder, n *graph.Node) index.Position {
	shape, axes := n.In[0].Shape, n.Attr
	if n.Op == graph.Scan {
		axes = axes[:1]
	}
	kept, combined := slices.Clone(shape), make(graph.Shape, len(axes))
	for i, axis := range axes {
		kept[axis], combined[i] = 1, shape[axis]
	}
	at := b.Unflatten(b.Var(Row, kept.Size()), kept)
	for i, e := range b.Unflatten(b.Var(Col, combined.Size()), combined) {
		at[axes[i]] = e
	}
	return at
}

// SegmentBounds returns the position, in a Segment's starts and ends, of those for its element at.
func SegmentBounds(b *index.Builder, n *graph.Node, at index.Position) index.Position {
	at = slices.Clone(at)
	for axis, length := range n.In[1].Shape {
		if length == 1 {
			at[axis] = b.Const(0)
		}
	}
	return at
}

// ragged reports whether each row is long, and lies in separate runs whose length allows no vectors, as a channel of odd-sized images does.
func (s Space) ragged() bool {
	const vector, shortestRun, longestRun, shortestRow = 4, 32, 16384, 4096
	run := s.runs[len(s.runs)-1]
	return len(s.runs) == 4 && run%vector != 0 && run >= shortestRun && run <= longestRun && s.Cols >= shortestRow
}
