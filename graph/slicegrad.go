package graph

import (
	"cmp"
	"slices"
)

// piece is the gradient of a run of neighbouring elements along one axis.
type piece struct {
	axis, start int
	grad        *Node
}

func (p piece) end() int { return p.start + p.grad.Shape[p.axis] }

// pieceOf returns the gradient g of y as a piece of x's, if y is a slice that makes it one.
func pieceOf(g, y, x *Node) (p piece, ok bool) {
	if y.Op != Slice || g.Size() == 0 {
		return p, false
	}
	for axis, count := range y.Shape {
		cut := count != x.Shape[axis]
		if y.Attr[2*axis+1] != 1 || cut && ok {
			return p, false
		}
		if cut {
			p, ok = piece{axis, y.Attr[2*axis], g}, true
		}
	}
	return p, ok
}

// joinPieces returns terms that add up to x's gradient. Pieces that do not overlap make
// one term, since padding each of an array's n parts would cost n times its size.
func joinPieces(pieces []piece, x *Node) (terms []*Node) {
	slices.SortStableFunc(pieces, func(a, b piece) int { return cmp.Or(a.axis-b.axis, a.start-b.start) })
	var row []piece
	for _, p := range pieces {
		switch last := len(row) - 1; {
		case last < 0 || p.axis == row[last].axis && p.start >= row[last].end():
			row = append(row, p)
		case p.axis != row[last].axis:
			terms, row = append(terms, inRow(row, x)), []piece{p}
		case p.start == row[last].start && p.end() == row[last].end():
			row[last].grad = add(row[last].grad, p.grad)
		default:
			terms = append(terms, inRow([]piece{p}, x))
		}
	}
	return append(terms, inRow(row, x))
}

// inRow lays pieces that are in order along one axis in an array like x, with zeros between them.
func inRow(row []piece, x *Node) *Node {
	axis, first, end := row[0].axis, row[0].start, row[0].end()
	parts := []*Node{row[0].grad}
	for _, p := range row[1:] {
		parts, end = append(parts, p.grad.Pad(axis, p.start-end, 0, 0)), p.end()
	}
	joined := parts[0]
	if len(parts) > 1 {
		joined = Make(Spec{Op: Concat, Attr: []int{axis}}, parts...)
	}
	return joined.Pad(axis, first, x.Shape[axis]-end, 0)
}
