package tensor

import (
	"math"

	"github.com/weft/weft/graph"
)

// Exp returns eᵗ. Like the other float functions, it gives Float32 for integers.
func (t *Tensor) Exp() *Tensor { return t.unary("Exp", floating, exp) }

// Expm1 returns eᵗ - 1, accurately near 0.
func (t *Tensor) Expm1() *Tensor { return t.unary("Expm1", floating, expm1) }

// Log returns the natural logarithm.
func (t *Tensor) Log() *Tensor { return t.unary("Log", floating, log) }

// Log1p returns log(1 + t), accurately near 0.
func (t *Tensor) Log1p() *Tensor { return t.unary("Log1p", floating, log1p) }

// Log2 returns the binary logarithm.
func (t *Tensor) Log2() *Tensor { return t.unary("Log2", floating, roundedOnce(logarithm(2))) }

// Log10 returns the decimal logarithm.
func (t *Tensor) Log10() *Tensor { return t.unary("Log10", floating, roundedOnce(logarithm(10))) }

// Sqrt returns the square root.
func (t *Tensor) Sqrt() *Tensor { return t.unary("Sqrt", floating, sqrt) }

// Rsqrt returns 1 / √t.
func (t *Tensor) Rsqrt() *Tensor { return t.unary("Rsqrt", floating, rsqrt) }

// Sin returns the sine of radians.
func (t *Tensor) Sin() *Tensor { return t.unary("Sin", floating, sin) }

// Cos returns the cosine of radians.
func (t *Tensor) Cos() *Tensor { return t.unary("Cos", floating, cos) }

// Tan returns the tangent of radians.
func (t *Tensor) Tan() *Tensor { return t.unary("Tan", floating, roundedOnce(tan)) }

// Asin returns the inverse sine.
func (t *Tensor) Asin() *Tensor { return t.unary("Asin", floating, roundedOnce(asin)) }

// Acos returns the inverse cosine.
func (t *Tensor) Acos() *Tensor { return t.unary("Acos", floating, roundedOnce(acos)) }

// Atan returns the inverse tangent.
func (t *Tensor) Atan() *Tensor { return t.unary("Atan", floating, atan) }

// Sinh returns the hyperbolic sine.
func (t *Tensor) Sinh() *Tensor { return t.unary("Sinh", floating, roundedOnce(sinh)) }

// Cosh returns the hyperbolic cosine.
func (t *Tensor) Cosh() *Tensor { return t.unary("Cosh", floating, roundedOnce(cosh)) }

// Tanh returns the hyperbolic tangent.
func (t *Tensor) Tanh() *Tensor { return t.unary("Tanh", floating, tanh) }

// Asinh returns the inverse hyperbolic sine.
func (t *Tensor) Asinh() *Tensor { return t.unary("Asinh", floating, roundedOnce(asinh)) }

// Acosh returns the inverse hyperbolic cosine.
func (t *Tensor) Acosh() *Tensor { return t.unary("Acosh", floating, roundedOnce(acosh)) }

// Atanh returns the inverse hyperbolic tangent.
func (t *Tensor) Atanh() *Tensor { return t.unary("Atanh", floating, roundedOnce(atanh)) }

// Erf returns the error function.
func (t *Tensor) Erf() *Tensor { return t.unary("Erf", floating, erf) }

// Sigmoid returns 1 / (1 + e⁻ᵗ).
func (t *Tensor) Sigmoid() *Tensor { return t.unary("Sigmoid", floating, roundedOnce(sigmoid)) }

// ReLU returns the larger of t and 0, with a gradient of 0 at 0.
func (t *Tensor) ReLU() *Tensor { return t.unary("ReLU", numeric, relu) }

// Atan2 returns the angle of the point whose y is t and whose x is u.
func (t *Tensor) Atan2(u *Tensor) *Tensor { return t.binary("Atan2", u, floating, atan2) }

// Hypot returns √(t² + u²), with no overflow or underflow on the way.
func (t *Tensor) Hypot(u *Tensor) *Tensor { return t.binary("Hypot", u, floating, hypot) }

// LogAddExp returns log(eᵗ + eᵘ), with no overflow or underflow on the way.
func (t *Tensor) LogAddExp(u *Tensor) *Tensor { return t.binary("LogAddExp", u, floating, logAddExp) }

// CopySign returns t's magnitude with u's sign.
func (t *Tensor) CopySign(u *Tensor) *Tensor { return t.binary("CopySign", u, floating, copySign) }

// NextAfter returns the float next to t in the direction of u.
func (t *Tensor) NextAfter(u *Tensor) *Tensor {
	return build("NextAfter", func() (*graph.Node, error) {
		d, err := resultType(t, u)
		if err != nil {
			return nil, err
		}
		from, to, err := alignPair(floatType(d), t, u)
		if err != nil {
			return nil, err
		}
		bits := signedBits(from)
		outwards := xor(less(from, to), below(from, 0))
		next := bitcast(add(bits, where(outwards, bits.Like(1), bits.Like(-1))), from.DType)
		next = where(is(from, 0), copySign(graph.Fill(from.DType, from.Shape, 1), to), next)
		next = where(or(isNaN(from), isNaN(to)), from.Like(math.NaN()), where(equal(from, to), to, next))
		return withSlope(from, next, func(x, _ *graph.Node) *graph.Node { return x.Like(1) }), nil
	}, t, u)
}

func tanh(x *graph.Node) *graph.Node { return graph.Map(graph.Tanh, x) }
func erf(x *graph.Node) *graph.Node  { return graph.Map(graph.Erf, x) }
func atan(x *graph.Node) *graph.Node { return atan2(x, x.Like(1)) }

func relu(x *graph.Node) *graph.Node {
	if !x.DType.IsFloat() {
		return maximum(x, x.Like(0))
	}
	return graph.Map(graph.Relu, x)
}

func sigmoid(x *graph.Node) *graph.Node {
	return withSlope(x, reciprocal(plus(exp(neg(x)), 1)), func(_, y *graph.Node) *graph.Node { return mul(y, sub(y.Like(1), y)) })
}

// logarithm is exact for powers of the base, since its result is often rounded down.
func logarithm(base float64) unaryFunc {
	return func(x *graph.Node) *graph.Node {
		y := times(log(x), 1/math.Log(base))
		whole := round(y)
		// A subnormal number can equal the rounding of a power that it is not close to.
		exact := and(equal(pow(x.Like(base), whole), x), below(abs(sub(y, whole)), 1e-4))
		return withSlope(x, where(exact, whole, y), func(x, _ *graph.Node) *graph.Node { return div(x.Like(1/math.Log(base)), x) })
	}
}

func tan(x *graph.Node) *graph.Node {
	return withSlope(x, div(sin(x), cos(x)), func(_, y *graph.Node) *graph.Node { return plus(square(y), 1) })
}

// oneLessSquare is 1 - x², without the cancellation near ±1.
func oneLessSquare(x *graph.Node) *graph.Node { return mul(sub(x.Like(1), x), plus(x, 1)) }

func asin(x *graph.Node) *graph.Node {
	return withSlope(x, atan2(x, sqrt(oneLessSquare(x))), func(x, _ *graph.Node) *graph.Node { return rsqrt(oneLessSquare(x)) })
}

func acos(x *graph.Node) *graph.Node {
	return withSlope(x, atan2(sqrt(oneLessSquare(x)), x), func(x, _ *graph.Node) *graph.Node { return neg(rsqrt(oneLessSquare(x))) })
}

// halfExp is eˣ / 2, which is finite a little further than eˣ is.
func halfExp(x *graph.Node) *graph.Node {
	root := exp(times(x, 0.5))
	return mul(times(root, 0.5), root)
}

func sinh(x *graph.Node) *graph.Node {
	const negligible = 20 // from here on, e⁻ˣ is lost beside eˣ
	a := abs(x)
	e := expm1(a)
	y := where(above(a, negligible), halfExp(a), times(add(e, div(e, plus(e, 1))), 0.5))
	return withSlope(x, copySign(y, x), func(x, _ *graph.Node) *graph.Node { return cosh(x) })
}

func cosh(x *graph.Node) *graph.Node {
	half := halfExp(abs(x))
	return withSlope(x, add(half, div(x.Like(0.25), half)), func(x, _ *graph.Node) *graph.Node { return sinh(x) })
}

// unlessHuge replaces y with log(2x) where 1 is lost beside x², which may overflow.
func unlessHuge(x, y *graph.Node) *graph.Node { return where(above(x, 1e9), plus(log(x), math.Ln2), y) }

func asinh(x *graph.Node) *graph.Node {
	a, squared := abs(x), square(x)
	y := unlessHuge(a, log1p(add(a, div(squared, plus(sqrt(plus(squared, 1)), 1)))))
	return withSlope(x, copySign(y, x), func(x, _ *graph.Node) *graph.Node { return rsqrt(plus(square(x), 1)) })
}

func acosh(x *graph.Node) *graph.Node {
	excess := plus(x, -1)
	y := unlessHuge(x, log1p(add(excess, mul(sqrt(excess), sqrt(plus(x, 1))))))
	return withSlope(x, y, func(x, _ *graph.Node) *graph.Node { return rsqrt(sub(x.Like(0), oneLessSquare(x))) })
}

func atanh(x *graph.Node) *graph.Node {
	a := abs(x)
	y := times(log1p(div(add(a, a), sub(a.Like(1), a))), 0.5)
	return withSlope(x, copySign(y, x), func(x, _ *graph.Node) *graph.Node { return reciprocal(oneLessSquare(x)) })
}

// hypot scales very large and very small operands by a power of two, which is exact.
func hypot(a, b *graph.Node) *graph.Node {
	x, y, limit, factor := widen(a), widen(b), 0x1p50, 0x1p90
	if x.DType == Float64 {
		limit, factor = 0x1p500, 0x1p600
	}
	larger := maximum(abs(x), abs(y))
	scale := where(above(larger, limit), x.Like(1/factor), where(below(larger, 1/limit), x.Like(factor), x.Like(1)))
	length := div(sqrt(add(square(mul(x, scale)), square(mul(y, scale)))), scale)
	length = where(or(isInf(x), isInf(y)), x.Like(math.Inf(1)), length)
	return withGrad(length, func(g, length *graph.Node, in []*graph.Node) []*graph.Node {
		return []*graph.Node{mul(g, div(in[0], length)), mul(g, div(in[1], length))}
	}, x, y).Cast(a.DType)
}

func logAddExp(a, b *graph.Node) *graph.Node {
	x, y := widen(a), widen(b)
	gap := where(equal(x, y), x.Like(0), abs(sub(x, y))) // equal infinities have no difference
	return withGrad(add(maximum(x, y), log1p(exp(neg(gap)))), func(g, _ *graph.Node, in []*graph.Node) []*graph.Node {
		return []*graph.Node{mul(g, sigmoid(sub(in[0], in[1]))), mul(g, sigmoid(sub(in[1], in[0])))}
	}, x, y).Cast(a.DType)
}
