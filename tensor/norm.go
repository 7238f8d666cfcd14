package tensor

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/graph"
)

// VectorNorm returns (Σ |t|ᵖ)^(1/p) along axes, or all of them if none is given: for p = 2
// the Euclidean length, and for +Inf the largest magnitude. p must be positive.
// The gradient of a zero vector is 0, where that of Square, Sum and Sqrt is NaN.
func (t *Tensor) VectorNorm(p float64, axes ...int) *Tensor {
	return t.reduce("VectorNorm", axes, dropAxes, vectorNorm(p))
}

// VectorNormKeep is VectorNorm, but the axes stay, with length 1.
func (t *Tensor) VectorNormKeep(p float64, axes ...int) *Tensor {
	return t.reduce("VectorNormKeep", axes, keepAxes, vectorNorm(p))
}

func vectorNorm(p float64) reducer {
	return func(x *graph.Node, axes []int) (*graph.Node, error) {
		var norm *graph.Node
		switch wide := wideFloat(x); {
		case p <= 0 || math.IsNaN(p):
			return nil, fmt.Errorf("the order must be positive, not %v", p)
		case p == 1 || x.Size() == 0 || len(axes) == 0:
			norm = abs(wide).Reduce(graph.ReduceSum, axes...)
		case p == 2:
			norm = exceptAtZero(sumOfSquares(wide, axes...), sqrt)
		case math.IsInf(p, 1):
			norm = abs(wide).Reduce(graph.ReduceMax, axes...)
		default:
			sum := pow(abs(wide), wide.Like(p)).Reduce(graph.ReduceSum, axes...)
			norm = exceptAtZero(sum, func(x *graph.Node) *graph.Node { return pow(x, x.Like(1/p)) })
		}
		return norm.Cast(floatType(x.DType)), nil
	}
}

// CDist returns the Euclidean distance from each row of t, [..., m, d], to each row of u,
// [..., n, d], as [..., m, n]. The batch axes broadcast, and a distance of 0 has a gradient of 0.
//
// If d is above 8 it uses a matrix product, as PyTorch does past 25 rows. That is quicker, but in float32 loses
// distances below about 1/1000 of the rows' norms. To keep those, take VectorNorm of the differences.
func (t *Tensor) CDist(u *Tensor) *Tensor {
	return build("CDist", func() (*graph.Node, error) {
		if t.Rank() < 2 || u.Rank() < 2 || t.Dim(-1) != u.Dim(-1) {
			return nil, errors.New("it needs points in rows of one length: [..., m, d] and [..., n, d]")
		}
		d, err := anyType.workingType([]*Tensor{t, u})
		if err != nil {
			return nil, err
		}
		d = floatType(d)
		const fewCoordinates = 8
		squares := squaresByProduct
		if t.Dim(-1) <= fewCoordinates {
			squares = squaresByDifference
		}
		y, err := squares(t.node.Cast(graph.Widened(d)), u.node.Cast(graph.Widened(d)))
		if err != nil {
			return nil, err
		}
		return withSlope(y, sqrt(y), func(_, root *graph.Node) *graph.Node {
			return exceptAtZero(root, func(root *graph.Node) *graph.Node { return div(root.Like(0.5), root) })
		}).Cast(d), nil
	}, t, u)
}

func squaresByDifference(a, b *graph.Node) (*graph.Node, error) {
	a, b = a.Reshape(inserted(a.Shape, len(a.Shape)-1, 1)), b.Reshape(inserted(b.Shape, len(b.Shape)-2, 1))
	pairs, err := broadcastShapes(a.Shape, b.Shape)
	if err != nil {
		return nil, errors.New("the batch axes do not broadcast")
	}
	if err := pairs.Validate(); err != nil {
		return nil, err
	}
	last := len(pairs) - 1
	return sumOfSquares(sub(broadcastTo(a, pairs), broadcastTo(b, pairs)), last).Reshape(slices.Clone(pairs[:last])), nil
}

func squaresByProduct(a, b *graph.Node) (*graph.Node, error) {
	last := len(b.Shape) - 1
	y, err := matMul(a, times(b, -2).SwapAxes(last-1, last), false)
	if err != nil {
		return nil, err
	}
	y = add(y, broadcastTo(sumOfSquares(b, last).SwapAxes(last-1, last), y.Shape))
	y = add(y, broadcastTo(sumOfSquares(a, len(a.Shape)-1), y.Shape))
	return maximum(y, y.Like(0)), nil
}

func sumOfSquares(x *graph.Node, axes ...int) *graph.Node {
	return square(x).Reduce(graph.ReduceSum, axes...)
}

// exceptAtZero is f(x), except that at 0 it and all its derivatives are 0.
func exceptAtZero(x *graph.Node, f unaryFunc) *graph.Node {
	zero := is(x, 0)
	return where(zero, x.Like(0), f(where(zero, x.Like(1), x)))
}
