package tensor

import (
	"math"

	"github.com/weft/weft/graph"
)

// The vocabulary that composite ops are written in. Operands have one shape and type.

type (
	unaryFunc  = func(x *graph.Node) *graph.Node
	binaryFunc = func(a, b *graph.Node) *graph.Node
)

func add(a, b *graph.Node) *graph.Node       { return graph.Map(graph.Add, a, b) }
func sub(a, b *graph.Node) *graph.Node       { return graph.Map(graph.Sub, a, b) }
func mul(a, b *graph.Node) *graph.Node       { return graph.Map(graph.Mul, a, b) }
func div(a, b *graph.Node) *graph.Node       { return graph.Map(graph.Div, a, b) }
func mod(a, b *graph.Node) *graph.Node       { return graph.Map(graph.Mod, a, b) }
func pow(a, b *graph.Node) *graph.Node       { return graph.Map(graph.Pow, a, b) }
func atan2(a, b *graph.Node) *graph.Node     { return graph.Map(graph.Atan2, a, b) }
func maximum(a, b *graph.Node) *graph.Node   { return graph.Map(graph.Max, a, b) }
func minimum(a, b *graph.Node) *graph.Node   { return graph.Map(graph.Min, a, b) }
func and(a, b *graph.Node) *graph.Node       { return graph.Map(graph.And, a, b) }
func or(a, b *graph.Node) *graph.Node        { return graph.Map(graph.Or, a, b) }
func xor(a, b *graph.Node) *graph.Node       { return graph.Map(graph.Xor, a, b) }
func shl(a, b *graph.Node) *graph.Node       { return graph.Map(graph.Shl, a, b) }
func shr(a, b *graph.Node) *graph.Node       { return graph.Map(graph.Shr, a, b) }
func equal(a, b *graph.Node) *graph.Node     { return graph.Map(graph.Equal, a, b) }
func less(a, b *graph.Node) *graph.Node      { return graph.Map(graph.Less, a, b) }
func lessEqual(a, b *graph.Node) *graph.Node { return graph.Map(graph.LessEqual, a, b) }

func notEqual(a, b *graph.Node) *graph.Node     { return not(equal(a, b)) }
func greater(a, b *graph.Node) *graph.Node      { return less(b, a) }
func greaterEqual(a, b *graph.Node) *graph.Node { return lessEqual(b, a) }

func neg(x *graph.Node) *graph.Node    { return graph.Map(graph.Neg, x) }
func abs(x *graph.Node) *graph.Node    { return graph.Map(graph.Abs, x) }
func floor(x *graph.Node) *graph.Node  { return graph.Map(graph.Floor, x) }
func round(x *graph.Node) *graph.Node  { return graph.Map(graph.Round, x) }
func sqrt(x *graph.Node) *graph.Node   { return graph.Map(graph.Sqrt, x) }
func rsqrt(x *graph.Node) *graph.Node  { return graph.Map(graph.Rsqrt, x) }
func exp(x *graph.Node) *graph.Node    { return graph.Map(graph.Exp, x) }
func expm1(x *graph.Node) *graph.Node  { return graph.Map(graph.Expm1, x) }
func log(x *graph.Node) *graph.Node    { return graph.Map(graph.Log, x) }
func log1p(x *graph.Node) *graph.Node  { return graph.Map(graph.Log1p, x) }
func sin(x *graph.Node) *graph.Node    { return graph.Map(graph.Sin, x) }
func cos(x *graph.Node) *graph.Node    { return graph.Map(graph.Cos, x) }
func detach(x *graph.Node) *graph.Node { return graph.Map(graph.Detach, x) }

func not(x *graph.Node) *graph.Node {
	return xor(x, graph.Fill(x.DType, x.Shape, graph.FromInt(x.DType, -1)))
}

func square(x *graph.Node) *graph.Node           { return mul(x, x) }
func reciprocal(x *graph.Node) *graph.Node       { return div(x.Like(1), x) }
func plus(x *graph.Node, v float64) *graph.Node  { return add(x, x.Like(v)) }
func times(x *graph.Node, v float64) *graph.Node { return mul(x, x.Like(v)) }
func below(x *graph.Node, v float64) *graph.Node { return less(x, x.Like(v)) }
func above(x *graph.Node, v float64) *graph.Node { return less(x.Like(v), x) }
func is(x *graph.Node, v float64) *graph.Node    { return equal(x, x.Like(v)) }
func isNaN(x *graph.Node) *graph.Node            { return notEqual(x, x) }
func isInf(x *graph.Node) *graph.Node            { return is(abs(x), math.Inf(1)) }

func where(condition, then, otherwise *graph.Node) *graph.Node {
	return graph.Map(graph.Where, condition, then, otherwise)
}

func bitcast(x *graph.Node, d DType) *graph.Node {
	return graph.Make(graph.Spec{Op: graph.Bitcast, DType: d}, x)
}

// signedOfSize and unsignedOfSize give the integer type with so many bytes.
var (
	signedOfSize   = [...]DType{1: Int8, 2: Int16, 4: Int32, 8: Int64}
	unsignedOfSize = [...]DType{1: Uint8, 2: Uint16, 4: Uint32, 8: Uint64}
)

func signedBits(x *graph.Node) *graph.Node { return bitcast(x, signedOfSize[x.DType.Size()]) }
func signBit(x *graph.Node) *graph.Node    { return below(signedBits(x), 0) }

func copySign(x, sign *graph.Node) *graph.Node {
	return where(xor(signBit(x), signBit(sign)), neg(x), x)
}

func widen(x *graph.Node) *graph.Node { return x.Cast(graph.Widened(x.DType)) }

// roundedOnce makes a formula of several steps work on 16-bit floats in float32.
func roundedOnce(f unaryFunc) unaryFunc {
	return func(x *graph.Node) *graph.Node { return f(widen(x)).Cast(x.DType) }
}

// withGrad replaces the gradient of y, for a formula whose own would be slow or would meet 0·∞.
func withGrad(y *graph.Node, grad func(g, y *graph.Node, in []*graph.Node) []*graph.Node, in ...*graph.Node) *graph.Node {
	hook := graph.GradFunc(func(g, y *graph.Node, in []*graph.Node) ([]*graph.Node, error) { return grad(g, y, in), nil })
	return graph.Make(graph.Spec{Op: graph.Hook, Aux: hook}, append([]*graph.Node{y}, in...)...)
}

// withSlope gives y, a pointwise function of x, the derivative slope(x, y).
func withSlope(x, y *graph.Node, slope binaryFunc) *graph.Node {
	return withGrad(y, func(g, y *graph.Node, in []*graph.Node) []*graph.Node {
		return []*graph.Node{mul(g, slope(in[0], y))}
	}, x)
}
