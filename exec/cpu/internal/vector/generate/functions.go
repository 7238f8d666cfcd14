package main

import (
	"math"
	"math/big"
)

const (
	ln2Digits    = "0.69314718055994530941723212145817656807550013436025525412068"
	halfPiDigits = "1.57079632679489661923132169163975144209858469968755291048747"
)

// reduce returns x - n·c, taking c in parts so that little is lost when the two nearly cancel.
func (l lane) reduce(x, n *expr, digits string, parts int) *expr {
	for _, part := range l.split(digits, parts) {
		x = fma(n, l.number(-part), x)
	}
	return x
}

func (l lane) split(digits string, count int) (parts []float64) {
	rest, _ := new(big.Float).SetPrec(256).SetString(digits)
	for range count {
		part, _ := rest.Float64()
		parts = append(parts, l.rounded(part))
		rest.Sub(rest, big.NewFloat(l.rounded(part)))
	}
	return parts
}

// shifter is a number so large that adding it rounds to a whole number, which it leaves in the low bits, plus offset.
func (l lane) shifter(offset float64) *expr { return l.number(math.Ldexp(1.5, l.mantissa()) + offset) }

// nearest returns x·factor rounded, as a float, and also in the low bits with offset added.
func (l lane) nearest(x *expr, factor, offset float64) (n, low *expr) {
	low = fma(x, l.number(factor), l.shifter(offset))
	return sub(low, l.shifter(offset)), low
}

// scale returns x·2^n. Two steps reach the subnormal numbers and infinity.
func (l lane) scale(x, n *expr) *expr {
	if l.has(opScale) {
		return apply(opScale, x, n)
	}
	half, first := l.nearest(n, 0.5, l.bias())
	second := add(sub(n, half), l.shifter(l.bias()))
	return mul(mul(x, shiftLeft(first, l.mantissa())), shiftLeft(second, l.mantissa()))
}

// expParts writes x as n·ln 2 + r. It returns n, 2^(n+shift) if that is normal, r, and (e^r - 1 - r)/r².
func (l lane) expParts(x *expr, shift float64) (n, power, r, tail *expr) {
	n, low := l.nearest(x, math.Log2E, l.bias()+shift)
	r = l.reduce(x, n, ln2Digits, 2)
	terms := l.series(func(k int) float64 { return 1 / factorial(k+2) }, -math.Ln2/2, math.Ln2/2, 5, 12)
	return n, shiftLeft(low, l.mantissa()), r, l.horner(r, terms)
}

func (l lane) overflowing() float64 { return pick(l, 88.8, 709.9) }

func (l lane) exp(x *expr) *expr {
	n, _, r, tail := l.expParts(l.atLeast(l.atMost(x, l.overflowing()), pick(l, -105.0, -746)), 0)
	return l.scale(fma(fma(tail, r, l.number(1)), r, l.number(1)), n)
}

// scaledExpm1 returns (e^x - 1)·2^shift.
func (l lane) scaledExpm1(x *expr, shift float64) *expr {
	_, power, r, tail := l.expParts(x, shift)
	return fma(power, fma(mul(r, r), tail, r), sub(power, l.number(math.Exp2(shift))))
}

func (l lane) expm1(x *expr) *expr {
	half := l.scaledExpm1(l.atLeast(l.atMost(x, l.overflowing()), -40), -1)
	return choose(less(l.abs(x), l.number(0x1p-60)), x, add(half, half))
}

func (l lane) tanh(x *expr) *expr {
	a := l.atMost(l.abs(x), 20)
	e := l.scaledExpm1(add(a, a), 0)
	return or(div(e, add(e, l.number(2))), l.signOf(x))
}

// log returns ln x, plus a small correction if there is one. It writes x as 2^e·(1+f), with 1+f
// within a factor √2 of 1, and then ln(1+f) = 2·atanh(s) = f - s·(f - s²·series(s²)), for s = f/(2+f).
func (l lane) log(x, correction *expr) *expr {
	shift, rootHalf := float64(l.mantissa()), l.number(math.Sqrt2/2)
	subnormal := less(x, l.number(math.Exp2(1-l.bias())))
	moved := addInt(choose(subnormal, mul(x, l.number(math.Exp2(shift))), x), bitsOf(l.number(1).n-rootHalf.n))
	e := sub(or(shiftRight(moved, l.mantissa()), l.shifter(0)), choose(subnormal, l.shifter(l.bias()+shift), l.shifter(l.bias())))
	f := sub(addInt(and(moved, bitsOf(1<<l.mantissa()-1)), rootHalf), l.number(1))
	s := div(f, add(f, l.number(2)))
	z, ln2 := mul(s, s), l.split(ln2Digits, 2)
	terms := l.series(func(k int) float64 { return 2 / float64(2*k+3) }, 0, 0.0295, 3, 10)
	small := mul(e, l.number(ln2[1]))
	if correction != nil {
		small = add(small, correction)
	}
	y := fma(e, l.number(ln2[0]), add(f, fma(s, fma(z, l.horner(z, terms), l.negate(f)), small)))
	y = choose(less(x, l.number(math.Inf(1))), y, x)
	y = choose(less(x, l.number(0)), l.number(math.NaN()), y)
	return choose(equal(x, l.number(0)), l.number(math.Inf(-1)), y)
}

func (l lane) log1p(x *expr) *expr {
	u := add(x, l.number(1))
	y := l.log(u, div(sub(x, sub(u, l.number(1))), u))
	return choose(equal(u, l.number(1)), x, y)
}

// sine returns sin(x + quarters·π/2), or x itself where x is too large for the reduction.
func (l lane) sine(x *expr, quarters float64) *expr {
	n, quadrant := l.nearest(x, 2/math.Pi, quarters)
	r := l.reduce(x, n, halfPiDigits, 3)
	z := mul(r, r)
	const reach = 0.63 // a little over (π/4)²
	odd := l.series(func(k int) float64 { return -alternate(k) / factorial(2*k+3) }, 0, reach, 3, 8)
	even := l.series(func(k int) float64 { return -alternate(k) / factorial(2*k+2) }, 0, reach, 4, 8)
	sin, cos := fma(mul(z, r), l.horner(z, odd), r), fma(z, l.horner(z, even), l.number(1))
	y := xor(choose(isZeroInt(and(quadrant, bitsOf(1))), sin, cos), l.signOf(shiftLeft(quadrant, 8*l.size-2)))
	if quarters == 0 {
		y = choose(equal(x, l.number(0)), x, y)
	}
	return choose(less(l.abs(x), l.number(pick(l, 0x1p17, 0x1p30))), y, x)
}

// erf is for float32. Away from zero it is 1 - e^p(x).
func (l lane) erf(x *expr) *expr {
	const near, far = 0.875, 4
	a := l.atMost(l.abs(x), far)
	inner := fit(func(z float64) float64 { return math.Erf(math.Sqrt(z))/math.Sqrt(z) - 1 }, 0, near*near, 6)
	outer := fit(func(t float64) float64 { return math.Log(math.Erfc(t + near)) }, 0, far-near, 9)
	_, power, r, tail := l.expParts(l.horner(l.atLeast(sub(a, l.number(near)), 0), outer), 0)
	large := fma(l.negate(power), fma(fma(tail, r, l.number(1)), r, l.number(1)), l.number(1))
	small := fma(a, l.horner(mul(a, a), inner), a)
	return or(choose(less(a, l.number(near)), small, large), l.signOf(x))
}

// pow is for float32 in 64-bit lanes, which have the precision that it loses.
func (l lane) pow(x, y *expr) *expr {
	zero, size := l.number(0), l.abs(x)
	power := choose(equal(y, zero), zero, choose(equal(size, l.number(1)), zero, mul(y, l.log(size, nil))))
	r, half := l.exp(power), mul(y, l.number(0.5))
	whole := choose(equal(apply(opRound, half), half), r, or(r, l.signOf(x)))
	fractional := choose(less(x, zero), choose(equal(size, l.number(math.Inf(1))), r, l.number(math.NaN())), r)
	return choose(equal(apply(opRound, y), y), whole, fractional)
}

func fromBF16(x *expr) *expr { return shiftLeft(x, 16) }

func toBF16(x *expr) *expr {
	high := shiftRight(x, 16)
	rounded := shiftRight(addInt(addInt(x, bitsOf(0x7fff)), and(high, bitsOf(1))), 16)
	return choose(equal(x, x), rounded, or(high, bitsOf(0x40)))
}

// fromUnsigned converts each half of a uint32 exactly, so that only their sum rounds.
func (l lane) fromUnsigned(x *expr) *expr {
	return fma(l.fromSmall(shiftRight(x, 16)), l.number(1<<16), l.fromSmall(and(x, bitsOf(0xffff))))
}

func (l lane) fromSigned(x *expr) *expr {
	high := sub(l.fromSmall(shiftRight(xor(x, l.signBit()), 16)), l.number(1<<15))
	return fma(high, l.number(1<<16), l.fromSmall(and(x, bitsOf(0xffff))))
}

// fromSmall converts an unsigned integer of up to 16 bits.
func (l lane) fromSmall(x *expr) *expr { return sub(or(x, l.shifter(0)), l.shifter(0)) }

func multiplyInt(a, b *expr) *expr {
	crossed := addInt(apply(opMulWide, shiftRight(a, 32), b), apply(opMulWide, a, shiftRight(b, 32)))
	return addInt(apply(opMulWide, a, b), shiftLeft(crossed, 32))
}

// philox is graph.Philox. Each word is the low half of a lane, whose high half is ignored.
func philox(key, stream, counter *expr) *expr {
	k0, k1, c0, c1, c2, c3 := key, shiftRight(key, 32), counter, shiftRight(counter, 32), stream, shiftRight(stream, 32)
	for range 10 {
		p0, p1 := apply(opMulWide, c0, bitsOf(0xD2511F53)), apply(opMulWide, c2, bitsOf(0xCD9E8D57))
		c0, c1, c2, c3 = xor(xor(c1, k0), shiftRight(p1, 32)), p1, xor(xor(c3, k1), shiftRight(p0, 32)), p0
		k0, k1 = addInt(k0, bitsOf(0x9E3779B9)), addInt(k1, bitsOf(0xBB67AE85))
	}
	return or(and(c0, bitsOf(1<<32-1)), shiftLeft(c1, 32))
}
