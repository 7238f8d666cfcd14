package graph

import (
	"fmt"
	"slices"
)

// The functions here build nodes for gradient rules and rewrites, whose
// operands are right by construction. A mistake is a bug in Weft, and panics.

// Make is New for operands known to be valid.
func Make(s Spec, in ...*Node) *Node {
	n := s.node(in)
	if err := definitions[n.Op].rule(n); err != nil {
		panic(fmt.Sprintf("weft: internal error: %v: %v", s.Op, err))
	}
	return n.located()
}

// Map applies a pointwise op.
func Map(op Op, in ...*Node) *Node { return Make(Spec{Op: op}, in...) }

// Fill returns a constant array.
func Fill(d DType, shape Shape, v Bits) *Node {
	return Make(Spec{Op: Const, DType: d, Shape: shape, Bits: v})
}

// Like returns a constant with n's shape and type.
func (n *Node) Like(v float64) *Node { return Fill(n.DType, n.Shape, FromFloat(n.DType, v)) }

// Positions returns an int64 array whose elements are their own position along axis.
func Positions(shape Shape, axis int) *Node {
	return Make(Spec{Op: Iota, Shape: Shape{shape[axis]}}).Reshape(Line(len(shape), axis, shape[axis])).Broadcast(shape)
}

// Cast converts n to another type.
func (n *Node) Cast(d DType) *Node {
	if n.DType == d {
		return n
	}
	return Make(Spec{Op: Cast, DType: d}, n)
}

// Reshape returns n's elements in another shape.
func (n *Node) Reshape(shape Shape) *Node { return n.resized(Reshape, shape) }

// Broadcast stretches n's axes of length 1.
func (n *Node) Broadcast(shape Shape) *Node { return n.resized(Broadcast, shape) }

// BroadcastScalar repeats n's only element.
func (n *Node) BroadcastScalar(shape Shape) *Node {
	return n.Reshape(slices.Repeat([]int{1}, len(shape))).Broadcast(shape)
}

func (n *Node) resized(op Op, shape Shape) *Node {
	if slices.Equal(n.Shape, shape) {
		return n
	}
	return Make(Spec{Op: op, Shape: shape}, n)
}

// Permute reorders n's axes.
func (n *Node) Permute(axes []int) *Node { return Make(Spec{Op: Permute, Attr: axes}, n) }

// SwapAxes exchanges two axes.
func (n *Node) SwapAxes(a, b int) *Node {
	if a == b {
		return n
	}
	axes := make([]int, len(n.Shape))
	for i := range axes {
		axes[i] = i
	}
	axes[a], axes[b] = b, a
	return n.Permute(axes)
}

// Slice takes count elements along axis, step apart.
func (n *Node) Slice(axis, start, count, step int) *Node {
	attr := slices.Repeat([]int{0, 1}, len(n.Shape))
	attr[2*axis], attr[2*axis+1] = start, step
	return Make(Spec{Op: Slice, Shape: n.Shape.With(axis, count), Attr: attr}, n)
}

// Flip reverses an axis.
func (n *Node) Flip(axis int) *Node { return n.Slice(axis, n.Shape[axis]-1, n.Shape[axis], -1) }

// Pad adds elements equal to fill around an axis.
func (n *Node) Pad(axis, before, after int, fill Bits) *Node {
	if before+after == 0 {
		return n
	}
	if fill != 0 {
		edge := func(length int) *Node { return Fill(n.DType, n.Shape.With(axis, length), fill) }
		return Make(Spec{Op: Concat, Attr: []int{axis}}, edge(before), n, edge(after))
	}
	attr := make([]int, len(n.Shape))
	attr[axis] = before
	return Make(Spec{Op: Pad, Shape: n.Shape.With(axis, before+n.Shape[axis]+after), Attr: attr}, n)
}

// Delay moves n's elements count places up an axis, and brings in fill.
func (n *Node) Delay(axis, count int, fill Bits) *Node {
	return n.Pad(axis, count, 0, fill).Slice(axis, 0, n.Shape[axis], 1)
}

// Gather picks n's elements along axis.
func (n *Node) Gather(axis int, indices *Node) *Node {
	return Make(Spec{Op: Gather, Attr: []int{axis}}, n, indices)
}

// Reduce applies a reduction, keeping the axes with length 1.
func (n *Node) Reduce(op Op, axes ...int) *Node {
	if len(axes) == 0 {
		return n
	}
	return Make(Spec{Op: op, Attr: axes}, n)
}

// ReduceAll applies a reduction to every element and returns an array of rank 0.
func (n *Node) ReduceAll(op Op) *Node { return n.Reshape(Shape{n.Size()}).Reduce(op, 0).Reshape(nil) }

// Scan returns the running sum or product along axis.
func (n *Node) Scan(combine Op, axis int) *Node {
	return Make(Spec{Op: Scan, Attr: []int{axis, int(combine)}}, n)
}

// SearchSorted counts, for each element of values, the elements of sorted along
// axis that satisfy before(element, value). Those must come first.
func SearchSorted(sorted, values *Node, axis int, before func(element, value *Node) *Node) *Node {
	count := Fill(Int64, values.Shape, 0)
	for length := sorted.Shape[axis]; length > 0; length /= 2 {
		skip := (length + 1) / 2
		probe := sorted.Gather(axis, Map(Add, count, count.Like(float64(skip-1))))
		count = Map(Where, before(probe, values), Map(Add, count, count.Like(float64(skip))), count)
	}
	return count
}

// ArgSort32 returns the order that sorts the last axis of keys, which are
// integers in [0, 2³²). Equal keys stay in order.
func ArgSort32(keys *Node) *Node {
	_, order := SplitSorted(Make(Spec{Op: Sort, Attr: []int{0, min(32, 8*keys.DType.Size())}}, keys.Cast(Uint32)))
	return order
}

// SplitSorted returns the keys and the positions that a Sort holds, as int64s.
func SplitSorted(n *Node) (keys, order *Node) {
	return Map(Shr, n, n.Like(32)).Cast(Int64), n.Cast(Uint32).Cast(Int64)
}
