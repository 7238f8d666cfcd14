package tensor

import (
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/graph"
)

// Sum adds the elements along axes, or all of them if none is given, and removes
// those axes. Bools and signed integers give Int64, and unsigned ones Uint64.
// 16-bit floats are added in float32.
func (t *Tensor) Sum(axes ...int) *Tensor { return t.reduce("Sum", axes, dropAxes, total) }

// SumKeep is Sum, but the axes stay, with length 1.
func (t *Tensor) SumKeep(axes ...int) *Tensor { return t.reduce("SumKeep", axes, keepAxes, total) }

// Prod multiplies the elements along axes, in the types that Sum uses.
func (t *Tensor) Prod(axes ...int) *Tensor { return t.reduce("Prod", axes, dropAxes, product) }

// ProdKeep is Prod, but the axes stay, with length 1.
func (t *Tensor) ProdKeep(axes ...int) *Tensor { return t.reduce("ProdKeep", axes, keepAxes, product) }

// Mean averages along axes. Integers give Float32.
func (t *Tensor) Mean(axes ...int) *Tensor { return t.reduce("Mean", axes, dropAxes, mean) }

// MeanKeep is Mean, but the axes stay, with length 1.
func (t *Tensor) MeanKeep(axes ...int) *Tensor { return t.reduce("MeanKeep", axes, keepAxes, mean) }

// Max returns the largest element along axes, or NaN if there is one. Ties share the gradient.
func (t *Tensor) Max(axes ...int) *Tensor { return t.reduce("Max", axes, dropAxes, largest) }

// MaxKeep is Max, but the axes stay, with length 1.
func (t *Tensor) MaxKeep(axes ...int) *Tensor { return t.reduce("MaxKeep", axes, keepAxes, largest) }

// Min returns the smallest element along axes, or NaN if there is one. Ties share the gradient.
func (t *Tensor) Min(axes ...int) *Tensor { return t.reduce("Min", axes, dropAxes, smallest) }

// MinKeep is Min, but the axes stay, with length 1.
func (t *Tensor) MinKeep(axes ...int) *Tensor { return t.reduce("MinKeep", axes, keepAxes, smallest) }

// All reports whether every element along axes is other than zero.
func (t *Tensor) All(axes ...int) *Tensor { return t.reduce("All", axes, dropAxes, allTrue) }

// AllKeep is All, but the axes stay, with length 1.
func (t *Tensor) AllKeep(axes ...int) *Tensor { return t.reduce("AllKeep", axes, keepAxes, allTrue) }

// Any reports whether some element along axes is other than zero.
func (t *Tensor) Any(axes ...int) *Tensor { return t.reduce("Any", axes, dropAxes, anyTrue) }

// AnyKeep is Any, but the axes stay, with length 1.
func (t *Tensor) AnyKeep(axes ...int) *Tensor { return t.reduce("AnyKeep", axes, keepAxes, anyTrue) }

// CountNonzero counts the elements along axes that are other than zero.
func (t *Tensor) CountNonzero(axes ...int) *Tensor {
	return t.reduce("CountNonzero", axes, dropAxes, countTrue)
}

// CountNonzeroKeep is CountNonzero, but the axes stay, with length 1.
func (t *Tensor) CountNonzeroKeep(axes ...int) *Tensor {
	return t.reduce("CountNonzeroKeep", axes, keepAxes, countTrue)
}

// LogSumExp returns log(Σ eᵗ) along axes, with no overflow or underflow on the way.
func (t *Tensor) LogSumExp(axes ...int) *Tensor {
	return t.reduce("LogSumExp", axes, dropAxes, logSumExp)
}

// LogSumExpKeep is LogSumExp, but the axes stay, with length 1.
func (t *Tensor) LogSumExpKeep(axes ...int) *Tensor {
	return t.reduce("LogSumExpKeep", axes, keepAxes, logSumExp)
}

// Variance returns the sum of squared deviations along axes, divided by their count
// less correction: 0 for a population, as NumPy assumes, or 1 for a sample, as PyTorch does.
func (t *Tensor) Variance(correction float64, axes ...int) *Tensor {
	return t.reduce("Variance", axes, dropAxes, variance(correction, unchanged))
}

// VarianceKeep is Variance, but the axes stay, with length 1.
func (t *Tensor) VarianceKeep(correction float64, axes ...int) *Tensor {
	return t.reduce("VarianceKeep", axes, keepAxes, variance(correction, unchanged))
}

// Std returns the square root of Variance.
func (t *Tensor) Std(correction float64, axes ...int) *Tensor {
	return t.reduce("Std", axes, dropAxes, variance(correction, deviation))
}

// StdKeep is Std, but the axes stay, with length 1.
func (t *Tensor) StdKeep(correction float64, axes ...int) *Tensor {
	return t.reduce("StdKeep", axes, keepAxes, variance(correction, deviation))
}

// ArgMax returns, as Int64, the position along axis of the first NaN, or else of the first largest element.
func (t *Tensor) ArgMax(axis int) *Tensor {
	return t.reduce("ArgMax", []int{axis}, dropAxes, positionOf(largest))
}

// ArgMin returns, as Int64, the position along axis of the first NaN, or else of the first smallest element.
func (t *Tensor) ArgMin(axis int) *Tensor {
	return t.reduce("ArgMin", []int{axis}, dropAxes, positionOf(smallest))
}

// reducer reduces x along axes, which are ascending, to length 1.
type reducer = func(x *graph.Node, axes []int) (*graph.Node, error)

const dropAxes, keepAxes = false, true

func (t *Tensor) reduce(op string, axes []int, keep bool, f reducer) *Tensor {
	return build(op, func() (*graph.Node, error) {
		chosen, err := t.axesOrAll(axes)
		if err != nil {
			return nil, err
		}
		y, err := f(t.node, chosen)
		if err != nil || keep {
			return y, err
		}
		return y.Reshape(without(y.Shape, chosen...)), nil
	}, t)
}

// distinctAxes resolves axes, and keeps their order.
func (t *Tensor) distinctAxes(axes []int) ([]int, error) {
	resolved := make([]int, 0, min(len(axes), t.Rank()))
	for _, given := range axes {
		axis, err := t.axis(given)
		if err != nil {
			return nil, err
		}
		if slices.Contains(resolved, axis) {
			return nil, fmt.Errorf("axis %d is given twice", axis)
		}
		resolved = append(resolved, axis)
	}
	return resolved, nil
}

// axesOrAll resolves and sorts axes. None stands for all.
func (t *Tensor) axesOrAll(axes []int) ([]int, error) {
	if len(axes) == 0 {
		return axesUpTo(t.Rank()), nil
	}
	resolved, err := t.distinctAxes(axes)
	slices.Sort(resolved)
	return resolved, err
}

func axesUpTo(rank int) []int {
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = i
	}
	return axes
}

// without returns list less the elements at some positions.
func without(list []int, positions ...int) []int {
	rest := make([]int, 0, len(list)-len(positions))
	for i, v := range list {
		if !slices.Contains(positions, i) {
			rest = append(rest, v)
		}
	}
	return rest
}

func countAlong(x *graph.Node, axes []int) float64 {
	count := 1
	for _, axis := range axes {
		count *= x.Shape[axis]
	}
	return float64(count)
}

// accumulated returns x in the type of its sums and products.
func accumulated(x *graph.Node) *graph.Node {
	switch d := x.DType; {
	case d.IsFloat():
		return x
	case d.IsSigned() || d == Bool:
		return x.Cast(Int64)
	}
	return x.Cast(Uint64)
}

// wideFloat returns x in the type that a float function of it is worked out in.
func wideFloat(x *graph.Node) *graph.Node { return x.Cast(graph.Widened(floatType(x.DType))) }

func total(x *graph.Node, axes []int) (*graph.Node, error) {
	return accumulated(x).Reduce(graph.ReduceSum, axes...), nil
}

func product(x *graph.Node, axes []int) (*graph.Node, error) {
	return accumulated(x).Reduce(graph.ReduceProd, axes...), nil
}

func countTrue(x *graph.Node, axes []int) (*graph.Node, error) { return total(x.Cast(Bool), axes) }

func largest(x *graph.Node, axes []int) (*graph.Node, error) {
	return extreme(graph.ReduceMax, x, axes)
}
func smallest(x *graph.Node, axes []int) (*graph.Node, error) {
	return extreme(graph.ReduceMin, x, axes)
}

func extreme(op graph.Op, x *graph.Node, axes []int) (*graph.Node, error) {
	if len(axes) == 0 {
		return x, nil
	}
	return graph.New(graph.Spec{Op: op, Attr: axes}, x)
}

func anyTrue(x *graph.Node, axes []int) (*graph.Node, error) {
	if x.Size() == 0 {
		count, err := countTrue(x, axes)
		return count.Cast(Bool), err
	}
	return largest(x.Cast(Bool), axes)
}

func allTrue(x *graph.Node, axes []int) (*graph.Node, error) {
	someFalse, err := anyTrue(not(x.Cast(Bool)), axes)
	return not(someFalse), err
}

func sumOver(x *graph.Node, axes []int, divisor float64) *graph.Node {
	sum := x.Reduce(graph.ReduceSum, axes...)
	return div(sum, sum.Like(divisor))
}

func mean(x *graph.Node, axes []int) (*graph.Node, error) {
	return sumOver(wideFloat(x), axes, countAlong(x, axes)).Cast(floatType(x.DType)), nil
}

func variance(correction float64, finish unaryFunc) reducer {
	return func(x *graph.Node, axes []int) (*graph.Node, error) {
		wide, count := wideFloat(x), countAlong(x, axes)
		deviations := sub(wide, sumOver(wide, axes, count).Broadcast(x.Shape))
		return finish(sumOver(square(deviations), axes, max(count-correction, 0))).Cast(floatType(x.DType)), nil
	}
}

func unchanged(x *graph.Node) *graph.Node { return x }

// deviation is a square root whose gradient is 0 at 0, as that of PyTorch's std is.
func deviation(variance *graph.Node) *graph.Node { return exceptAtZero(variance, sqrt) }

func logSumExp(x *graph.Node, axes []int) (*graph.Node, error) {
	wide, d := wideFloat(x), floatType(x.DType)
	if x.Size() == 0 {
		return log(wide.Reduce(graph.ReduceSum, axes...)).Cast(d), nil
	}
	peak := detach(wide.Reduce(graph.ReduceMax, axes...))
	peak = where(isInf(peak), peak.Like(0), peak)
	sum := exp(sub(wide, peak.Broadcast(x.Shape))).Reduce(graph.ReduceSum, axes...)
	return add(log(sum), peak).Cast(d), nil
}

func positionOf(best reducer) reducer {
	return func(x *graph.Node, axes []int) (*graph.Node, error) {
		peak, err := best(x, axes)
		if err != nil {
			return nil, err
		}
		found := equal(x, peak.Broadcast(x.Shape))
		if x.DType.IsFloat() {
			found = or(found, isNaN(x))
		}
		positions, length := graph.Positions(x.Shape, axes[0]), x.Shape[axes[0]]
		if length <= math.MaxInt32 {
			positions = positions.Cast(Int32) // a GPU's registers are this wide
		}
		return where(found, positions, positions.Like(float64(length-1))).Reduce(graph.ReduceMin, axes...).Cast(Int64), nil
	}
}
