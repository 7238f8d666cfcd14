package randomgraph

import (
	"slices"

	"github.com/weft/weft/graph"
)

// move builds on x, and returns a node for the pool, or nil.
type move func(g *generator, x *graph.Node) *graph.Node

var moves = []struct {
	weight int
	move
}{
	{10, (*generator).unary}, {16, (*generator).binary}, {4, (*generator).bitwise}, {3, (*generator).comparison},
	{4, (*generator).where}, {4, (*generator).cast}, {1, (*generator).bitcast}, {1, (*generator).random}, {2, (*generator).marker},
	{5, (*generator).reshape}, {5, (*generator).permute}, {3, (*generator).broadcast}, {5, (*generator).slice},
	{3, (*generator).pad}, {3, (*generator).concat}, {4, (*generator).gather}, {2, (*generator).update}, {3, (*generator).window},
	{10, (*generator).reduce}, {3, (*generator).scatter}, {3, (*generator).scan}, {1, (*generator).sort},
	{8, (*generator).matMul}, {2, (*generator).matVec}, {6, (*generator).rowProgram}, {2, (*generator).stencil}, {6, (*generator).gradient},
	{6, (*generator).overwrite}, {1, (*generator).repeat}, {2, (*generator).unrelated},
}

func (g *generator) move() move {
	for {
		if m := oneOf(g, moves...); g.IntN(16) < m.weight {
			return m.move
		}
	}
}

func (g *generator) unary(x *graph.Node) *graph.Node {
	if !x.DType.IsFloat() && g.chance(0.6) || g.chance(0.15) {
		return graph.Map(oneOf(g, graph.Neg, graph.Abs), g.as(x, isNumber))
	}
	x = g.as(x, graph.DType.IsFloat)
	if g.chance(0.3) {
		return graph.Map(oneOf(g, graph.Sqrt, graph.Rsqrt, graph.Log, graph.Log1p), g.mostlyPositive(x))
	}
	return graph.Map(oneOf(g, graph.Relu, graph.Relu, graph.Floor, graph.Round, graph.Exp, graph.Expm1, graph.Sin, graph.Cos, graph.Tanh, graph.Erf), x)
}

// mostlyPositive keeps NaN from drowning most results.
func (g *generator) mostlyPositive(x *graph.Node) *graph.Node {
	if g.chance(0.2) {
		return x
	}
	return graph.Map(graph.Add, graph.Map(graph.Abs, x), x.Like(0.5))
}

// pair applies op to x and another operand, in either order.
func (g *generator) pair(op graph.Op, x *graph.Node) *graph.Node {
	other := g.operand(x.DType, x.Shape)
	if g.chance(0.3) {
		x, other = other, x
	}
	if op == graph.Pow && x.DType.IsFloat() {
		x = g.mostlyPositive(x)
	}
	return graph.Map(op, x, other)
}

func (g *generator) binary(x *graph.Node) *graph.Node {
	switch roll := g.IntN(20); {
	case roll < 12:
		return g.pair(oneOf(g, graph.Add, graph.Add, graph.Sub, graph.Mul, graph.Mul), g.as(x, isNumber))
	case roll < 16:
		return g.pair(oneOf(g, graph.Div, graph.Div, graph.Mod, graph.Pow), g.as(x, isNumber))
	case roll < 19:
		return g.pair(oneOf(g, graph.Max, graph.Min), x)
	}
	return g.pair(graph.Atan2, g.as(x, graph.DType.IsFloat))
}

func (g *generator) bitwise(x *graph.Node) *graph.Node {
	if g.chance(0.6) {
		return g.pair(oneOf(g, graph.And, graph.Or, graph.Xor), g.as(x, func(d graph.DType) bool { return !d.IsFloat() }))
	}
	x = g.as(x, graph.DType.IsInteger)
	count := g.operand(x.DType, x.Shape)
	if g.chance(0.7) {
		count = graph.Map(graph.Mod, count, count.Like(float64(8*x.DType.Size()+2)))
	}
	return graph.Map(oneOf(g, graph.Shl, graph.Shr), x, count)
}

func (g *generator) comparison(x *graph.Node) *graph.Node {
	return g.pair(oneOf(g, graph.Less, graph.LessEqual, graph.Equal), x)
}

func (g *generator) where(x *graph.Node) *graph.Node {
	condition, other := g.operand(graph.Bool, x.Shape), g.operand(x.DType, x.Shape)
	if g.chance(0.5) {
		condition = g.comparison(x)
	}
	if g.chance(0.5) {
		x, other = other, x
	}
	return graph.Map(graph.Where, condition, x, other)
}

func (g *generator) cast(x *graph.Node) *graph.Node {
	y := x.Cast(oneOf(g, g.anyType(), g.anyType(), graph.F16, graph.BF16, graph.Float32))
	if g.chance(0.3) {
		return y.Cast(x.DType)
	}
	return y
}

func (g *generator) bitcast(x *graph.Node) *graph.Node {
	for {
		if d := g.anyType(); d.Size() == x.DType.Size() && d != graph.Bool {
			return graph.Make(graph.Spec{Op: graph.Bitcast, DType: d}, x)
		}
	}
}

func (g *generator) random(x *graph.Node) *graph.Node {
	counter := graph.Positions(graph.Shape{x.Size()}, 0).Reshape(x.Shape).Cast(graph.Uint64)
	return graph.Map(graph.Random, g.scalar(graph.Uint64, x.Shape), g.operand(graph.Uint64, x.Shape), counter)
}

func (g *generator) marker(x *graph.Node) *graph.Node {
	switch g.IntN(3) {
	case 0:
		return graph.Map(graph.Detach, x)
	case 1:
		return graph.Map(graph.After, x, oneOf(g, g.pool...))
	}
	reverse := func(grad, _ *graph.Node, _ []*graph.Node) ([]*graph.Node, error) {
		return []*graph.Node{graph.Map(graph.Neg, grad)}, nil
	}
	return graph.Make(graph.Spec{Op: graph.Hook, Aux: graph.GradFunc(reverse)}, x, x)
}

// reshape deals out the prime factors of x's size, in order or not.
func (g *generator) reshape(x *graph.Node) *graph.Node {
	var factors []int
	for _, length := range x.Shape {
		for p := 2; p*p <= length; p++ {
			for ; length%p == 0 && length > p; length /= p {
				factors = append(factors, p)
			}
		}
		factors = append(factors, length)
	}
	if x.Size() == 1 && g.chance(0.5) {
		return x.Reshape(nil)
	}
	shape, ordered := slices.Repeat(graph.Shape{1}, 1+g.IntN(maxRank)), g.chance(0.6)
	axes := make([]int, len(factors))
	for i := range axes {
		axes[i] = g.IntN(len(shape))
	}
	if ordered {
		slices.Sort(axes)
	}
	for i, axis := range axes {
		shape[axis] *= factors[i]
	}
	return x.Reshape(shape)
}

func (g *generator) permute(x *graph.Node) *graph.Node { return x.Permute(g.Perm(len(x.Shape))) }

func (g *generator) broadcast(x *graph.Node) *graph.Node {
	axis := slices.Index(x.Shape, 1)
	if axis < 0 || g.chance(0.3) {
		if len(x.Shape) >= maxRank {
			return nil
		}
		axis = g.IntN(len(x.Shape) + 1)
		x = x.Reshape(slices.Insert(slices.Clone(x.Shape), axis, 1))
	}
	return x.Broadcast(x.Shape.With(axis, g.length(g.room(x))))
}

func (g *generator) slice(x *graph.Node) *graph.Node {
	shape, attr := slices.Clone(x.Shape), slices.Repeat([]int{0, 1}, len(x.Shape))
	for axis, length := range x.Shape {
		if length == 0 || len(shape) > 1 && g.chance(0.4) {
			continue
		}
		step := oneOf(g, 1, 1, 1, 2, 3)
		most := (length + step - 1) / step
		count := oneOf(g, most, max(most-1, 1), 1+g.IntN(most), min(g.length(most), most))
		start := g.IntN(length - max(count-1, 0)*step)
		if g.chance(0.25) {
			start, step = length-1-start, -step
		}
		shape[axis], attr[2*axis], attr[2*axis+1] = count, start, step
	}
	return graph.Make(graph.Spec{Op: graph.Slice, Shape: shape, Attr: attr}, x)
}

func (g *generator) pad(x *graph.Node) *graph.Node {
	shape, before := slices.Clone(x.Shape), make([]int, len(x.Shape))
	for axis := range shape {
		if len(shape) == 1 || g.chance(0.6) {
			before[axis] = oneOf(g, 0, 1, 1, 2, 4)
			shape[axis] += before[axis] + oneOf(g, 0, 1, 3, 4)
		}
	}
	return graph.Make(graph.Spec{Op: graph.Pad, Shape: shape, Attr: before}, x)
}

func (g *generator) concat(x *graph.Node) *graph.Node {
	x, axis := g.withAxis(x)
	parts := []*graph.Node{x}
	for range oneOf(g, 0, 1, 1, 1, 2, 3, 9) {
		part := oneOf(g, parts...)
		if g.chance(0.7) {
			part = g.operand(x.DType, x.Shape.With(axis, oneOf(g, x.Shape[axis], g.length(x.Shape[axis]))))
		}
		parts = slices.Insert(parts, g.IntN(len(parts)+1), part)
	}
	return graph.Make(graph.Spec{Op: graph.Concat, Attr: []int{axis}}, parts...)
}

func (g *generator) gather(x *graph.Node) *graph.Node {
	x, axis := g.withAxis(x)
	length := x.Shape[axis]
	if length == 0 {
		return nil
	}
	count := oneOf(g, length, g.length(length*g.room(x)))
	return x.Gather(axis, g.indices(g.squashed(x.Shape).With(axis, count), length))
}

func (g *generator) update(x *graph.Node) *graph.Node {
	x, axis := g.withAxis(x)
	length := x.Shape[axis]
	if length == 0 {
		return nil
	}
	count := oneOf(g, 1, 1+g.IntN(length))
	part := g.operand(x.DType, x.Shape.With(axis, count))
	if g.chance(0.3) {
		part = x.Slice(axis, 0, count, 1)
	}
	return graph.Make(graph.Spec{Op: graph.Update, Attr: []int{axis}}, x, part, g.indices(nil, length-count+1))
}

func (g *generator) window(x *graph.Node) *graph.Node {
	x, axis := g.withAxis(x)
	length, dilation := x.Shape[axis], oneOf(g, 1, 1, 2, 3)
	if length == 0 || len(x.Shape) >= maxRank {
		return nil
	}
	most := (length + dilation - 1) / dilation
	size := 1 + g.IntN(min(most, 7, g.room(x)+1))
	if g.chance(0.2) {
		size = most + 1 - size // a few long windows
	}
	return x.Windows(axis, size, oneOf(g, 1, 1, 2, 3), dilation)
}

func (g *generator) scatter(x *graph.Node) *graph.Node {
	x, axis := g.withAxis(x)
	combiner, length := graph.Add, max(g.length(x.Shape[axis]*g.room(x)), 1)
	if x.DType == graph.Bool || !x.DType.IsFloat() && g.chance(0.5) {
		combiner = graph.Max
	}
	spec := graph.Spec{Op: graph.Scatter, Shape: x.Shape.With(axis, length), Attr: []int{axis, int(combiner)}}
	return graph.Make(spec, x, g.indices(g.squashed(x.Shape).With(axis, x.Shape[axis]), length))
}

// axes returns x with at least one axis, and some of them in order.
func (g *generator) axes(x *graph.Node) (*graph.Node, []int) {
	x, axis := g.withAxis(x)
	if g.chance(0.6) {
		return x, []int{axis}
	}
	return x, slices.Sorted(slices.Values(g.Perm(len(x.Shape))[:1+g.IntN(len(x.Shape))]))
}

// factors keeps a long product from overflowing or reaching zero.
func (g *generator) factors(x *graph.Node) *graph.Node {
	switch {
	case x.Size() < 64 && g.chance(0.7):
		return x
	case x.DType.IsInteger():
		return graph.Map(graph.Or, x, x.Like(1))
	}
	return graph.Map(graph.Where, graph.Map(graph.Less, x, x.Like(0.3)), x.Like(-1), x.Like(oneOf(g, 1, 1, 1+0x1p-7)))
}

func (g *generator) reduce(x *graph.Node) *graph.Node {
	x, axes := g.axes(x)
	switch roll := g.IntN(10); {
	case roll < 3 && x.Size() > 0:
		return x.Reduce(oneOf(g, graph.ReduceMax, graph.ReduceMin), axes...)
	case roll == 3:
		return g.factors(g.as(x, isNumber)).Reduce(graph.ReduceProd, axes...)
	case roll == 4:
		return g.as(x, isNumber).ReduceAll(graph.ReduceSum)
	}
	return g.as(x, isNumber).Reduce(graph.ReduceSum, axes...)
}

func (g *generator) scan(x *graph.Node) *graph.Node {
	x, axis := g.withAxis(g.as(x, isNumber))
	if g.chance(0.3) {
		return g.factors(x).Scan(graph.Mul, axis)
	}
	return x.Scan(graph.Add, axis)
}

func (g *generator) sort(x *graph.Node) *graph.Node {
	x, _ = g.withAxis(x)
	if x.DType.IsFloat() && g.chance(0.7) {
		x = g.input(graph.Uint32, x.Shape)
	}
	if g.chance(0.3) {
		return graph.ArgSort32(x.Cast(oneOf(g, graph.Uint8, graph.Uint16, graph.Uint32)))
	}
	return graph.Make(graph.Spec{Op: graph.Sort, Attr: []int{0, 32}}, x.Cast(graph.Uint32))
}

// repeat makes a node again, as a common subexpression.
func (g *generator) repeat(x *graph.Node) *graph.Node {
	if len(x.In) == 0 {
		return nil
	}
	return graph.Make(x.Spec(), x.In...)
}

// unrelated starts another branch.
func (g *generator) unrelated(*graph.Node) *graph.Node {
	return g.viewOfInput(oneOf(g, g.dtype, g.anyType()), g.shape(g.IntN(maxRank+1)))
}
