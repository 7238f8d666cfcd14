package main

import (
	"math"
	"slices"
)

// element is a graph.DType.
type element struct {
	name   string
	format format
}

var (
	boolean  = element{"Bool", format{size: 1}}
	float16  = element{"F16", format{size: 2, float: true}}
	bfloat16 = element{"BF16", format{size: 2}}
	single   = element{"Float32", format{size: 4, float: true}}
	double   = element{"Float64", format{size: 8, float: true}}
)

func (l lane) float() element { return pick(l, single, double) }

// word stands for all integers of the lane's size.
func (l lane) word() element {
	return element{pick(l, "Uint32", "Uint64"), format{size: l.size}}
}

func (l lane) signed() element { return element{pick(l, "Int32", "Int64"), format{size: l.size}} }

// mapping is a pointwise primitive, under the name of its graph.Op.
type mapping struct {
	op       string
	result   element
	operands []element
	formula  func(in []*expr) *expr
}

func unary(op string, from, to element, f func(*expr) *expr) mapping {
	return mapping{op, to, []element{from}, func(in []*expr) *expr { return f(in[0]) }}
}

func binary(op string, from, to element, f func(a, b *expr) *expr) mapping {
	return mapping{op, to, []element{from, from}, func(in []*expr) *expr { return f(in[0], in[1]) }}
}

func ternary(op string, first, rest element, f func(a, b, c *expr) *expr) mapping {
	return mapping{op, rest, []element{first, rest, rest}, func(in []*expr) *expr { return f(in[0], in[1], in[2]) }}
}

func same(x *expr) *expr                   { return x }
func where(condition, a, b *expr) *expr    { return choose(isZeroInt(condition), b, a) }
func one(op opcode) func(*expr) *expr      { return func(x *expr) *expr { return apply(op, x) } }
func two(op opcode) func(a, b *expr) *expr { return func(a, b *expr) *expr { return apply(op, a, b) } }

func test(op opcode) func(a, b *expr) *expr {
	return func(a, b *expr) *expr { return choose(apply(op, a, b), bitsOf(1), bitsOf(0)) }
}

// relu adds 0 to make -0 into that.
func (l lane) relu(x *expr) *expr { return add(l.atLeast(x, 0), l.number(0)) }

func (l lane) floatMappings() []mapping {
	f := l.float()
	all := []mapping{
		unary("Neg", f, f, l.negate), unary("Abs", f, f, l.abs),
		unary("Relu", f, f, l.relu),
		unary("Floor", f, f, one(opFloor)), unary("Round", f, f, one(opRound)), unary("Sqrt", f, f, one(opSqrt)),
		unary("Rsqrt", f, f, func(x *expr) *expr { return l.inverse(apply(opSqrt, x)) }),
		unary("Exp", f, f, l.exp), unary("Expm1", f, f, l.expm1), unary("Tanh", f, f, l.tanh),
		unary("Log", f, f, func(x *expr) *expr { return l.log(x, nil) }), unary("Log1p", f, f, l.log1p),
		unary("Sin", f, f, func(x *expr) *expr { return l.sine(x, 0) }),
		unary("Cos", f, f, func(x *expr) *expr { return l.sine(x, 1) }),
		binary("Add", f, f, add), binary("Sub", f, f, sub), binary("Mul", f, f, mul), binary("Div", f, f, div),
		binary("Max", f, f, l.max), binary("Min", f, f, l.min), ternary("MulAdd", f, f, fma),
		binary("Less", f, boolean, test(opLess)), binary("LessEqual", f, boolean, test(opLessEqual)), binary("Equal", f, boolean, test(opEqual)),
		unary("Cast", boolean, f, func(x *expr) *expr { return where(x, l.number(1), l.number(0)) }),
	}
	if l.size == 8 {
		return append(all, unary("Cast", single, f, same), unary("Cast", f, single, same), binary("Pow", single, single, l.pow))
	}
	return append(all, unary("Erf", f, f, l.erf),
		unary("Cast", float16, f, same), unary("Cast", f, float16, same),
		unary("Cast", bfloat16, f, fromBF16), unary("Cast", f, bfloat16, toBF16),
		unary("Cast", l.word(), f, l.fromUnsigned), unary("Cast", l.signed(), f, l.fromSigned))
}

func (l lane) integerMappings() []mapping {
	w, s := l.word(), l.signed()
	repeated := element{w.name, format{size: l.size, broadcast: true}}
	all := []mapping{
		binary("Add", w, w, addInt), binary("Sub", w, w, two(opSubInt)), binary("Equal", w, boolean, test(opEqualInt)),
		binary("And", w, w, and), binary("Or", w, w, or), binary("Xor", w, w, xor),
		ternary("Where", boolean, w, where), unary("Cast", w, w, same), unary("Broadcast", repeated, w, same),
	}
	all = append(all, orderings(s, lessInt)...)
	if l.has(opShiftLeftBy) {
		all = append(all, binary("Shl", w, w, two(opShiftLeftBy)), binary("Shr", w, w, two(opShiftRightBy)))
	}
	if l.size == 4 {
		return slices.Concat(all, []mapping{binary("Mul", w, w, two(opMulInt))}, l.narrowMappings(1), l.narrowMappings(2))
	}
	if l.has(opMulWide) {
		all = append(all, binary("Mul", w, w, multiplyInt), ternary("Random", w, w, philox))
	}
	half := lane{l.machine, 4}.word()
	return append(all, unary("Cast", half, w, same), unary("Cast", w, half, same))
}

// folding is a reduction along lines. A dot product has two operands.
type folding struct {
	op       string
	identity *expr
	combine  func(a, b *expr) *expr
	operands int
	first    element // 16-bit floats are widened, and must fill whole vectors
}

func (l lane) foldings() []folding {
	f, s, zero := l.float(), l.signed(), bitsOf(0)
	all := []folding{
		{"Add", zero, add, 1, f}, {"Mul", l.number(1), mul, 1, f}, {"MulAdd", zero, add, 2, f},
		{"Max", l.number(math.Inf(-1)), l.max, 1, f}, {"Min", l.number(math.Inf(1)), l.min, 1, f},
		{"Add", zero, addInt, 1, s}, {"Max", l.signBit(), maxInt, 1, s}, {"Min", bitsOf(l.signBit().n - 1), minInt, 1, s},
	}
	if l.size == 4 {
		all = append(all, folding{"MulAdd", zero, add, 2, float16}, folding{"MulAdd", zero, add, 2, bfloat16})
	}
	return all
}
