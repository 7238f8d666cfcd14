package randomgraph

import (
	"math"

	"github.com/weft/weft/graph"
)

// functionUlps is the error allowed in a transcendental function: the device's and the oracle's together.
const functionUlps = 6

// pointwise is Op.Apply on spans. An op with fewer than three operands repeats its last.
func pointwise(op graph.Op, from, to graph.DType, a, b, c span) span {
	switch {
	case op == graph.Where && a.unknown:
		return b.hull(c)
	case op == graph.Where && a.bits != 0:
		return b
	case op == graph.Where:
		return c
	case op == graph.Cast:
		return cast(a, from, to)
	case a.unknown || b.unknown || c.unknown:
		return anything
	case !from.IsFloat():
		return exactly(to, op.Apply(from, to, a.bits, b.bits, c.bits))
	case op == graph.Bitcast:
		if a = a.rounded(from); !a.isPoint() || a.isNaN() {
			return anything
		}
		return exactly(to, graph.FromFloat(from, a.lo))
	case to == graph.Bool:
		return comparison(op, a, b)
	}
	result := arithmetic(op, from, a, b).held(from)
	// An op that changes nothing may be dropped, which puts a product next to a sum.
	passes := func(s span) bool { return s.product && s.magnitude() == result.magnitude() }
	result.product = result.product || passes(a) || passes(b)
	return result
}

func apply(op graph.Op, x, y float64) graph.Bits {
	return op.Apply(graph.Float64, graph.Float64, graph.Bits(math.Float64bits(x)), graph.Bits(math.Float64bits(y)), 0)
}

func cast(a span, from, to graph.DType) span {
	switch {
	case a.unknown && !from.IsFloat() && to.IsFloat():
		lowest, highest := graph.Lowest(from), graph.Highest(from)
		return exactly(to, graph.Convert(lowest, from, to)).hull(exactly(to, graph.Convert(highest, from, to)))
	case a.unknown || from == to:
		return a
	case !from.IsFloat():
		return exactly(to, graph.Convert(a.bits, from, to))
	case to.IsFloat():
		return a.rounded(to)
	case to == graph.Bool && a.lo < 0 && 0 < a.hi:
		return anything
	}
	return span{bits: graph.FromFloat(to, a.lo)}.hull(span{bits: graph.FromFloat(to, a.hi)})
}

func comparison(op graph.Op, a, b span) span {
	if op == graph.Equal && a.lo <= b.hi && b.lo <= a.hi && (a.lo != a.hi || b.lo != b.hi) {
		return anything
	}
	return span{bits: apply(op, a.lo, b.hi)}.hull(span{bits: apply(op, a.hi, b.lo)})
}

// corners bounds a function that is monotonic in each operand.
func corners(op graph.Op, a, b span) span {
	at := func(x, y float64) span { return exactly(graph.Float64, apply(op, x, y)) }
	result := at(a.lo, b.lo)
	if !a.isPoint() {
		result = result.hull(at(a.hi, b.lo))
	}
	if !b.isPoint() {
		result = result.hull(at(a.lo, b.hi)).hull(at(a.hi, b.hi))
	}
	return result
}

// arithmetic bounds an op on known floats, before its result is rounded.
func arithmetic(op graph.Op, d graph.DType, a, b span) span {
	points, f := a.isPoint() && b.isPoint(), formatOf(d)
	switch op {
	case graph.Neg, graph.Relu, graph.Floor, graph.Round, graph.Sqrt:
		return corners(op, a, span{})
	case graph.Abs:
		if a.touchesZero() {
			return between(0, a.magnitude())
		}
		return corners(op, a, span{})
	case graph.Max, graph.Min:
		return corners(op, a, b)
	case graph.Add, graph.Sub:
		if a.product && a.unbounded() || b.product && b.unbounded() {
			return anything
		}
		return corners(op, a.unrounded(f), b.unrounded(f))
	case graph.Mul:
		return multiply(a, b, d)
	case graph.Div:
		if !points && (b.touchesZero() && (a.touchesZero() || !b.isPoint()) || b.unbounded() && a.unbounded()) {
			return anything
		}
		// Dividing by a power of two may become a product, which is inexact only out of range.
		result := corners(op, a, b)
		size := result.magnitude()
		result.product = size > f.largest && !a.unbounded() && !b.touchesZero() || size < f.tiniest/f.epsilon && a.magnitude() > 0
		return result
	case graph.Mod:
		if !points {
			return anything
		}
		return corners(op, a, b)
	}
	return function(op, f, a, b)
}

// unrounded returns what a fused multiply-add may see of s.
func (s span) unrounded(f format) span {
	if s.product {
		return s.loosened(f.epsilon, f.tiniest)
	}
	return s
}

func multiply(a, b span, d graph.DType) span {
	points := a.isPoint() && b.isPoint()
	if a.unknown || b.unknown || !points && (a.touchesZero() && b.unbounded() || b.touchesZero() && a.unbounded()) {
		return anything
	}
	result := corners(graph.Mul, a, b)
	stored := result.rounded(graph.Widened(d)).lo
	special := a.magnitude() == 0 || b.magnitude() == 0 || points && (a.unbounded() || b.unbounded())
	// The remainder of a very small float64 product is itself rounded to zero.
	result.product = !special && (!points || math.FMA(a.lo, b.lo, -stored) != 0 || math.Abs(stored) < 0x1p-900)
	return result
}

// function bounds a transcendental function.
func function(op graph.Op, f format, a, b span) span {
	points, relative := a.isPoint() && b.isPoint(), functionUlps*f.epsilon
	var result span
	switch op {
	case graph.Sin, graph.Cos:
		if result = corners(op, between(a.lo, a.lo), span{}); !points && a.unbounded() {
			return anything
		} else if a.magnitude() > 0 || !points {
			// The slope is at most 1, and the oracle's reduction of the angle has an absolute error.
			reach := a.hi - a.lo + min(a.magnitude(), 1)*0x1p-52
			result = between(max(result.lo-reach, -1), min(result.hi+reach, 1))
		}
	case graph.Pow:
		if !points && !(a.lo > 0 || b.isPoint() && !a.touchesZero()) {
			return anything
		}
		if !points && b.isNaN() && a.lo <= 1 && 1 <= a.hi { // 1 to any power is 1
			return anything
		}
		// math.Pow multiplies repeatedly, and takes the fractional power through a logarithm.
		result = corners(op, a, b)
		relative += (min(b.magnitude(), 0x1p40) + 512) * 0x1p-52
		if math.IsNaN(relative) {
			return result
		}
	case graph.Atan2:
		if !points && a.touchesZero() && !(b.lo > 0) {
			return anything
		}
		result = corners(op, a, b)
	default:
		if op == graph.Rsqrt && !points && a.touchesZero() {
			return anything
		}
		result = corners(op, a, span{})
	}
	isLimit := func(s span) bool { return s.magnitude() == 0 || s.unbounded() }
	if points && isLimit(a) && isLimit(result) {
		return result
	}
	return result.loosened(relative, functionUlps*f.tiniest)
}
