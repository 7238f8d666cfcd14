package main

import "fmt"

// narrowMappings are the ops on integers of 1 or 2 bytes, which are loaded into 32-bit lanes with zeros above them.
func (l lane) narrowMappings(size int) []mapping {
	bits, as := 8*size, format{size: size}
	w, s := element{fmt.Sprint("Uint", bits), as}, element{fmt.Sprint("Int", bits), as}
	sign := bitsOf(1 << (bits - 1))
	wrap := func(x *expr) *expr { return and(x, bitsOf(1<<bits-1)) }
	wrapping := func(name string, op opcode) mapping {
		return binary(name, w, w, func(a, b *expr) *expr { return wrap(apply(op, a, b)) })
	}
	all := []mapping{
		wrapping("Add", opAddInt), wrapping("Sub", opSubInt), wrapping("Mul", opMulInt),
		binary("And", w, w, and), binary("Or", w, w, or), binary("Xor", w, w, xor),
		binary("Equal", w, boolean, test(opEqualInt)), ternary("Where", boolean, w, where),
		unary("Cast", l.word(), w, wrap), unary("Cast", w, l.word(), same),
		unary("Cast", w, boolean, func(x *expr) *expr { return where(x, bitsOf(1), bitsOf(0)) }),
		unary("Cast", s, l.word(), func(x *expr) *expr { return apply(opSubInt, xor(x, sign), sign) }),
		unary("Cast", w, single, l.fromSmall),
		unary("Cast", s, single, func(x *expr) *expr { return sub(l.fromSmall(xor(x, sign)), l.number(float64(sign.n))) }),
	}
	if l.has(opShiftLeftBy) {
		all = append(all, wrapping("Shl", opShiftLeftBy), binary("Shr", w, w, two(opShiftRightBy)))
	}
	all = append(all, orderings(w, lessInt)...)
	return append(all, orderings(s, func(a, b *expr) *expr { return lessInt(xor(a, sign), xor(b, sign)) })...)
}

// orderings are the ops that follow from an order on integers.
func orderings(e element, less func(a, b *expr) *expr) []mapping {
	return []mapping{
		binary("Less", e, boolean, func(a, b *expr) *expr { return choose(less(a, b), bitsOf(1), bitsOf(0)) }),
		binary("LessEqual", e, boolean, func(a, b *expr) *expr { return choose(less(b, a), bitsOf(0), bitsOf(1)) }),
		binary("Min", e, e, func(a, b *expr) *expr { return choose(less(a, b), a, b) }),
		binary("Max", e, e, func(a, b *expr) *expr { return choose(less(a, b), b, a) }),
	}
}
