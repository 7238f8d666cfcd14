package tensor

import (
	"fmt"
	"slices"

	"github.com/weft/weft/graph"
)

// Take picks elements along axis, which is replaced by the axes of indices.
//
// Here and wherever indices are held in a tensor, they may have any integer type
// and count from the end if negative. One that is out of range makes that run fail with [ErrIndex].
func (t *Tensor) Take(axis int, indices *Tensor) *Tensor {
	return t.along("Take", axis, func(x *graph.Node, axis int) (*graph.Node, error) {
		at, shape, err := indices.acrossAxis("Take", x, axis)
		if err != nil {
			return nil, err
		}
		y, err := gather(x, axis, at)
		if err != nil {
			return nil, err
		}
		return y.Reshape(shape), nil
	}, indices)
}

// TakeAlong picks elements along axis with separate indices for each row, such as
// ArgSort gives. indices has t's rank, and their other axes broadcast.
func (t *Tensor) TakeAlong(axis int, indices *Tensor) *Tensor {
	return t.along("TakeAlong", axis, func(x *graph.Node, axis int) (*graph.Node, error) {
		at, err := indices.alongAxis("TakeAlong", x, axis)
		if err != nil {
			return nil, err
		}
		rows, err := broadcastShapes(x.Shape, at.Shape.With(axis, 1))
		if err != nil {
			return nil, fmt.Errorf("the axes other than %d do not broadcast", axis)
		}
		return gather(x.Broadcast(rows), axis, at)
	}, indices)
}

// Put returns t with updates in the places that Take would read. They are
// broadcast to the shape of Take's result, and of those for one place the last wins.
func (t *Tensor) Put(axis int, indices, updates *Tensor) *Tensor {
	return t.put("Put", axis, indices, updates, overwrite)
}

// PutAdd is Put, but adds every update to its place.
func (t *Tensor) PutAdd(axis int, indices, updates *Tensor) *Tensor {
	return t.put("PutAdd", axis, indices, updates, accumulate)
}

// Scatter returns t with updates in the places that TakeAlong would read. They are
// broadcast to the shape of TakeAlong's result, and of those for one place the last wins.
func (t *Tensor) Scatter(axis int, indices, updates *Tensor) *Tensor {
	return t.scatter("Scatter", axis, indices, updates, overwrite)
}

// ScatterAdd is Scatter, but adds every update to its place.
func (t *Tensor) ScatterAdd(axis int, indices, updates *Tensor) *Tensor {
	return t.scatter("ScatterAdd", axis, indices, updates, accumulate)
}

// OneHot adds a last axis of length classes that is 1 at each of t's labels and
// 0 elsewhere, as Int64. A label outside [0, classes) makes that run fail with [ErrIndex].
func (t *Tensor) OneHot(classes int) *Tensor {
	return build("OneHot", func() (*graph.Node, error) {
		rank := t.Rank()
		shape := graph.Shape(inserted(t.node.Shape, rank, classes))
		if err := shape.Validate(); err != nil {
			return nil, err
		}
		labels, err := t.within("OneHot", 0, classes)
		if err != nil {
			return nil, err
		}
		return equal(labels.Reshape(shape.With(rank, 1)).Broadcast(shape), graph.Positions(shape, rank)).Cast(Int64), nil
	}, t)
}

// BinCount counts how many of t's elements equal each number in [0, length), as Int64.
// Any other makes that run fail with [ErrIndex]. For a weighted count, use PutAdd.
func (t *Tensor) BinCount(length int) *Tensor {
	return build("BinCount", func() (*graph.Node, error) {
		shape := graph.Shape{length}
		if err := shape.Validate(); err != nil {
			return nil, err
		}
		labels, err := t.within("BinCount", 0, length)
		if err != nil {
			return nil, err
		}
		// None is negative, but taking them as PutAdd does lets a sum and a count share one sort.
		labels = t.fromStart(labels, length).Reshape(graph.Shape{t.Size()})
		return scatterInto(shape, graph.Add, 0, labels, labels.Like(1))
	}, t)
}

// SliceAt returns length elements along axis from an offset that is held in a
// tensor, so a compiled function can move it. If they do not fit, or the offset
// is negative, that run fails with [ErrIndex].
func (t *Tensor) SliceAt(axis int, offset *Tensor, length int) *Tensor {
	return t.along("SliceAt", axis, func(x *graph.Node, axis int) (*graph.Node, error) {
		if length < 0 || length > x.Shape[axis] {
			return nil, fmt.Errorf("cannot take %d elements from axis %d, of length %d", length, axis, x.Shape[axis])
		}
		shape := graph.Line(len(x.Shape), axis, length)
		start, err := offset.asOffset("SliceAt", x.Shape[axis]-length, shape)
		if err != nil {
			return nil, err
		}
		return gather(x, axis, add(start, graph.Positions(shape, axis)))
	}, offset)
}

// UpdateAt returns t with part in place of the elements that SliceAt would return.
// part is converted to t's type, and broadcast along the other axes.
// If the result replaces the Var that t came from, only the new part is written.
func (t *Tensor) UpdateAt(axis int, offset, part *Tensor) *Tensor {
	return t.along("UpdateAt", axis, func(x *graph.Node, axis int) (*graph.Node, error) {
		middle, err := part.asPartOf(x, axis)
		if err != nil {
			return nil, err
		}
		start, err := offset.asOffset("UpdateAt", x.Shape[axis]-middle.Shape[axis], nil)
		if err != nil || middle.Shape[axis] == 0 {
			return x, err
		}
		return graph.New(graph.Spec{Op: graph.Update, Attr: []int{axis}}, x, middle, start)
	}, offset, part)
}

func gather(x *graph.Node, axis int, at *graph.Node) (*graph.Node, error) {
	return graph.New(graph.Spec{Op: graph.Gather, Attr: []int{axis}}, x, at)
}

// within returns t as int64 indices that are checked to lie in [low, high).
func (t *Tensor) within(op string, low, high int) (*graph.Node, error) {
	n := t.node
	if !n.DType.IsInteger() {
		return nil, fmt.Errorf("indices must be integers, not %v", n.DType)
	}
	if graph.Within(n, high) {
		return n.Cast(Int64), nil // with no check, Eval need not wait and writes need no condition
	}
	if !n.DType.IsSigned() {
		low = max(low, 0) // which also refuses a huge one that turns negative
	}
	return checked(op, n.Cast(Int64), low, high), nil
}

// asIndices returns t as checked positions on an axis of some length, counted from its start.
func (t *Tensor) asIndices(op string, length int) (*graph.Node, error) {
	at, err := t.within(op, -length, length)
	if err != nil {
		return nil, err
	}
	return t.fromStart(at, length), nil
}

// fromStart resolves the negative ones among at, which are t's checked indices.
func (t *Tensor) fromStart(at *graph.Node, length int) *graph.Node {
	if !t.DType().IsSigned() {
		return at
	}
	return where(below(at, 0), plus(at, float64(length)), at)
}

// asOffset returns t's one element, checked to lie in [0, last], in a shape.
func (t *Tensor) asOffset(op string, last int, shape graph.Shape) (*graph.Node, error) {
	if t.Size() != 1 {
		return nil, fmt.Errorf("the offset must have one element, not shape %v", t.shape())
	}
	start, err := t.within(op, 0, last+1)
	if err != nil {
		return nil, err
	}
	return start.BroadcastScalar(shape), nil
}

// acrossAxis returns t as indices that all of x's rows share, and the shape of what Take picks with them.
func (t *Tensor) acrossAxis(op string, x *graph.Node, axis int) (*graph.Node, graph.Shape, error) {
	at, err := t.asIndices(op, x.Shape[axis])
	if err != nil {
		return nil, nil, err
	}
	shape := slices.Concat(x.Shape[:axis], at.Shape, x.Shape[axis+1:])
	return at.Reshape(graph.Line(len(x.Shape), axis, at.Size())), shape, shape.Validate()
}

// alongAxis returns t as indices for each of x's rows.
func (t *Tensor) alongAxis(op string, x *graph.Node, axis int) (*graph.Node, error) {
	if t.Rank() != len(x.Shape) {
		return nil, fmt.Errorf("the indices must have rank %d, not %d", len(x.Shape), t.Rank())
	}
	return t.asIndices(op, x.Shape[axis])
}

// writer combines x with updates, which go to the positions at along axis.
type writer = func(x *graph.Node, axis int, at, updates *graph.Node) (*graph.Node, error)

func (t *Tensor) put(op string, axis int, indices, updates *Tensor, write writer) *Tensor {
	return t.along(op, axis, func(x *graph.Node, axis int) (*graph.Node, error) {
		at, shape, err := indices.acrossAxis(op, x, axis)
		if err != nil {
			return nil, err
		}
		values, err := updates.assignable(x.DType, shape)
		if err != nil {
			return nil, err
		}
		return write(x, axis, at, values.Reshape(x.Shape.With(axis, at.Size())))
	}, indices, updates)
}

func (t *Tensor) scatter(op string, axis int, indices, updates *Tensor, write writer) *Tensor {
	return t.along(op, axis, func(x *graph.Node, axis int) (*graph.Node, error) {
		at, err := indices.alongAxis(op, x, axis)
		if err != nil {
			return nil, err
		}
		shape := x.Shape.With(axis, at.Shape[axis])
		if !stretches(at.Shape, shape) {
			return nil, fmt.Errorf("the indices, of shape %v, do not broadcast to %v", at.Shape, shape)
		}
		if err := shape.Validate(); err != nil {
			return nil, err
		}
		values, err := updates.assignable(x.DType, shape)
		if err != nil {
			return nil, err
		}
		return write(x, axis, at, values)
	}, indices, updates)
}

func scatterInto(shape graph.Shape, combine graph.Op, axis int, at, values *graph.Node) (*graph.Node, error) {
	return graph.New(graph.Spec{Op: graph.Scatter, Shape: shape, Attr: []int{axis, int(combine)}}, values, at)
}

func accumulate(x *graph.Node, axis int, at, updates *graph.Node) (*graph.Node, error) {
	combine := graph.Add
	if x.DType == Bool {
		combine = graph.Max
	}
	sums, err := scatterInto(x.Shape, combine, axis, at, updates)
	if err != nil {
		return nil, err
	}
	return addOrEither(x, sums), nil
}

func overwrite(x *graph.Node, axis int, at, updates *graph.Node) (*graph.Node, error) {
	if updates.Size() == 0 {
		return x, nil
	}
	// A place that no update goes to gets the lowest int64.
	last, err := scatterInto(at.Shape.With(axis, x.Shape[axis]), graph.Max, axis, at, graph.Positions(at.Shape, axis))
	if err != nil {
		return nil, err
	}
	return where(below(last, 0).Broadcast(x.Shape), x, updates.Gather(axis, last)), nil
}
