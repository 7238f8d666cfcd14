package graph

import (
	"cmp"
	"math"
	"math/bits"
)

// The meaning of each pointwise op on single elements. Floats are computed in
// float64 and rounded to their type.

type scalarFunc = func(d DType, a, b, c Bits) Bits

// Integer is any of Go's sized integer types.
type Integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type number interface{ int64 | uint64 | float64 }

func unary(f func(float64) float64) scalarFunc {
	return func(d DType, a, _, _ Bits) Bits { return FromFloat(d, f(a.Float(d))) }
}

func arithmetic(float func(a, b float64) float64, signed func(a, b int64) int64, unsigned func(a, b uint64) uint64) scalarFunc {
	return func(d DType, a, b, _ Bits) Bits {
		switch {
		case d.IsFloat():
			return FromFloat(d, float(a.Float(d), b.Float(d)))
		case d.IsSigned():
			return FromInt(d, signed(a.Int(d), b.Int(d)))
		}
		return FromInt(d, int64(unsigned(uint64(a), uint64(b))))
	}
}

func compare(accept func(order int) bool) scalarFunc {
	return func(d DType, a, b, _ Bits) Bits {
		switch {
		case d.IsFloat():
			x, y := a.Float(d), b.Float(d)
			return fromBool(!math.IsNaN(x) && !math.IsNaN(y) && accept(cmp.Compare(x, y)))
		case d.IsSigned():
			return fromBool(accept(cmp.Compare(a.Int(d), b.Int(d))))
		}
		return fromBool(accept(cmp.Compare(a, b)))
	}
}

func choose(_ DType, condition, then, otherwise Bits) Bits {
	if condition != 0 {
		return then
	}
	return otherwise
}

func signBit(d DType) Bits { return 1 << (8*d.Size() - 1) }

func negate(d DType, a, _, _ Bits) Bits {
	if d.IsFloat() {
		return a ^ signBit(d)
	}
	return FromInt(d, -a.Int(d))
}

func absolute(d DType, a, _, _ Bits) Bits {
	if (d.IsFloat() || d.IsSigned()) && a&signBit(d) != 0 {
		return negate(d, a, 0, 0)
	}
	return a
}

// exponential is math.Exp, which on amd64 overflows a little early.
func exponential(x float64) float64 {
	if x > 709 {
		return math.Exp(x-1) * math.E
	}
	return math.Exp(x)
}

// logarithm scales subnormal numbers first, which math.Log gets wrong on amd64.
func logarithm(x float64) float64 {
	if 0 < x && x < 0x1p-1022 {
		return math.Log(x*0x1p54) - 54*math.Ln2
	}
	return math.Log(x)
}

// FloatPow is Pow on floats. math.Pow takes a fractional power through the logarithm, which
// loses digits far from 1 and is wrong for a subnormal base, so the binary exponent is split off.
func FloatPow(x, y float64) float64 {
	if !(0 < x && x <= math.MaxFloat64 && math.Abs(y) < 1000) || y == math.Trunc(y) || math.Abs(y) == 0.5 || 0x1p-4 < x && x < 0x1p4 {
		return math.Pow(x, y)
	}
	fraction, exponent := math.Frexp(x)
	whole := math.Round(float64(exponent) * y)
	return math.Ldexp(math.Pow(fraction, y)*math.Exp2(math.FMA(float64(exponent), y, -whole)), int(whole))
}

// arctangent keeps y's sign, which math.Atan2 loses when y/x underflows.
func arctangent(y, x float64) float64 { return math.Copysign(math.Atan2(y, x), y) }

func plus[T number](a, b T) T        { return a + b }
func minus[T number](a, b T) T       { return a - b }
func times[T number](a, b T) T       { return a * b }
func larger[T number](a, b T) T      { return max(a, b) }
func smaller[T number](a, b T) T     { return min(a, b) }
func shiftLeft[T Integer](a, b T) T  { return a << uint64(b) }
func shiftRight[T Integer](a, b T) T { return a >> uint64(b) }

// FloorDiv is Div on integers.
func FloorDiv[T Integer](a, b T) T {
	if b == 0 {
		return 0
	}
	if a%b != 0 && (a < 0) != (b < 0) {
		return a/b - 1
	}
	return a / b
}

// FloorMod is Mod on integers.
func FloorMod[T Integer](a, b T) T {
	if b == 0 {
		return 0
	}
	return a - FloorDiv(a, b)*b
}

// FloatMod is Mod on floats.
func FloatMod(a, b float64) float64 {
	r := math.Mod(a, b)
	if r == 0 {
		return math.Copysign(0, b)
	}
	if (r < 0) != (b < 0) {
		return r + b
	}
	return r
}

// IntPow is Pow on integers. A negative power is truncated towards zero.
func IntPow[T Integer](base, exponent T) T {
	if exponent < 0 {
		if base != 1 && base+1 != 0 {
			return 0
		}
		exponent &= 1
	}
	result := T(1)
	for ; exponent != 0; exponent, base = exponent>>1, base*base {
		if exponent&1 != 0 {
			result *= base
		}
	}
	return result
}

// Philox is Random: the first two words of Philox4x32-10 (Salmon et al., 2011)
// for the 128-bit counter whose low half is counter and whose high half is stream.
func Philox(key, stream, counter uint64) uint64 {
	k0, k1 := uint32(key), uint32(key>>32)
	c0, c1, c2, c3 := uint32(counter), uint32(counter>>32), uint32(stream), uint32(stream>>32)
	for range 10 {
		hi0, lo0 := bits.Mul32(0xD2511F53, c0)
		hi1, lo1 := bits.Mul32(0xCD9E8D57, c2)
		c0, c1, c2, c3 = hi1^c1^k0, lo1, hi0^c3^k1, lo0
		k0, k1 = k0+0x9E3779B9, k1+0xBB67AE85
	}
	return uint64(c1)<<32 | uint64(c0)
}
