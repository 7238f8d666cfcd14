package tensor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/graph"
)

// MatMul returns the matrix product over the last two axes; the axes before them
// broadcast. A vector counts as a row on the left or a column on the right, and
// that axis is not in the result. 16-bit floats are accumulated in float32.
func (t *Tensor) MatMul(u *Tensor) *Tensor {
	return build("MatMul", func() (*graph.Node, error) {
		if t.Rank() == 0 || u.Rank() == 0 {
			return nil, errors.New("it needs vectors or matrices; use Mul for a single value")
		}
		d, err := numeric.workingType([]*Tensor{t, u})
		if err != nil {
			return nil, err
		}
		a, b := t.node.Cast(d), u.node.Cast(d)
		if u.Rank() == 1 {
			b = b.Reshape(graph.Shape{b.Size(), 1})
		}
		y, err := matMul(a.Reshape(withRank(a.Shape, 2)), b, allowsTF32(t, u))
		if err != nil {
			return nil, err
		}
		shape := y.Shape
		if t.Rank() == 1 {
			shape = without(shape, len(shape)-2)
		}
		if u.Rank() == 1 {
			shape = shape[:len(shape)-1]
		}
		return y.Reshape(shape), nil
	}, t, u)
}

func allowsTF32(ts ...*Tensor) bool {
	return slices.ContainsFunc(ts, func(t *Tensor) bool { return t.tx.open() && t.tx.tf32.Load() })
}

var exactProduct, tf32Product = []int{0}, []int{1}

// matMul multiplies operands of one type and of rank 2 or more.
func matMul(a, b *graph.Node, tf32 bool) (*graph.Node, error) {
	spec := graph.Spec{Op: graph.MatMul, Attr: exactProduct}
	if tf32 && a.DType == Float32 {
		spec.Attr = tf32Product
	}
	left, right := len(a.Shape)-2, len(b.Shape)-2
	if left+right == 0 {
		return graph.New(spec, a, b)
	}
	batch, err := broadcastShapes(a.Shape[:left], b.Shape[:right])
	if err != nil {
		return nil, fmt.Errorf("the batch axes: %w", err)
	}
	if b.Shape[:right].Size() == 1 {
		// Every row of the batch meets the same matrix, so it is one product.
		y, err := graph.New(spec, a.Reshape(graph.Shape{a.Shape[:left+1].Size(), a.Shape[left+1]}), b.Reshape(b.Shape[right:]))
		if err != nil {
			return nil, err
		}
		return reshape(y, slices.Concat(batch, graph.Shape{a.Shape[left], y.Shape[1]}))
	}
	aShape, bShape := slices.Concat(batch, a.Shape[left:]), slices.Concat(batch, b.Shape[right:])
	if err := errors.Join(aShape.Validate(), bShape.Validate()); err != nil {
		return nil, err
	}
	return graph.New(spec, broadcastTo(a, aShape), broadcastTo(b, bShape))
}
