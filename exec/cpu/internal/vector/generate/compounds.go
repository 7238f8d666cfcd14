package main

import "fmt"

// describeCompounds defines maps that do two ops, and round as those would. The outer's first operand is the inner's result.
func (s *set) describeCompounds(l lane) {
	define := func(outer, inner string, e element, m mapping) {
		name := s.define(l, outer+"Of"+inner+e.name, func(f *function) { f.mapLoop(m) })
		fmt.Fprintf(&s.compounds, "{graph.%s, graph.%s, graph.%s}: %s,\n", outer, inner, e.name, name)
	}
	f := l.float()
	cheap := []mapping{binary("Add", f, f, add), binary("Sub", f, f, sub), binary("Mul", f, f, mul)}
	for _, outer := range cheap {
		for _, inner := range cheap {
			define(outer.op, inner.op, f, ternary("", f, f, func(a, b, c *expr) *expr {
				return outer.formula([]*expr{inner.formula([]*expr{a, b}), c})
			}))
		}
	}
	define("Mul", "Neg", f, binary("", f, f, func(a, b *expr) *expr { return mul(l.negate(a), b) }))
	define("Relu", "Add", f, binary("", f, f, func(a, b *expr) *expr { return l.relu(add(a, b)) }))
	define("MulAdd", "Neg", f, mapping{"", f, []element{f, f, f}, func(in []*expr) *expr { return apply(opFMS, in[2], in[0], in[1]) }})
	if l.size == 4 {
		define("Cast", "Cast", bfloat16, unary("", f, f, func(x *expr) *expr { return fromBF16(toBF16(x)) }))
	}
}
