package tensor

import (
	"errors"
	"math"
	"slices"

	"github.com/weft/weft/graph"
)

// Add returns t + u. Like every op on two tensors, it broadcasts them and promotes
// them as [ResultType] says. Integers wrap, and bools are or-ed.
func (t *Tensor) Add(u *Tensor) *Tensor { return t.binary("Add", u, anyType, addOrEither) }

// AddScalar returns t + v. As in every method that takes a number, t keeps its type,
// except that integers with a fraction give Float32, and bools count as Int64. A whole
// number that t's integer type cannot hold is an error. Changing v compiles nothing new,
// unless to or from 0 or 1.
func (t *Tensor) AddScalar(v float64) *Tensor { return t.withNumber("AddScalar", v, anyType, add) }

// Sub returns t - u.
func (t *Tensor) Sub(u *Tensor) *Tensor { return t.binary("Sub", u, numeric, sub) }

// SubScalar returns t - v. For v - t, write Scalar(v).Sub(t).
func (t *Tensor) SubScalar(v float64) *Tensor { return t.withNumber("SubScalar", v, numeric, sub) }

// Mul returns t · u, element by element. Bools are and-ed.
func (t *Tensor) Mul(u *Tensor) *Tensor { return t.binary("Mul", u, anyType, mulOrBoth) }

// MulScalar returns t · v.
func (t *Tensor) MulScalar(v float64) *Tensor { return t.withNumber("MulScalar", v, anyType, mul) }

// Div returns t / u. Integers give Float32.
func (t *Tensor) Div(u *Tensor) *Tensor { return t.binary("Div", u, floating, div) }

// DivScalar returns t / v. Integers give Float32.
func (t *Tensor) DivScalar(v float64) *Tensor { return t.withNumber("DivScalar", v, floating, div) }

// FloorDiv returns t / u rounded down. An integer divided by 0 gives 0.
func (t *Tensor) FloorDiv(u *Tensor) *Tensor { return t.binary("FloorDiv", u, numeric, floorDiv) }

// FloorDivScalar returns t / v rounded down.
func (t *Tensor) FloorDivScalar(v float64) *Tensor {
	return t.withNumber("FloorDivScalar", v, numeric, floorDiv)
}

// Remainder returns what FloorDiv leaves, which has u's sign. An integer divided by 0 leaves 0.
func (t *Tensor) Remainder(u *Tensor) *Tensor { return t.binary("Remainder", u, numeric, mod) }

// RemainderScalar returns what FloorDivScalar leaves, which has v's sign.
func (t *Tensor) RemainderScalar(v float64) *Tensor {
	return t.withNumber("RemainderScalar", v, numeric, mod)
}

// Pow returns t to the power u. A negative power of an integer is truncated towards zero.
func (t *Tensor) Pow(u *Tensor) *Tensor { return t.binary("Pow", u, numeric, pow) }

// Maximum returns the larger of t and u, or NaN if either is. Ties share the gradient.
func (t *Tensor) Maximum(u *Tensor) *Tensor { return t.binary("Maximum", u, anyType, maximum) }

// MaximumScalar returns the larger of t and v.
func (t *Tensor) MaximumScalar(v float64) *Tensor {
	return t.withNumber("MaximumScalar", v, anyType, maximum)
}

// Minimum returns the smaller of t and u, or NaN if either is. Ties share the gradient.
func (t *Tensor) Minimum(u *Tensor) *Tensor { return t.binary("Minimum", u, anyType, minimum) }

// MinimumScalar returns the smaller of t and v.
func (t *Tensor) MinimumScalar(v float64) *Tensor {
	return t.withNumber("MinimumScalar", v, anyType, minimum)
}

// Neg returns -t.
func (t *Tensor) Neg() *Tensor { return t.unary("Neg", numeric, neg) }

// Abs returns the absolute value.
func (t *Tensor) Abs() *Tensor { return t.unary("Abs", numeric, abs) }

// Sign returns -1, 0, 1 or NaN.
func (t *Tensor) Sign() *Tensor { return t.unary("Sign", numeric, sign) }

// Square returns t · t.
func (t *Tensor) Square() *Tensor { return t.unary("Square", numeric, square) }

// Reciprocal returns 1 / t. Integers give Float32.
func (t *Tensor) Reciprocal() *Tensor { return t.unary("Reciprocal", floating, reciprocal) }

// Floor rounds down. Like the other roundings, it leaves integers as they are.
func (t *Tensor) Floor() *Tensor { return t.unary("Floor", anyType, ifFloat(floor)) }

// Ceil rounds up.
func (t *Tensor) Ceil() *Tensor { return t.unary("Ceil", anyType, ifFloat(ceil)) }

// Round rounds to the nearest whole number, and halves to the even one.
func (t *Tensor) Round() *Tensor { return t.unary("Round", anyType, ifFloat(round)) }

// Trunc rounds towards zero.
func (t *Tensor) Trunc() *Tensor { return t.unary("Trunc", anyType, ifFloat(trunc)) }

// PowScalar returns t to the power v. As in PyTorch, small whole powers are
// products, ±0.5 is a square root, and a negative whole power of integers is an error.
func (t *Tensor) PowScalar(v float64) *Tensor {
	if v < 0 && isWhole(v) && !t.DType().IsFloat() {
		return Fail("PowScalar", errors.New("integers have no negative powers; Cast to a float first"), t)
	}
	return t.withNumber("PowScalar", v, anyType, func(x, exponent *graph.Node) *graph.Node {
		switch v {
		case -2:
			return square(reciprocal(x))
		case -1:
			return reciprocal(x)
		case -0.5:
			return rsqrt(x)
		case 0.5:
			return sqrt(x)
		case 1:
			return x
		case 2:
			return square(x)
		case 3:
			return mul(square(x), x)
		case 4:
			return square(square(x))
		}
		return pow(x, exponent)
	})
}

// Clip limits t to [low, high]; where low is above high, the result is high.
// An element that equals a bound keeps its whole gradient.
func (t *Tensor) Clip(low, high *Tensor) *Tensor {
	return pointwise("Clip", func() (*graph.Node, error) {
		d, err := anyType.workingType([]*Tensor{t, low, high})
		if err != nil {
			return nil, err
		}
		var in [3]*graph.Node
		if err := align(in[:], d, nil, t, low, high); err != nil {
			return nil, err
		}
		x := where(or(less(in[0], in[1]), isNaN(in[1])), in[1], in[0])
		return where(or(greater(x, in[2]), isNaN(in[2])), in[2], x), nil
	}, t, low, high)
}

// ClipScalar is Clip with numbers for bounds. An infinity leaves that side open.
func (t *Tensor) ClipScalar(low, high float64) *Tensor {
	return pointwise("ClipScalar", func() (*graph.Node, error) {
		if math.IsNaN(low) || math.IsNaN(high) {
			return nil, errors.New("a bound is NaN")
		}
		finite := slices.DeleteFunc([]float64{low, high}, func(v float64) bool { return math.IsInf(v, 0) })
		d, err := anyType.workingType([]*Tensor{t}, finite...)
		if err != nil {
			return nil, err
		}
		x := t.precise().Cast(d)
		for _, side := range []struct {
			value  float64
			binds  bool
			beyond binaryFunc
		}{{low, low > graph.Lowest(d).Float(d), less}, {high, high < graph.Highest(d).Float(d), greater}} {
			if !side.binds {
				continue
			}
			bound, err := number(d, x.Shape, side.value)
			if err != nil {
				return nil, err
			}
			x = where(side.beyond(x, bound), bound, x)
		}
		return x, nil
	}, t)
}

func addOrEither(a, b *graph.Node) *graph.Node {
	if a.DType == Bool {
		return or(a, b)
	}
	return add(a, b)
}

func mulOrBoth(a, b *graph.Node) *graph.Node {
	if a.DType == Bool {
		return and(a, b)
	}
	return mul(a, b)
}

// floorDiv agrees with mod on floats, as Python does: 1 / 0.1 rounds up to 10, but the answer is 9.
func floorDiv(a, b *graph.Node) *graph.Node {
	if !a.DType.IsFloat() {
		return div(a, b)
	}
	x, y := widen(detach(a)), widen(detach(b))
	ratio, rest := div(x, y), mod(x, y)
	whole := where(isInf(rest), x.Like(-1), round(div(sub(x, rest), y)))
	return where(is(y, 0), ratio, copySign(whole, ratio)).Cast(a.DType)
}

func sign(x *graph.Node) *graph.Node {
	return where(above(x, 0), x.Like(1), where(below(x, 0), x.Like(-1), abs(detach(x))))
}

func ceil(x *graph.Node) *graph.Node  { return neg(floor(neg(x))) }
func trunc(x *graph.Node) *graph.Node { return where(below(x, 0), ceil(x), floor(x)) }

func ifFloat(f unaryFunc) unaryFunc {
	return func(x *graph.Node) *graph.Node {
		if !x.DType.IsFloat() {
			return x
		}
		return f(x)
	}
}
