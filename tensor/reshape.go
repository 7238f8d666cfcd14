package tensor

import (
	"fmt"
	"slices"

	"github.com/weft/weft/graph"
)

// Reshape returns t's elements, in row-major order, in another shape. One length may be -1, to be inferred.
func (t *Tensor) Reshape(shape ...int) *Tensor {
	return build("Reshape", func() (*graph.Node, error) {
		full, err := inferShape(shape, t.Size())
		if err != nil {
			return nil, err
		}
		return t.node.Reshape(full), nil
	}, t)
}

// Flatten returns t's elements as a vector.
func (t *Tensor) Flatten() *Tensor {
	return build("Flatten", func() (*graph.Node, error) { return flatten(t.node), nil }, t)
}

func flatten(x *graph.Node) *graph.Node { return x.Reshape(graph.Shape{x.Size()}) }

// reshape is Reshape for a shape that may have too many axes.
func reshape(x *graph.Node, shape graph.Shape) (*graph.Node, error) {
	if err := shape.Validate(); err != nil {
		return nil, err
	}
	return x.Reshape(shape), nil
}

// ExpandDims inserts an axis of length 1, which has the position axis in the result.
func (t *Tensor) ExpandDims(axis int) *Tensor {
	return build("ExpandDims", func() (*graph.Node, error) {
		position, err := newAxis(axis, t.Rank())
		if err != nil {
			return nil, err
		}
		return reshape(t.node, inserted(t.node.Shape, position, 1))
	}, t)
}

// newAxis resolves the position of an axis that is to be added to rank others.
func newAxis(axis, rank int) (int, error) {
	if axis < -rank-1 || axis > rank {
		return 0, fmt.Errorf("axis %d is out of range for a result of rank %d", axis, rank+1)
	}
	return (axis + rank + 1) % (rank + 1), nil
}

func inserted(list []int, position, v int) []int {
	return slices.Insert(slices.Clip(list), position, v)
}

// Squeeze removes axes, which must have length 1. Given none, it removes every such axis.
func (t *Tensor) Squeeze(axes ...int) *Tensor {
	return build("Squeeze", func() (*graph.Node, error) {
		chosen, err := t.axesOrAll(axes)
		if err != nil {
			return nil, err
		}
		long := func(axis int) bool { return t.node.Shape[axis] != 1 }
		if i := slices.IndexFunc(chosen, long); i >= 0 && len(axes) > 0 {
			return nil, fmt.Errorf("axis %d has length %d, not 1", chosen[i], t.Dim(chosen[i]))
		}
		return t.node.Reshape(without(t.node.Shape, slices.DeleteFunc(chosen, long)...)), nil
	}, t)
}

// T transposes a matrix, or each of a batch: it swaps the last two axes. With fewer it changes nothing.
func (t *Tensor) T() *Tensor {
	return build("T", func() (*graph.Node, error) {
		rank := t.Rank()
		return t.node.SwapAxes(max(rank-2, 0), max(rank-1, 0)), nil
	}, t)
}

// Permute reorders the axes: axis i of the result is axes[i] of t.
func (t *Tensor) Permute(axes ...int) *Tensor {
	return build("Permute", func() (*graph.Node, error) {
		order, err := t.distinctAxes(axes)
		if err != nil {
			return nil, err
		}
		if len(order) != t.Rank() {
			return nil, fmt.Errorf("it needs all %d axes, not %d", t.Rank(), len(order))
		}
		return permute(t.node, order), nil
	}, t)
}

func permute(x *graph.Node, order []int) *graph.Node {
	if slices.IsSorted(order) {
		return x
	}
	return x.Permute(order)
}

// SwapAxes exchanges two axes.
func (t *Tensor) SwapAxes(a, b int) *Tensor {
	return t.rearrange("SwapAxes", a, b, (*graph.Node).SwapAxes)
}

// MoveAxis moves one axis to another position, and keeps the rest in order.
func (t *Tensor) MoveAxis(from, to int) *Tensor { return t.rearrange("MoveAxis", from, to, moveAxis) }

func moveAxis(x *graph.Node, from, to int) *graph.Node {
	return permute(x, inserted(without(axesUpTo(len(x.Shape)), from), to, from))
}

func (t *Tensor) rearrange(op string, a, b int, f func(x *graph.Node, a, b int) *graph.Node) *Tensor {
	return t.along(op, a, func(x *graph.Node, a int) (*graph.Node, error) {
		b, err := t.axis(b)
		if err != nil {
			return nil, err
		}
		return f(x, a, b), nil
	})
}

// Repeat repeats each element along axis count times in a row.
func (t *Tensor) Repeat(axis, count int) *Tensor {
	return t.along("Repeat", axis, func(x *graph.Node, axis int) (*graph.Node, error) { return repeat(x, axis, axis+1, count) })
}

// Tile repeats the whole of t counts[i] times along each axis. The counts are
// matched with the axes from the end, and any extra ones add leading axes.
func (t *Tensor) Tile(counts ...int) *Tensor {
	return build("Tile", func() (x *graph.Node, err error) {
		if len(counts) > graph.MaxRank {
			return nil, graph.Shape(counts).Validate()
		}
		x = t.node.Reshape(withRank(t.node.Shape, len(counts)))
		for axis, count := range withRank(counts, len(x.Shape)) {
			if x, err = repeat(x, axis, axis, count); err != nil {
				return nil, err
			}
		}
		return x, nil
	}, t)
}

// repeat makes count copies along a new axis at position, which is beside axis, and merges the two.
func repeat(x *graph.Node, axis, position, count int) (*graph.Node, error) {
	if count == 1 {
		return x, nil
	}
	if count < 0 || count > graph.MaxElements/max(x.Shape[axis], 1) {
		return nil, fmt.Errorf("cannot make %d copies", count)
	}
	shape := x.Shape.With(axis, x.Shape[axis]*count)
	if err := shape.Validate(); err != nil {
		return nil, err
	}
	if x.Size() == 0 {
		return x.Reshape(shape), nil
	}
	if len(shape) == graph.MaxRank {
		x, position = x.Reshape(x.Shape.Around(axis)), position-axis+1 // to make room for the new axis
	}
	return x.Reshape(inserted(x.Shape, position, 1)).Broadcast(inserted(x.Shape, position, count)).Reshape(shape), nil
}
