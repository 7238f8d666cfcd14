package tensor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/graph"
)

// UpsampleNearest gives the axes of t after [batch, channels] the lengths in size, which may also
// be shorter. Place i takes the element at ⌊i·old/new⌋, worked out in float32 as PyTorch does.
func (t *Tensor) UpsampleNearest(size ...int) *Tensor {
	return t.resize("UpsampleNearest", size, t.DType(), t.DType(), nearest)
}

// UpsampleLinear is UpsampleNearest with linear, bilinear or trilinear interpolation
// between the centres of the elements, and no antialiasing. Integers give Float32.
func (t *Tensor) UpsampleLinear(size ...int) *Tensor {
	return t.interpolate("UpsampleLinear", size, func(places *graph.Node, old, length float64) *graph.Node {
		return maximum(plus(times(plus(places, 0.5), old/length), -0.5), places.Like(0))
	})
}

// UpsampleAligned is UpsampleLinear with PyTorch's align_corners: the first and last elements stay as they are.
func (t *Tensor) UpsampleAligned(size ...int) *Tensor {
	return t.interpolate("UpsampleAligned", size, func(places *graph.Node, old, length float64) *graph.Node {
		return times(places, (old-1)/max(length-1, 1))
	})
}

// resize applies f, in the type working, to each spatial axis whose length changes.
func (t *Tensor) resize(op string, size []int, working, result DType, f func(x *graph.Node, axis, length int) *graph.Node) *Tensor {
	return build(op, func() (*graph.Node, error) {
		if len(size) < 1 || len(size) > 3 || t.Rank() != 2+len(size) {
			return nil, fmt.Errorf("it needs an input [batch, channels] with 1 to 3 more axes, and a length for each of those, not %v", size)
		}
		if err := checkResize(t.node.Shape, size); err != nil {
			return nil, err
		}
		x := t.node.Cast(working)
		for i, length := range slices.Backward(size) {
			if length != x.Shape[2+i] {
				x = f(x, 2+i, length)
			}
		}
		return x.Cast(result), nil
	}, t)
}

// checkResize reports why the axes of x after the first two cannot get the lengths in size.
func checkResize(x graph.Shape, size []int) error {
	if err := checkSettings(len(size), setting{name: "output size", values: size, least: 1}); err != nil {
		return err
	}
	largest := slices.Clone(x)
	for i, length := range size {
		if x[2+i] == 0 || x[2+i] > maxSetting {
			return errors.New("a spatial axis of the input is empty, or longer than 2³⁰")
		}
		largest[2+i] = max(x[2+i], length)
	}
	return largest.Validate()
}

// takeLine takes the same places, clamped to fit, from every line of x along axis.
func takeLine(x *graph.Node, axis int, places *graph.Node) *graph.Node {
	return x.Gather(axis, alongAxis(places, x, axis))
}

// alongAxis lays v's elements along one axis of an array with x's rank.
func alongAxis(v, x *graph.Node, axis int) *graph.Node {
	return v.Reshape(graph.Line(len(x.Shape), axis, v.Size()))
}

func nearest(x *graph.Node, axis, length int) *graph.Node {
	old := x.Shape[axis]
	if length%old == 0 {
		repeated, _ := repeat(x, axis, axis+1, length/old) // resize has checked the shape
		return repeated
	}
	places := graph.Positions(graph.Shape{length}, 0).Cast(Float32)
	return takeLine(x, axis, times(places, float64(float32(old)/float32(length))).Cast(Int64))
}

// interpolate is given where the new places lie among the old ones.
func (t *Tensor) interpolate(op string, size []int, source func(places *graph.Node, old, length float64) *graph.Node) *Tensor {
	result := floatType(t.DType())
	return t.resize(op, size, graph.Widened(result), result, func(x *graph.Node, axis, length int) *graph.Node {
		at := source(graph.Positions(graph.Shape{length}, 0).Cast(x.DType), float64(x.Shape[axis]), float64(length))
		left, share := floor(at).Cast(Int64), sub(at, floor(at))
		term := func(places, weights *graph.Node) *graph.Node {
			return mul(takeLine(x, axis, places), alongAxis(weights, x, axis).Broadcast(x.Shape.With(axis, length)))
		}
		return add(term(left, sub(share.Like(1), share)), term(plus(left, 1), share))
	})
}
