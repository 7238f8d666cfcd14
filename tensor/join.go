package tensor

import (
	"fmt"
	"slices"

	"github.com/weft/weft/graph"
)

// Concat joins tensors along an axis that they have. Their other axes must match.
func Concat(axis int, ts ...*Tensor) *Tensor {
	return buildMany("Concat", func() (*graph.Node, error) {
		resolved, err := ts[0].axis(axis)
		if err != nil {
			return nil, err
		}
		nodes, err := promoted(ts...)
		if err != nil {
			return nil, err
		}
		return concat(resolved, nodes...)
	}, ts)
}

// Stack joins tensors of one shape along a new axis.
func Stack(axis int, ts ...*Tensor) *Tensor {
	return buildMany("Stack", func() (*graph.Node, error) {
		position, err := newAxis(axis, ts[0].Rank())
		if err != nil {
			return nil, err
		}
		nodes, err := promoted(ts...)
		if err != nil {
			return nil, err
		}
		shape := inserted(ts[0].shape(), position, 1)
		for i, n := range nodes {
			if !slices.Equal(n.Shape, ts[0].shape()) {
				return nil, fmt.Errorf("tensor %d has shape %v, but the first has %v", i, n.Shape, ts[0].shape())
			}
			nodes[i] = n.Reshape(shape)
		}
		return concat(position, nodes...)
	}, ts)
}

// promoted returns ts in their joint type.
func promoted(ts ...*Tensor) ([]*graph.Node, error) {
	nodes := make([]*graph.Node, len(ts))
	d, err := resultType(ts...)
	for i := 0; i < len(ts) && err == nil; i++ {
		nodes[i], err = ts[i].as(d)
	}
	return nodes, err
}

func concat(axis int, nodes ...*graph.Node) (*graph.Node, error) {
	if len(nodes) == 1 {
		return nodes[0], nodes[0].Shape.Validate()
	}
	length := 0
	for _, n := range nodes {
		if axis < len(n.Shape) {
			if length += n.Shape[axis]; length > graph.MaxElements {
				return nil, graph.Shape{length}.Validate()
			}
		}
	}
	return graph.New(graph.Spec{Op: graph.Concat, Attr: []int{axis}}, nodes...)
}

// concatFilled is concat for pieces that fit together, some of which may be empty.
func concatFilled(axis int, nodes ...*graph.Node) (*graph.Node, error) {
	first := nodes[0]
	if nodes = slices.DeleteFunc(nodes, func(n *graph.Node) bool { return n.Shape[axis] == 0 }); len(nodes) == 0 {
		return first, nil
	}
	return concat(axis, nodes...)
}

// Roll moves the elements shift places up an axis. Those that pass the end come in at the start.
func (t *Tensor) Roll(axis, shift int) *Tensor {
	return t.along("Roll", axis, func(x *graph.Node, axis int) (*graph.Node, error) {
		length := x.Shape[axis]
		moved := int(graph.FloorMod(int64(shift), int64(length)))
		return concatFilled(axis, sliceOf(x, axis, length-moved, moved), sliceOf(x, axis, 0, length-moved))
	})
}

// Pad adds elements equal to value before and after an axis.
func (t *Tensor) Pad(axis, before, after int, value float64) *Tensor {
	return t.along("Pad", axis, func(x *graph.Node, axis int) (*graph.Node, error) {
		if min(before, after) < 0 || max(before, after) > graph.MaxElements {
			return nil, fmt.Errorf("cannot add %d and %d elements", before, after)
		}
		if err := x.Shape.With(axis, before+x.Shape[axis]+after).Validate(); err != nil {
			return nil, err
		}
		if !holds(x.DType, value) {
			return nil, errCannotHold(x.DType, value)
		}
		fill := graph.FromFloat(x.DType, value)
		if fill == 0 {
			return x.Pad(axis, before, after, 0), nil
		}
		edge := func(length int) *graph.Node { return spread(x.DType, x.Shape.With(axis, length), fill) }
		return concatFilled(axis, edge(before), x, edge(after))
	})
}

// Update returns t with part in place of the elements along axis from start on,
// which counts from the end if negative. part is as for [Tensor.UpdateAt].
func (t *Tensor) Update(axis, start int, part *Tensor) *Tensor {
	return t.along("Update", axis, func(x *graph.Node, axis int) (*graph.Node, error) {
		middle, err := part.asPartOf(x, axis)
		if err != nil {
			return nil, err
		}
		length, count, first := x.Shape[axis], middle.Shape[axis], start
		if first < 0 {
			first += length
		}
		if first < 0 || first > length-count {
			return nil, fmt.Errorf("%w: %d elements from %d do not fit a length of %d", ErrIndex, count, start, length)
		}
		return concatFilled(axis, sliceOf(x, axis, 0, first), middle, sliceOf(x, axis, first+count, length-first-count))
	}, part)
}

// asPartOf returns t as a replacement for a slice of x along axis.
func (t *Tensor) asPartOf(x *graph.Node, axis int) (*graph.Node, error) {
	count := withRank(t.node.Shape, len(x.Shape))[axis]
	if count > x.Shape[axis] {
		return nil, fmt.Errorf("%d elements do not fit axis %d, of length %d", count, axis, x.Shape[axis])
	}
	return t.assignable(x.DType, x.Shape.With(axis, count))
}

// assignable returns t as values to be written into an array, whose type they must not raise in kind.
func (t *Tensor) assignable(d DType, shape graph.Shape) (*graph.Node, error) {
	if kind(t.DType()) > kind(d) {
		return nil, fmt.Errorf("cannot write %v elements among %v ones; Cast first", t.DType(), d)
	}
	n, err := t.as(d)
	if err != nil {
		return nil, err
	}
	return fitTo(n, shape)
}
