package vector

import (
	"math"

	"github.com/x448/float16"

	"github.com/weft/weft/graph"
)

type (
	float  interface{ float32 | float64 }
	number interface{ graph.Integer | float }
)

// family is the portable primitives for one type of operand.
type family struct {
	mapping func(op graph.Op, operand, result graph.DType) Func
	fold    func(graph.Op) Func
	scan    func(graph.Op) Func
}

var portable = [...]family{
	graph.Bool: integers[uint8](),
	graph.Int8: integers[int8](), graph.Int16: integers[int16](), graph.Int32: integers[int32](), graph.Int64: integers[int64](),
	graph.Uint8: integers[uint8](), graph.Uint16: integers[uint16](), graph.Uint32: integers[uint32](), graph.Uint64: integers[uint64](),
	graph.F16: {mapping: halfMap}, graph.BF16: {mapping: halfMap},
	graph.Float32: floats[float32](), graph.Float64: floats[float64](),
}

func integers[T graph.Integer]() family { return family{integerMap[T], fold[T], scan[T]} }
func floats[T float]() family           { return family{floatMap[T], fold[T], scan[T]} }

// ternary makes a Func of a loop over slices of one length.
func ternary[R, A, B any](loop func(dst []R, a []A, b, c []B)) Func {
	return func(dst, a, b, c *Operand, width, height int) {
		piece := width
		if a.Advance&b.Advance&c.Advance != Moving {
			piece = Copies
		}
		for y := range height {
			for x := 0; x < width; x += piece {
				n := min(piece, width-x)
				loop(Line[R](dst, y, x, n), Line[A](a, y, x, n), Line[B](b, y, x, n), Line[B](c, y, x, n))
			}
		}
	}
}

func binary[R, T any](loop func(dst []R, a, b []T)) Func {
	return ternary(func(dst []R, a, b, _ []T) { loop(dst, a, b) })
}

func unary[R, T any](loop func(dst []R, a []T)) Func {
	return ternary(func(dst []R, a, _, _ []T) { loop(dst, a) })
}

// each is for ops that cost much more than a call.
func each[R, T any](f func(T) R) Func {
	return unary(func(dst []R, a []T) {
		for i, x := range a {
			dst[i] = f(x)
		}
	})
}

func eachPair[T any](f func(a, b T) T) Func {
	return binary(func(dst, a, b []T) {
		for i, x := range a {
			dst[i] = f(x, b[i])
		}
	})
}

func numberMap[T number](op graph.Op, operand, result graph.DType) Func {
	switch op {
	case graph.Neg:
		return unary(negate[T])
	case graph.Add, graph.Mul, graph.Max, graph.Min:
		return binary(combiner[T](op))
	case graph.Sub:
		return binary(subtract[T])
	case graph.Less:
		return binary(less[T])
	case graph.LessEqual:
		return binary(lessEqual[T])
	case graph.Equal:
		return binary(equal[T])
	case graph.Where:
		return ternary(choose[T])
	case graph.Cast:
		return cast[T](operand, result)
	}
	panic("weft: internal error: the CPU has no " + op.String() + " for " + operand.String())
}

func combiner[T number](op graph.Op) func(dst, a, b []T) {
	switch op {
	case graph.Add:
		return add[T]
	case graph.Mul:
		return multiply[T]
	case graph.Max:
		return larger[T]
	}
	return smaller[T]
}

func integerMap[T graph.Integer](op graph.Op, operand, result graph.DType) Func {
	switch op {
	case graph.Abs:
		return each(func(x T) T { return max(x, 0) - min(x, 0) })
	case graph.Div:
		return eachPair(graph.FloorDiv[T])
	case graph.Mod:
		return eachPair(graph.FloorMod[T])
	case graph.Pow:
		return eachPair(graph.IntPow[T])
	case graph.And:
		return binary(and[T])
	case graph.Or:
		return binary(or[T])
	case graph.Xor:
		return binary(xor[T])
	case graph.Shl:
		return binary(shiftLeft[T])
	case graph.Shr:
		return binary(shiftRight[T])
	case graph.Random:
		return ternary(random)
	}
	return numberMap[T](op, operand, result)
}

func floatMap[T float](op graph.Op, operand, result graph.DType) Func {
	switch op {
	case graph.Abs:
		return unary(absolute[T])
	case graph.Relu:
		return unary(relu[T])
	case graph.Sqrt:
		return unary(squareRoot[T])
	case graph.Div:
		return binary(divide[T])
	case graph.MulAdd:
		return ternary(multiplyAdd[T])
	case graph.Floor, graph.Round, graph.Rsqrt, graph.Exp, graph.Expm1, graph.Log, graph.Log1p,
		graph.Sin, graph.Cos, graph.Tanh, graph.Erf, graph.Mod, graph.Pow, graph.Atan2:
		return binary(func(dst, a, b []T) {
			for i, x := range a {
				dst[i] = T(inFloat64(op, float64(x), float64(b[i])))
			}
		})
	}
	return numberMap[T](op, operand, result)
}

// inFloat64 is the op's definition.
func inFloat64(op graph.Op, a, b float64) float64 {
	x, y := graph.Bits(math.Float64bits(a)), graph.Bits(math.Float64bits(b))
	return math.Float64frombits(uint64(op.Apply(graph.Float64, graph.Float64, x, y, 0)))
}

func halfMap(op graph.Op, operand, _ graph.DType) Func {
	switch {
	case op == graph.Where:
		return ternary(choose[uint16])
	case operand == graph.F16:
		return each(float16.Float16.Float32)
	}
	return unary(func(dst []uint32, a []uint16) {
		for i, x := range a {
			dst[i] = uint32(x) << 16
		}
	})
}

func cast[T number](from, to graph.DType) Func {
	switch to {
	case graph.Bool:
		return unary(nonzero[T])
	case graph.Int8:
		return toInteger[int8, T](from, to)
	case graph.Int16:
		return toInteger[int16, T](from, to)
	case graph.Int32:
		return toInteger[int32, T](from, to)
	case graph.Int64:
		return toInteger[int64, T](from, to)
	case graph.Uint8:
		return toInteger[uint8, T](from, to)
	case graph.Uint16:
		return toInteger[uint16, T](from, to)
	case graph.Uint32:
		return toInteger[uint32, T](from, to)
	case graph.Uint64:
		return toInteger[uint64, T](from, to)
	case graph.Float32:
		return unary(convert[float32, T])
	case graph.Float64:
		return unary(convert[float64, T])
	}
	return each(func(x float32) uint16 { return uint16(graph.FromFloat(to, float64(x))) })
}

func toInteger[R graph.Integer, T number](from, to graph.DType) Func {
	if from.IsFloat() {
		lowest, highest := R(graph.Lowest(to)), R(graph.Highest(to))
		low, high := T(lowest), T(highest)
		return unary(func(dst []R, a []T) {
			for i, x := range a {
				switch {
				case low < x && x < high:
					dst[i] = R(x)
				case x >= high:
					dst[i] = highest
				case x <= low:
					dst[i] = lowest
				default: // NaN
					dst[i] = 0
				}
			}
		})
	}
	return unary(convert[R, T])
}
