package main

import "math"

// opcode is an operation on whole vectors.
type opcode int

const (
	opConstant opcode = iota
	opRegister
	opLoad
	opMove

	opAdd
	opSub
	opMul
	opDiv
	opSqrt
	opFloor
	opRound
	opFMA      // c + a·b, given as c, a, b
	opFMS      // c - a·b, likewise
	opDotPairs // opFMA on the high bfloat16s of a and b, and then on the low ones, with subnormal numbers as zeros
	// opLimitAbove and opLimitBelow are min and max, but give their second operand if it is NaN.
	// Between equal operands they may give either.
	opLimitAbove
	opLimitBelow
	opMin // as graph.Min
	opMax
	opScale // a·2^b for a whole number b

	opAnd
	opOr
	opXor
	opAddInt
	opSubInt
	opMulInt  // of 32-bit lanes
	opMulWide // of the low halves of 64-bit lanes
	opShiftLeft
	opShiftRight
	opShiftLeftBy // the second operand, as graph.Shl does
	opShiftRightBy

	opLess // this and the next four give masks
	opLessEqual
	opEqual
	opGreaterInt // signed
	opEqualInt
	opChoose

	opZipLow // interleaves, within each group of 16 bytes
	opZipHigh
	opEvenGroups // of a, and then of b
	opOddGroups
	opFoldOver     // brings the next n bytes to the start
	opPermute      // the lanes of b that a's name
	opPermuteBytes // the bytes of a that b's name
)

func (op opcode) accumulates() bool { return opFMA <= op && op <= opDotPairs }
func (op opcode) givesMask() bool   { return opLess <= op && op <= opEqualInt }

// expr is a vector. Using one twice computes it once.
type expr struct {
	op     opcode
	in     []*expr
	n      uint64 // a constant's bits, a register's number, or an immediate
	memory memory
	owned  bool // whether a register is free after its last use
}

// memory is a vector's place, and how its elements are stored.
type memory struct {
	base, offset int
	format       format
}

type format struct {
	size      int  // of an element, which may be narrower than a lane
	float     bool // whether a narrower element is a float
	uncached  bool // whether a store goes around the caches
	broadcast bool // whether one element stands for all lanes
	indexed   bool // whether that element is further on by indexRegister
}

func apply(op opcode, in ...*expr) *expr { return &expr{op: op, in: in} }
func bitsOf(n uint64) *expr              { return &expr{op: opConstant, n: n} }
func inRegister(r int) *expr             { return &expr{op: opRegister, n: uint64(r)} }
func load(m memory) *expr                { return &expr{op: opLoad, memory: m} }

func add(a, b *expr) *expr             { return apply(opAdd, a, b) }
func sub(a, b *expr) *expr             { return apply(opSub, a, b) }
func mul(a, b *expr) *expr             { return apply(opMul, a, b) }
func div(a, b *expr) *expr             { return apply(opDiv, a, b) }
func fma(a, b, c *expr) *expr          { return apply(opFMA, c, a, b) }
func and(a, b *expr) *expr             { return apply(opAnd, a, b) }
func or(a, b *expr) *expr              { return apply(opOr, a, b) }
func xor(a, b *expr) *expr             { return apply(opXor, a, b) }
func addInt(a, b *expr) *expr          { return apply(opAddInt, a, b) }
func less(a, b *expr) *expr            { return apply(opLess, a, b) }
func equal(a, b *expr) *expr           { return apply(opEqual, a, b) }
func lessInt(a, b *expr) *expr         { return apply(opGreaterInt, b, a) }
func minInt(a, b *expr) *expr          { return choose(lessInt(a, b), a, b) }
func maxInt(a, b *expr) *expr          { return choose(lessInt(a, b), b, a) }
func isZeroInt(a *expr) *expr          { return apply(opEqualInt, a, bitsOf(0)) }
func choose(mask, a, b *expr) *expr    { return apply(opChoose, mask, a, b) }
func shiftLeft(a *expr, n int) *expr   { return &expr{op: opShiftLeft, in: []*expr{a}, n: uint64(n)} }
func shiftRight(a *expr, n int) *expr  { return &expr{op: opShiftRight, in: []*expr{a}, n: uint64(n)} }
func foldOver(a *expr, size int) *expr { return &expr{op: opFoldOver, in: []*expr{a}, n: uint64(size)} }

// across combines all of x's lanes in the first.
func (l lane) across(x *expr, combine func(a, b *expr) *expr) *expr {
	for bytes := l.vectorBytes() / 2; bytes >= l.size; bytes /= 2 {
		x = combine(x, foldOver(x, bytes))
	}
	return x
}

// lane is the type that a primitive computes in, on some machine.
type lane struct {
	machine
	size int
}

func (l lane) count() int { return l.vectorBytes() / l.size }

// pick returns the first for 32-bit lanes, and the second for 64-bit ones.
func pick[T any](l lane, single, double T) T {
	if l.size == 4 {
		return single
	}
	return double
}

func (l lane) mantissa() int { return pick(l, 23, 52) }
func (l lane) bias() float64 { return pick(l, 127.0, 1023) }

func (l lane) rounded(x float64) float64 { return pick(l, float64(float32(x)), x) }

func (l lane) number(x float64) *expr {
	return bitsOf(pick(l, uint64(math.Float32bits(float32(x))), math.Float64bits(x)))
}

func (l lane) signBit() *expr        { return bitsOf(1 << (8*l.size - 1)) }
func (l lane) abs(x *expr) *expr     { return and(x, bitsOf(l.signBit().n-1)) }
func (l lane) negate(x *expr) *expr  { return xor(x, l.signBit()) }
func (l lane) signOf(x *expr) *expr  { return and(x, l.signBit()) }
func (l lane) inverse(x *expr) *expr { return div(l.number(1), x) }

func (l lane) atMost(x *expr, limit float64) *expr  { return apply(opLimitAbove, l.number(limit), x) }
func (l lane) atLeast(x *expr, limit float64) *expr { return apply(opLimitBelow, l.number(limit), x) }

// min takes both orders where it must: or-ing them keeps a NaN, and prefers -0.
func (l lane) min(a, b *expr) *expr {
	if l.has(opMin) {
		return apply(opMin, a, b)
	}
	return or(apply(opLimitAbove, a, b), apply(opLimitAbove, b, a))
}

// max is like min, but and-s the signs.
func (l lane) max(a, b *expr) *expr {
	if l.has(opMax) {
		return apply(opMax, a, b)
	}
	one, other := apply(opLimitBelow, a, b), apply(opLimitBelow, b, a)
	return xor(or(one, other), l.signOf(xor(one, other)))
}
