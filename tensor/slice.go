package tensor

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/graph"
)

// End is a slice bound past the last element of any axis, and -End is one before the first.
const End = math.MaxInt

// Slice returns t[start:stop] along axis. As in Python, a negative bound counts
// from the end, and one that is out of range is moved to the edge.
func (t *Tensor) Slice(axis, start, stop int) *Tensor { return t.slice("Slice", axis, start, stop, 1) }

// SliceStep returns Python's t[start:stop:step] along axis. To walk backwards
// through the first element, stop at -End.
func (t *Tensor) SliceStep(axis, start, stop, step int) *Tensor {
	return t.slice("SliceStep", axis, start, stop, step)
}

func (t *Tensor) slice(op string, axis, start, stop, step int) *Tensor {
	return t.along(op, axis, func(x *graph.Node, axis int) (*graph.Node, error) {
		if step == 0 {
			return nil, errors.New("the step cannot be 0")
		}
		length := x.Shape[axis]
		step := min(max(step, -length-1), length+1)
		edge := min(max(step, -1), 0)
		clamp := func(bound int) int {
			if bound < 0 {
				bound += length
			}
			return min(max(bound, edge), length+edge)
		}
		first := clamp(start)
		count := max(-int(graph.FloorDiv(int64(first-clamp(stop)), int64(step))), 0)
		if step == 1 || count <= 1 {
			return sliceOf(x, axis, first, count), nil
		}
		return x.Slice(axis, first, count, step), nil
	})
}

// sliceOf takes count neighbouring elements along axis.
func sliceOf(x *graph.Node, axis, start, count int) *graph.Node {
	switch count {
	case x.Shape[axis]:
		return x
	case 0:
		start = 0
	}
	return x.Slice(axis, start, count, 1)
}

// Index returns element i along axis, which it removes. A negative i counts from the end.
func (t *Tensor) Index(axis, i int) *Tensor {
	return t.along("Index", axis, func(x *graph.Node, axis int) (*graph.Node, error) {
		length := x.Shape[axis]
		if i < -length || i >= length {
			return nil, fmt.Errorf("%w: %d is not in [%d, %d)", ErrIndex, i, -length, length)
		}
		return elementOf(x, axis, (i+length)%length), nil
	})
}

func elementOf(x *graph.Node, axis, i int) *graph.Node {
	return sliceOf(x, axis, i, 1).Reshape(without(x.Shape, axis))
}

// Flip reverses axes, or all of them if none is given.
func (t *Tensor) Flip(axes ...int) *Tensor {
	return build("Flip", func() (*graph.Node, error) {
		x := t.node
		chosen, err := t.axesOrAll(axes)
		for _, axis := range chosen {
			if x.Shape[axis] > 1 {
				x = x.Flip(axis)
			}
		}
		return x, err
	}, t)
}

// Diagonal returns diagonal k of the last two axes, which is above the main one if positive.
func (t *Tensor) Diagonal(k int) *Tensor {
	return t.along("Diagonal", -2, func(x *graph.Node, _ int) (*graph.Node, error) { return diagonal(x, k), nil })
}

func diagonal(x *graph.Node, k int) *graph.Node {
	axis := len(x.Shape) - 2
	rows, cols := x.Shape[axis], x.Shape[axis+1]
	k = min(max(k, -rows), cols)
	row, col := max(-k, 0), max(k, 0)
	flat, count := x.Reshape(x.Shape[:axis+1].With(axis, rows*cols)), min(rows-row, cols-col)
	if count == 0 {
		return sliceOf(flat, axis, 0, 0)
	}
	return flat.Slice(axis, row*cols+col, count, cols+1)
}

// maxParts limits the tensors that one call returns.
const maxParts = 1 << 20

func errParts(n int) error { return fmt.Errorf("it can make 1 to %d parts, not %d", maxParts, n) }

// Split cuts axis into parts of the given lengths, which must add up to its own.
func (t *Tensor) Split(axis int, lengths ...int) []*Tensor {
	return t.parts("Split", axis, max(len(lengths), 1), func(x *graph.Node, axis int) ([]*graph.Node, error) {
		return split(x, axis, lengths)
	})
}

// Chunk cuts axis into n parts of one length.
func (t *Tensor) Chunk(axis, n int) []*Tensor {
	if n < 1 || n > maxParts {
		return []*Tensor{Fail("Chunk", errParts(n), t)}
	}
	return t.parts("Chunk", axis, n, func(x *graph.Node, axis int) ([]*graph.Node, error) {
		if x.Shape[axis]%n != 0 {
			return nil, fmt.Errorf("axis %d does not divide into %d equal parts; use Split", axis, n)
		}
		return split(x, axis, slices.Repeat([]int{x.Shape[axis] / n}, n))
	})
}

// Unstack returns each element along axis. If it fails, it returns tensors that carry the error, at least one.
func (t *Tensor) Unstack(axis int) []*Tensor {
	if t.Dim(axis) > maxParts {
		return []*Tensor{Fail("Unstack", errParts(t.Dim(axis)), t)}
	}
	return t.parts("Unstack", axis, max(t.Dim(axis), 1), func(x *graph.Node, axis int) ([]*graph.Node, error) {
		elements := make([]*graph.Node, x.Shape[axis])
		for i := range elements {
			elements[i] = elementOf(x, axis, i)
		}
		return elements, nil
	})
}

// parts is along for an op with several results.
func (t *Tensor) parts(op string, axis, count int, construct func(x *graph.Node, axis int) ([]*graph.Node, error)) []*Tensor {
	return buildEach(op, count, func() ([]*graph.Node, error) {
		resolved, err := t.axis(axis)
		if err != nil {
			return nil, err
		}
		return construct(t.node, resolved)
	}, t)
}

func split(x *graph.Node, axis int, lengths []int) ([]*graph.Node, error) {
	pieces, start := make([]*graph.Node, 0, len(lengths)), 0
	for _, length := range lengths {
		if length < 0 || length > x.Shape[axis]-start {
			break
		}
		pieces, start = append(pieces, sliceOf(x, axis, start, length)), start+length
	}
	if len(pieces) != len(lengths) || start != x.Shape[axis] {
		return nil, fmt.Errorf("cannot cut axis %d, of length %d, into lengths %v", axis, x.Shape[axis], lengths)
	}
	return pieces, nil
}
