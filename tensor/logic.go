package tensor

import (
	"fmt"
	"math"

	"github.com/weft/weft/graph"
)

// Equal returns t == u, as Bool.
func (t *Tensor) Equal(u *Tensor) *Tensor { return t.compare("Equal", u, equal) }

// EqualScalar returns t == v, as Bool.
func (t *Tensor) EqualScalar(v float64) *Tensor { return t.compareNumber("EqualScalar", v, equal) }

// NotEqual returns t != u, as Bool.
func (t *Tensor) NotEqual(u *Tensor) *Tensor { return t.compare("NotEqual", u, notEqual) }

// NotEqualScalar returns t != v, as Bool.
func (t *Tensor) NotEqualScalar(v float64) *Tensor {
	return t.compareNumber("NotEqualScalar", v, notEqual)
}

// Less returns t < u, as Bool.
func (t *Tensor) Less(u *Tensor) *Tensor { return t.compare("Less", u, less) }

// LessScalar returns t < v, as Bool.
func (t *Tensor) LessScalar(v float64) *Tensor { return t.compareNumber("LessScalar", v, less) }

// LessEqual returns t <= u, as Bool.
func (t *Tensor) LessEqual(u *Tensor) *Tensor { return t.compare("LessEqual", u, lessEqual) }

// LessEqualScalar returns t <= v, as Bool.
func (t *Tensor) LessEqualScalar(v float64) *Tensor {
	return t.compareNumber("LessEqualScalar", v, lessEqual)
}

// Greater returns t > u, as Bool.
func (t *Tensor) Greater(u *Tensor) *Tensor { return t.compare("Greater", u, greater) }

// GreaterScalar returns t > v, as Bool.
func (t *Tensor) GreaterScalar(v float64) *Tensor {
	return t.compareNumber("GreaterScalar", v, greater)
}

// GreaterEqual returns t >= u, as Bool.
func (t *Tensor) GreaterEqual(u *Tensor) *Tensor { return t.compare("GreaterEqual", u, greaterEqual) }

// GreaterEqualScalar returns t >= v, as Bool.
func (t *Tensor) GreaterEqualScalar(v float64) *Tensor {
	return t.compareNumber("GreaterEqualScalar", v, greaterEqual)
}

// IsNaN reports which elements are NaN.
func (t *Tensor) IsNaN() *Tensor { return t.unary("IsNaN", floating, isNaN) }

// IsInf reports which elements are infinite.
func (t *Tensor) IsInf() *Tensor { return t.unary("IsInf", floating, isInf) }

// IsFinite reports which elements are neither infinite nor NaN.
func (t *Tensor) IsFinite() *Tensor { return t.unary("IsFinite", floating, isFinite) }

// SignBit reports which elements are negative, counting -0.
func (t *Tensor) SignBit() *Tensor { return t.unary("SignBit", floating, signBit) }

// LogicalNot reports which elements are zero or false.
func (t *Tensor) LogicalNot() *Tensor { return t.unary("LogicalNot", logical, not) }

// LogicalAnd reports where t and u are both other than zero.
func (t *Tensor) LogicalAnd(u *Tensor) *Tensor { return t.binary("LogicalAnd", u, logical, and) }

// LogicalOr reports where t or u is other than zero.
func (t *Tensor) LogicalOr(u *Tensor) *Tensor { return t.binary("LogicalOr", u, logical, or) }

// LogicalXor reports where just one of t and u is other than zero.
func (t *Tensor) LogicalXor(u *Tensor) *Tensor { return t.binary("LogicalXor", u, logical, xor) }

// BitwiseNot inverts each bit of integers or bools.
func (t *Tensor) BitwiseNot() *Tensor { return t.unary("BitwiseNot", bitwise, not) }

// BitwiseAnd returns t & u for integers or bools.
func (t *Tensor) BitwiseAnd(u *Tensor) *Tensor { return t.binary("BitwiseAnd", u, bitwise, and) }

// BitwiseOr returns t | u for integers or bools.
func (t *Tensor) BitwiseOr(u *Tensor) *Tensor { return t.binary("BitwiseOr", u, bitwise, or) }

// BitwiseXor returns t ^ u for integers or bools.
func (t *Tensor) BitwiseXor(u *Tensor) *Tensor { return t.binary("BitwiseXor", u, bitwise, xor) }

// ShiftLeft returns t << u. A count that is negative or too large shifts every bit out.
func (t *Tensor) ShiftLeft(u *Tensor) *Tensor { return t.binary("ShiftLeft", u, integral, shl) }

// ShiftRight returns t >> u, which keeps the sign of a signed type.
func (t *Tensor) ShiftRight(u *Tensor) *Tensor { return t.binary("ShiftRight", u, integral, shr) }

// Where returns then where condition, which is Bool, is true, and otherwise elsewhere.
func Where(condition, then, otherwise *Tensor) *Tensor {
	return pointwise("Where", func() (*graph.Node, error) {
		if condition.DType() != Bool {
			return nil, fmt.Errorf("the condition must be bool, not %v", condition.DType())
		}
		d, err := anyType.workingType([]*Tensor{condition, then, otherwise})
		if err != nil {
			return nil, err
		}
		var in [2]*graph.Node
		if err := align(in[:], d, condition.node.Shape, then, otherwise); err != nil {
			return nil, err
		}
		return where(broadcastTo(condition.node, in[0].Shape), in[0], in[1]), nil
	}, condition, then, otherwise)
}

func isFinite(x *graph.Node) *graph.Node { return below(abs(x), math.Inf(1)) }

func (t *Tensor) compare(op string, u *Tensor, f binaryFunc) *Tensor {
	return pointwise(op, func() (*graph.Node, error) {
		if t.DType().IsInteger() && u.DType().IsInteger() && (t.weak != nil || u.weak != nil) {
			// The other's type may not hold the Scalar.
			shape, err := jointShape(nil, t, u)
			return f(sameOrder(broadcastTo(t.node, shape), broadcastTo(u.node, shape))), err
		}
		d, err := anyType.workingType([]*Tensor{t, u})
		if err != nil {
			return nil, err
		}
		a, b, err := alignPair(d, t, u)
		if err != nil {
			return nil, err
		}
		return f(a, b), nil
	}, t, u)
}

// sameOrder returns integers of one type that compare as a and b do.
func sameOrder(a, b *graph.Node) (x, y *graph.Node) {
	if d, err := promote(a.DType, b.DType); err == nil {
		return a.Cast(d), b.Cast(d)
	}
	if a.DType == Uint64 {
		y, x = sameOrder(b, a)
		return x, y
	}
	negative := below(a, 0)
	return where(negative, b.Like(0), a.Cast(Uint64)), where(negative, b.Like(1), b)
}

func (t *Tensor) compareNumber(op string, v float64, f binaryFunc) *Tensor {
	return pointwise(op, func() (*graph.Node, error) {
		x := t.precise()
		if d := x.DType; !holds(d, v) {
			// No element equals v, and none may be rounded to it.
			if x = x.Cast(Float64); v >= graph.Highest(d).Float(d) {
				v = math.Inf(1)
			}
		}
		return f(x, spread(x.DType, x.Shape, graph.FromFloat(x.DType, v))), nil
	}, t)
}
