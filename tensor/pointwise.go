package tensor

import (
	"errors"
	"fmt"

	"github.com/weft/weft/graph"
)

// domain says which types a pointwise op works in.
type domain uint8

const (
	anyType  domain = iota
	numeric         // all but Bool
	floating        // others become Float32
	bitwise         // integers and Bool
	integral        // integers
	logical         // others become Bool
)

// resolve returns the type to work in, given the promoted type of the operands.
func (on domain) resolve(d DType) (DType, error) {
	switch {
	case on == floating:
		return floatType(d), nil
	case on == logical:
		return Bool, nil
	case on == numeric && d == Bool:
		return d, errors.New("it needs numbers, not bool; Cast first, or use a logical op")
	case on == bitwise && d.IsFloat(), on == integral && !d.IsInteger():
		return d, fmt.Errorf("it needs integers, not %v", d)
	}
	return d, nil
}

func allWeak(ts ...*Tensor) bool {
	for _, t := range ts {
		if t.weak == nil {
			return false
		}
	}
	return true
}

// pointwise is build for an op whose result is a Scalar if its operands all are.
func pointwise(op string, construct func() (*graph.Node, error), operands ...*Tensor) *Tensor {
	result := build(op, construct, operands...)
	if result.err == nil && allWeak(operands...) {
		if result.weak = result.node; result.weak.DType == Float64 {
			result.node = result.weak.Cast(Float32)
		}
	}
	return result
}

// workingType returns the type in which an op on ts and some Go numbers is done.
func (on domain) workingType(ts []*Tensor, numbers ...float64) (d DType, err error) {
	weak := allWeak(ts...)
	if weak {
		for i := 0; i < len(ts) && err == nil; i++ {
			d, err = promote(d, ts[i].weak.DType)
		}
	} else {
		d, err = resultType(ts...)
	}
	if err != nil && on != floating && on != logical {
		return d, err
	}
	wasFloat := d.IsFloat()
	for _, v := range numbers {
		d = typeWithNumber(d, v)
	}
	if d, err = on.resolve(d); weak && d.IsFloat() && !wasFloat {
		d = Float64 // a Scalar keeps its full precision
	}
	return d, err
}

// unary applies f to t in the type that on chooses.
func (t *Tensor) unary(op string, on domain, f unaryFunc) *Tensor {
	return pointwise(op, func() (*graph.Node, error) {
		d, err := on.workingType([]*Tensor{t})
		if err != nil {
			return nil, err
		}
		return f(t.precise().Cast(d)), nil
	}, t)
}

// binary applies f to t and u, promoted and broadcast.
func (t *Tensor) binary(op string, u *Tensor, on domain, f binaryFunc) *Tensor {
	return pointwise(op, func() (*graph.Node, error) {
		d, err := on.workingType([]*Tensor{t, u})
		if err != nil {
			return nil, err
		}
		exact := d
		if t.weak != nil || u.weak != nil {
			exact = graph.Widened(d)
		}
		a, b, err := alignPair(exact, t, u)
		if err != nil {
			return nil, err
		}
		return f(a, b).Cast(d), nil
	}, t, u)
}

// withNumber is binary for a Go number, which is not rounded to a 16-bit float.
func (t *Tensor) withNumber(op string, v float64, on domain, f binaryFunc) *Tensor {
	return pointwise(op, func() (*graph.Node, error) {
		d, err := on.workingType([]*Tensor{t}, v)
		if err != nil {
			return nil, err
		}
		b, err := number(graph.Widened(d), t.node.Shape, v)
		if err != nil {
			return nil, err
		}
		return f(t.precise().Cast(b.DType), b).Cast(d), nil
	}, t)
}

// alignPair gives two operands the type d and one shape.
func alignPair(d DType, t, u *Tensor) (a, b *graph.Node, err error) {
	var nodes [2]*graph.Node
	err = align(nodes[:], d, t.node.Shape, t, u)
	return nodes[0], nodes[1], err
}

// align sets nodes to ts with the type d, broadcast with each other and with shape.
func align(nodes []*graph.Node, d DType, shape graph.Shape, ts ...*Tensor) error {
	shape, err := jointShape(shape, ts...)
	for i := 0; i < len(ts) && err == nil; i++ {
		if nodes[i], err = ts[i].as(d); err == nil {
			nodes[i] = broadcastTo(nodes[i], shape)
		}
	}
	return err
}
