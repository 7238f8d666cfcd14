package graph

import (
	"fmt"
	"math"
	"slices"
)

func init() {
	type in = []*Node
	define(Pointwise, map[Op]definition{
		Neg: {name: "neg", cost: 1, rule: same(1, numbers), scalar: negate,
			grad: func(g, _ *Node, _ in, _ int) *Node { return neg(g) }},
		Abs: {name: "abs", cost: 1, rule: same(1, numbers), scalar: absolute,
			grad: func(g, _ *Node, x in, _ int) *Node {
				return Map(Where, below(x[0], 0), neg(g), unless(Map(Equal, x[0], g.Like(0)), g))
			}},
		Relu: {name: "relu", cost: 1, rule: same(1, floats), scalar: unary(func(x float64) float64 { return max(x, 0) }),
			grad: func(g, y *Node, _ in, _ int) *Node { return unless(Map(LessEqual, y, y.Like(0)), g) }},
		Floor: {name: "floor", cost: 1, rule: same(1, floats), scalar: unary(math.Floor)},
		Round: {name: "round", cost: 1, rule: same(1, floats), scalar: unary(math.RoundToEven)},
		Sqrt:  smooth("sqrt", 8, math.Sqrt, func(g, _, y *Node) *Node { return div(g, add(y, y)) }),
		Rsqrt: smooth("rsqrt", 3, func(x float64) float64 { return 1 / math.Sqrt(x) },
			func(g, _, y *Node) *Node { return mul(mul(g, y.Like(-0.5)), mul(y, mul(y, y))) }),
		Exp:         smooth("exp", 8, exponential, func(g, _, y *Node) *Node { return mul(g, y) }),
		Expm1:       smooth("expm1", 20, math.Expm1, func(g, x, _ *Node) *Node { return mul(g, Map(Exp, x)) }),
		Log:         smooth("log", 20, logarithm, func(g, x, _ *Node) *Node { return div(g, x) }),
		Log1p:       smooth("log1p", 24, math.Log1p, func(g, x, _ *Node) *Node { return div(g, add(x, x.Like(1))) }),
		Sin:         smooth("sin", 24, math.Sin, func(g, x, _ *Node) *Node { return mul(g, Map(Cos, x)) }),
		Cos:         smooth("cos", 24, math.Cos, func(g, x, _ *Node) *Node { return neg(mul(g, Map(Sin, x))) }),
		Tanh:        smooth("tanh", 16, math.Tanh, func(g, _, y *Node) *Node { return mul(g, sub(y.Like(1), mul(y, y))) }),
		TanhPlusOne: {name: "tanh_plus_one", cost: 6, rule: same(1, floats), scalar: unary(func(x float64) float64 { return math.Tanh(x) + 1 })},
		Erf: smooth("erf", 24, math.Erf,
			func(g, x, _ *Node) *Node { return mul(mul(g, x.Like(2/math.SqrtPi)), Map(Exp, neg(mul(x, x)))) }),

		Add: {name: "add", cost: 1, rule: same(2, numbers), scalar: arithmetic(plus[float64], plus[int64], plus[uint64]),
			grad: passThrough},
		Sub: {name: "sub", cost: 1, rule: same(2, numbers), scalar: arithmetic(minus[float64], minus[int64], minus[uint64]),
			grad: func(g, _ *Node, _ in, i int) *Node { return negIf(i == 1, g) }},
		Mul: {name: "mul", cost: 1, rule: same(2, numbers), scalar: arithmetic(times[float64], times[int64], times[uint64]),
			grad: func(g, _ *Node, x in, i int) *Node { return mul(g, x[1-i]) }},
		Div: {name: "div", cost: 8, rule: same(2, numbers),
			scalar: arithmetic(func(a, b float64) float64 { return a / b }, FloorDiv[int64], FloorDiv[uint64]),
			grad: func(g, y *Node, x in, i int) *Node {
				if i == 0 {
					return div(g, x[1])
				}
				return neg(mul(div(g, x[1]), y))
			}},
		Mod: {name: "mod", cost: 40, rule: same(2, numbers), scalar: arithmetic(FloatMod, FloorMod[int64], FloorMod[uint64]),
			grad: func(g, y *Node, x in, i int) *Node {
				if i == 0 {
					return g
				}
				return mul(g, Map(Round, div(sub(y, x[0]), x[1])))
			}},
		Pow: {name: "pow", cost: 60, rule: same(2, numbers), scalar: arithmetic(FloatPow, IntPow[int64], IntPow[uint64]), grad: powGrad},
		Max: {name: "max", cost: 1, rule: same(2, anything), scalar: arithmetic(larger[float64], larger[int64], larger[uint64]),
			grad: func(g, _ *Node, x in, i int) *Node { return unless(Map(Less, x[i], x[1-i]), halveTies(g, x)) }},
		Min: {name: "min", cost: 1, rule: same(2, anything), scalar: arithmetic(smaller[float64], smaller[int64], smaller[uint64]),
			grad: func(g, _ *Node, x in, i int) *Node { return unless(Map(Less, x[1-i], x[i]), halveTies(g, x)) }},
		Atan2: {name: "atan2", cost: 40, rule: same(2, floats), scalar: arithmetic(arctangent, nil, nil),
			grad: func(g, _ *Node, x in, i int) *Node {
				squared := add(mul(x[0], x[0]), mul(x[1], x[1]))
				return unless(Map(Equal, squared, g.Like(0)), negIf(i == 1, div(mul(g, x[1-i]), squared)))
			}},

		And: {name: "and", cost: 1, rule: same(2, bitwise), scalar: func(_ DType, a, b, _ Bits) Bits { return a & b }},
		Or:  {name: "or", cost: 1, rule: same(2, bitwise), scalar: func(_ DType, a, b, _ Bits) Bits { return a | b }},
		Xor: {name: "xor", cost: 1, rule: same(2, bitwise), scalar: func(_ DType, a, b, _ Bits) Bits { return a ^ b }},
		Shl: {name: "shl", cost: 2, rule: same(2, integers), scalar: arithmetic(nil, shiftLeft[int64], shiftLeft[uint64])},
		Shr: {name: "shr", cost: 2, rule: same(2, integers), scalar: arithmetic(nil, shiftRight[int64], shiftRight[uint64])},

		Less:      comparison("less", func(order int) bool { return order < 0 }),
		LessEqual: comparison("less_equal", func(order int) bool { return order <= 0 }),
		Equal:     comparison("equal", func(order int) bool { return order == 0 }),

		Where: {name: "where", cost: 1, rule: whereRule, scalar: choose,
			grad: func(g, _ *Node, x in, i int) *Node {
				if i == 1 {
					return Map(Where, x[0], g, g.Like(0))
				}
				return unless(x[0], g)
			}},
		MulAdd: {name: "muladd", cost: 1, rule: same(3, floats),
			scalar: func(d DType, a, b, c Bits) Bits { return FromFloat(d, math.FMA(a.Float(d), b.Float(d), c.Float(d))) }},
		Random: {name: "random", cost: 60, rule: same(3, typeSet{"uint64", func(d DType) bool { return d == Uint64 }}),
			scalar: func(_ DType, a, b, c Bits) Bits { return Bits(Philox(uint64(a), uint64(b), uint64(c))) }},
		Cast: {name: "cast", cost: 1, rule: castRule,
			grad: func(g, _ *Node, x in, _ int) *Node { return g.Cast(x[0].DType) }},
		Bitcast: {name: "bitcast", rule: castRule, scalar: func(_ DType, a, _, _ Bits) Bits { return a }},
	})
}

// smooth defines a differentiable function of one float, with its chain rule.
func smooth(name string, cost int, f func(float64) float64, chain func(g, x, y *Node) *Node) definition {
	return definition{name: name, cost: cost, rule: same(1, floats), scalar: unary(f),
		grad: func(g, y *Node, in []*Node, _ int) *Node { return chain(g, in[0], y) }}
}

func comparison(name string, accept func(order int) bool) definition {
	return definition{name: name, cost: 1, scalar: compare(accept), rule: func(n *Node) error {
		err := same(2, anything)(n)
		n.DType = Bool
		return err
	}}
}

type typeSet struct {
	name string
	has  func(DType) bool
}

var (
	anything = typeSet{"any", func(DType) bool { return true }}
	numbers  = typeSet{"numeric", func(d DType) bool { return d != Bool }}
	floats   = typeSet{"floating-point", DType.IsFloat}
	integers = typeSet{"integer", DType.IsInteger}
	bitwise  = typeSet{"integer or bool", func(d DType) bool { return !d.IsFloat() }}
)

// same is the rule for an op whose operands and result all have one shape and type.
func same(arity int, types typeSet) func(*Node) error {
	return func(n *Node) error {
		if len(n.In) != arity {
			return fmt.Errorf("needs %d operands, not %d", arity, len(n.In))
		}
		return alike(n, n.In, types)
	}
}

func alike(n *Node, in []*Node, types typeSet) error {
	n.DType, n.Shape = in[0].DType, in[0].Shape
	for _, x := range in[1:] {
		if x.DType != n.DType || !slices.Equal(x.Shape, n.Shape) {
			return fmt.Errorf("operands differ: %v%v and %v%v", n.DType, n.Shape, x.DType, x.Shape)
		}
	}
	if !types.has(n.DType) {
		return fmt.Errorf("needs %s elements, not %v", types.name, n.DType)
	}
	return nil
}

func whereRule(n *Node) error {
	if c := n.In[0]; c.DType != Bool || !slices.Equal(c.Shape, n.In[1].Shape) {
		return fmt.Errorf("the condition is %v%v, not bool%v", c.DType, c.Shape, n.In[1].Shape)
	}
	return alike(n, n.In[1:], anything)
}

func castRule(n *Node) error {
	from := n.In[0].DType
	n.Shape = n.In[0].Shape
	if n.Op == Bitcast && (from.Size() != n.DType.Size() || n.DType == Bool) {
		return fmt.Errorf("cannot reinterpret %v as %v: it needs a numeric type of the same size", from, n.DType)
	}
	return validType(n)
}

func validType(n *Node) error {
	if n.DType >= numDTypes {
		return fmt.Errorf("%v is not an element type", n.DType)
	}
	return nil
}

func passThrough(g, _ *Node, _ []*Node, _ int) *Node { return g }

// powGrad is zero where the formula would multiply zero by infinity, as in PyTorch.
func powGrad(g, y *Node, in []*Node, i int) *Node {
	base, exponent, zero := in[0], in[1], y.Like(0)
	if i == 0 {
		return unless(Map(Equal, exponent, zero), mul(mul(g, exponent), Map(Pow, base, sub(exponent, y.Like(1)))))
	}
	flat := Map(And, Map(Equal, base, zero), Map(LessEqual, zero, exponent))
	return unless(flat, mul(mul(g, y), Map(Log, base)))
}

func halveTies(g *Node, in []*Node) *Node {
	return Map(Where, Map(Equal, in[0], in[1]), mul(g, g.Like(0.5)), g)
}

func negIf(negative bool, x *Node) *Node {
	if negative {
		return neg(x)
	}
	return x
}

func add(a, b *Node) *Node           { return Map(Add, a, b) }
func sub(a, b *Node) *Node           { return Map(Sub, a, b) }
func mul(a, b *Node) *Node           { return Map(Mul, a, b) }
func div(a, b *Node) *Node           { return Map(Div, a, b) }
func neg(a *Node) *Node              { return Map(Neg, a) }
func below(a *Node, v float64) *Node { return Map(Less, a, a.Like(v)) }
func unless(zero, x *Node) *Node     { return Map(Where, zero, x.Like(0), x) }
