package tensor

import (
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/graph"
)

// Zeros returns a Float32 tensor of zeros. Casting it to another type costs nothing.
func Zeros(shape ...int) *Tensor { return full("Zeros", Float32, 0, shape) }

// Ones returns a Float32 tensor of ones. Casting it to another type costs nothing.
func Ones(shape ...int) *Tensor { return full("Ones", Float32, 1, shape) }

// Full returns a tensor whose every element is v. If d is not a float type, it must hold v.
func Full(d DType, v float64, shape ...int) *Tensor { return full("Full", d, v, shape) }

// ZerosLike returns zeros with t's shape, type and device.
func ZerosLike(t *Tensor) *Tensor { return fullLike("ZerosLike", t, 0) }

// OnesLike returns ones with t's shape, type and device.
func OnesLike(t *Tensor) *Tensor { return fullLike("OnesLike", t, 1) }

// FullLike is Full with t's shape, type and device.
func FullLike(t *Tensor, v float64) *Tensor { return fullLike("FullLike", t, v) }

// create is build for an op that makes a tensor from nothing.
func create(op string, d DType, shape []int, construct func(graph.Shape) (*graph.Node, error)) *Tensor {
	return build(op, func() (*graph.Node, error) {
		own := graph.Shape(slices.Clone(shape))
		if err := validType(d); err != nil {
			return nil, err
		}
		if err := own.Validate(); err != nil {
			return nil, err
		}
		return construct(own)
	})
}

func full(op string, d DType, v float64, shape []int) *Tensor {
	return create(op, d, shape, func(shape graph.Shape) (*graph.Node, error) { return number(d, shape, v) })
}

func fullLike(op string, t *Tensor, v float64) *Tensor {
	result := build(op, func() (*graph.Node, error) { return number(t.DType(), t.shape(), v) }, t)
	result.moment = nil // it does not depend on t's values
	return result
}

// Arange returns the Int64 vector 0, 1, ..., n-1.
func Arange(n int) *Tensor {
	return create("Arange", Int64, []int{n}, func(graph.Shape) (*graph.Node, error) { return iota64(n), nil })
}

func iota64(n int) *graph.Node { return graph.Make(graph.Spec{Op: graph.Iota, Shape: graph.Shape{n}}) }

// ArangeStep returns start, start + step, ... up to but not including stop.
// Floats are worked out in float64. An integer type must hold every element.
func ArangeStep(d DType, start, stop, step float64) *Tensor {
	count := max(math.Ceil((stop-start)/step), 0)
	if step == 0 || math.IsInf(step, 0) || math.IsNaN(count) || count > float64(graph.MaxElements) {
		return fail("ArangeStep", fmt.Errorf("cannot count from %v to %v in steps of %v", start, stop, step))
	}
	return create("ArangeStep", d, []int{int(count)}, func(shape graph.Shape) (*graph.Node, error) {
		if d.IsFloat() || count == 0 {
			return progression(shape, start, step).Cast(d), nil
		}
		for _, v := range []float64{start, start + min(count-1, 1)*step, start + (count-1)*step} {
			if !holds(d, v) {
				return nil, errCannotHold(d, v)
			}
		}
		// Integers wrap, so this is exact even where an intermediate overflows.
		wrapped := func(v float64) *graph.Node {
			bits := graph.FromFloat(Uint64, math.Abs(v))
			if v < 0 {
				bits = -bits
			}
			return spread(Int64, shape, bits)
		}
		return add(wrapped(start), mul(iota64(shape[0]), wrapped(step))).Cast(d), nil
	})
}

// Linspace returns n evenly spaced floats from start to stop, both included.
func Linspace(d DType, start, stop float64, n int) *Tensor {
	return create("Linspace", d, []int{n}, func(shape graph.Shape) (*graph.Node, error) {
		if !d.IsFloat() {
			return nil, errNotFloat(d)
		}
		if n <= 1 {
			return number(d, shape, start)
		}
		y := progression(shape, start, (stop-start)/float64(n-1)).Cast(d)
		return where(is(iota64(n), float64(n-1)), spread(d, shape, graph.FromFloat(d, stop)), y), nil
	})
}

func errNotFloat(d DType) error { return fmt.Errorf("it needs a floating-point type, not %v", d) }

func progression(shape graph.Shape, start, step float64) *graph.Node {
	argument := func(v float64) *graph.Node { return spread(Float64, shape, graph.FromFloat(Float64, v)) }
	return add(argument(start), mul(iota64(shape[0]).Cast(Float64), argument(step)))
}

// Eye returns the Float32 identity matrix of order n.
func Eye(n int) *Tensor { return eye("Eye", n, n, 0) }

// EyeOffset returns a Float32 matrix with ones on diagonal k, which is above the main one if positive.
func EyeOffset(rows, cols, k int) *Tensor { return eye("EyeOffset", rows, cols, k) }

func eye(op string, rows, cols, k int) *Tensor {
	return create(op, Float32, []int{rows, cols}, func(shape graph.Shape) (*graph.Node, error) {
		return compareDiagonal(shape, k, equal).Cast(Float32), nil
	})
}

// Tril zeroes the elements above diagonal k of the last two axes.
func (t *Tensor) Tril(k int) *Tensor { return t.triangle("Tril", k, lessEqual) }

// Triu zeroes the elements below diagonal k of the last two axes.
func (t *Tensor) Triu(k int) *Tensor { return t.triangle("Triu", k, greaterEqual) }

func (t *Tensor) triangle(op string, k int, keep binaryFunc) *Tensor {
	return t.along(op, -2, func(x *graph.Node, _ int) (*graph.Node, error) {
		return where(compareDiagonal(x.Shape, k, keep), x, x.Like(0)), nil
	})
}

// compareDiagonal compares the number of each element's diagonal with k.
func compareDiagonal(shape graph.Shape, k int, f binaryFunc) *graph.Node {
	diagonal := sub(graph.Positions(shape, len(shape)-1), graph.Positions(shape, len(shape)-2))
	return f(diagonal, spread(Int64, shape, graph.FromInt(Int64, int64(k))))
}

// Meshgrid returns, for each of several vectors, its coordinate at every point of
// their grid. With indexing "ij", vector i runs along axis i; "xy" swaps the first two.
func Meshgrid(indexing string, vectors ...*Tensor) []*Tensor {
	return buildEach("Meshgrid", len(vectors), func() ([]*graph.Node, error) {
		axes, shape := axesUpTo(len(vectors)), make(graph.Shape, len(vectors))
		if indexing != "ij" && indexing != "xy" {
			return nil, fmt.Errorf(`the indexing must be "ij" or "xy", not %q`, indexing)
		}
		if indexing == "xy" && len(axes) > 1 {
			axes[0], axes[1] = 1, 0
		}
		for i, v := range vectors {
			if v.Rank() != 1 {
				return nil, fmt.Errorf("it needs vectors, not shape %v", v.shape())
			}
			shape[axes[i]] = v.Size()
		}
		if err := shape.Validate(); err != nil {
			return nil, err
		}
		grids := make([]*graph.Node, len(vectors))
		for i, v := range vectors {
			grids[i] = v.node.Reshape(graph.Line(len(shape), axes[i], v.Size())).Broadcast(shape)
		}
		return grids, nil
	}, vectors...)
}
