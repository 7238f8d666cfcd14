package randomgraph

import (
	"math"
	"slices"

	"github.com/weft/weft/graph"
)

// The moves here make the groups of ops that a planner looks for.

// matMul multiplies x, or fresh operands, and often adds a bias and an activation.
func (g *generator) matMul(x *graph.Node) *graph.Node {
	x = g.as(x, isNumber)
	if len(x.Shape) < 2 || g.chance(0.3) {
		x = g.viewOfInput(x.DType, g.shape(oneOf(g, 2, 2, 2, 3, 4)))
	}
	// Random shapes are nearly all thin, and would seldom fill a tile in all three directions.
	squarish, side := g.chance(0.3), func() int { return g.nearPowerOfTwo(max(min(int(math.Sqrt(float64(g.elements))), 512)>>g.IntN(3), 4)) }
	if squarish {
		x = g.viewOfInput(x.DType, graph.Shape{1 + g.IntN(4), side(), side()}[oneOf(g, 0, 1, 1):])
	}
	d, last, onLeft := x.DType, len(x.Shape)-1, g.chance(0.7)
	if !onLeft {
		last--
	}
	// The other operand has x's shape, but for the axis that is not summed over.
	across := 2*len(x.Shape) - 3 - last
	limit := max(g.elements/max(x.Size()/max(min(x.Shape[last], x.Shape[across]), 1), 1), 9)
	shape := x.Shape.With(across, x.Shape[last]).With(last, g.length(min(limit, 8*maxWork/max(x.Size(), 1))))
	if squarish {
		shape[last] = side()
	}
	var other *graph.Node
	switch roll := g.IntN(10); {
	case roll == 0:
		other = x.SwapAxes(last, across)
	case roll == 1:
		other = g.operand(d, shape)
	case roll < 5:
		matrix := slices.Concat(slices.Repeat(graph.Shape{1}, len(shape)-2), shape[len(shape)-2:])
		other = g.viewOfInput(d, matrix).Broadcast(shape)
	default:
		other = g.viewOfInput(d, shape)
	}
	if !onLeft {
		x, other = other, x
	}
	spec := graph.Spec{Op: graph.MatMul, Attr: []int{0}}
	if d == graph.Float32 && g.chance(0.1) {
		spec.Attr[0] = 1
	}
	return g.epilogue(graph.Make(spec, x, other))
}

// matVec multiplies a matrix by a vector, often a normalised one, and may combine the halves of the result.
func (g *generator) matVec(x *graph.Node) *graph.Node {
	d := g.as(x, isNumber).DType
	depth := oneOf(g, 32, 96, 256, 8*g.length(128)+8, 1+g.length(600))
	rows := 2 + 2*g.length(oneOf(g, 8, 8*maxWork/depth))
	if x = g.operand(d, graph.Shape{1, depth}); g.chance(0.7) {
		x = g.rowProgram(x).Broadcast(x.Shape).Cast(d)
	}
	y := g.epilogue(graph.Make(graph.Spec{Op: graph.MatMul, Attr: []int{0}}, x, g.input(d, graph.Shape{rows, depth}).SwapAxes(0, 1)))
	if y.Size() != rows || !isNumber(y.DType) || g.chance(0.5) {
		return y
	}
	y = y.Reshape(graph.Shape{rows})
	return graph.Map(graph.Mul, y.Slice(0, 0, rows/2, 1), y.Slice(0, rows/2, rows/2, 1))
}

func (g *generator) epilogue(y *graph.Node) *graph.Node {
	if g.chance(0.15) {
		g.pool = append(g.pool, y)
	}
	if g.chance(0.5) {
		axis := len(y.Shape) - oneOf(g, 1, 1, 1, 2)
		bias := g.viewOfInput(y.DType, graph.Shape{y.Shape[axis]})
		y = graph.Map(graph.Add, y, bias.Reshape(slices.Repeat(graph.Shape{1}, len(y.Shape)).With(axis, y.Shape[axis])).Broadcast(y.Shape))
	}
	switch roll := g.IntN(10); {
	case roll < 3 && y.DType.IsFloat():
		return graph.Map(graph.Relu, y)
	case roll == 3:
		return g.unary(y)
	case roll == 4:
		return g.binary(y)
	}
	return y
}

// rowProgram makes a softmax, a norm, an argmax or some other map between reductions.
func (g *generator) rowProgram(x *graph.Node) *graph.Node {
	x, axes := g.axes(x)
	if x.Size() == 0 {
		return nil
	}
	across := func(op graph.Op, y *graph.Node) *graph.Node { return y.Reduce(op, axes...).Broadcast(x.Shape) }
	switch g.IntN(6) {
	case 0:
		positions := graph.Positions(x.Shape, axes[0])
		chosen := graph.Map(graph.Equal, x, across(graph.ReduceMax, x))
		return graph.Map(graph.Where, chosen, positions, positions.Like(float64(x.Size()))).Reduce(graph.ReduceMin, axes...)
	case 1, 2:
		x = g.as(x, isNumber)
		for range 1 + g.IntN(3) {
			total := across(oneOf(g, graph.ReduceSum, graph.ReduceMax, graph.ReduceMin), oneOf(g, x, g.pair(graph.Mul, x)))
			x = graph.Map(oneOf(g, graph.Sub, graph.Add, graph.Mul), x, total)
		}
		return x
	case 3:
		x = g.as(x, graph.DType.IsFloat)
		mean := func(y *graph.Node) *graph.Node {
			sum := y.Reduce(graph.ReduceSum, axes...)
			return graph.Map(graph.Div, sum, sum.Like(float64(x.Size()/sum.Size())))
		}
		if g.chance(0.6) {
			x = graph.Map(graph.Sub, x, mean(x).Broadcast(x.Shape))
		}
		variance := mean(graph.Map(graph.Mul, x, x))
		return graph.Map(graph.Mul, x, graph.Map(graph.Rsqrt, graph.Map(graph.Add, variance, variance.Like(0.125))).Broadcast(x.Shape))
	}
	x = g.as(x, graph.DType.IsFloat)
	shifted := graph.Map(graph.Sub, x, graph.Map(graph.Detach, across(graph.ReduceMax, x)))
	powers := graph.Map(graph.Exp, shifted)
	if g.chance(0.6) {
		return graph.Map(graph.Div, powers, across(graph.ReduceSum, powers))
	}
	return graph.Map(graph.Sub, shifted, graph.Map(graph.Log, powers.Reduce(graph.ReduceSum, axes...)).Broadcast(x.Shape))
}

// stencil adds to each element its neighbours along one or two axes.
func (g *generator) stencil(x *graph.Node) *graph.Node {
	x = g.as(x, isNumber)
	for range 1 + g.IntN(2) {
		var axis int
		x, axis = g.withAxis(x)
		if x.Shape[axis] < 3 || g.chance(0.5) {
			x = x.Pad(axis, 1, 1, 0)
		}
		from := func(start int) *graph.Node { return x.Slice(axis, start, x.Shape[axis]-2, 1) }
		x = graph.Map(graph.Sub, graph.Map(graph.Add, from(0), from(2)), from(1))
	}
	return x
}

// gradient adds the gradients of y for some inputs to the pool, or takes a step of descent with them.
func (g *generator) gradient(y *graph.Node) *graph.Node {
	if !y.DType.IsFloat() {
		return nil
	}
	var xs []*graph.Node
	for _, source := range graph.Record([]*graph.Node{y}, 0).Inputs {
		if source.Node.DType.IsFloat() && (len(xs) == 0 || g.chance(0.6)) {
			xs = append(xs, source.Node)
		}
	}
	if len(xs) == 0 {
		return nil
	}
	grads, err := graph.Grad([]*graph.Node{y}, []*graph.Node{oneOf(g, y.Like(1), y, g.input(y.DType, y.Shape))}, xs)
	if err != nil {
		panic("weft: internal error: " + err.Error())
	}
	if g.chance(0.7) {
		g.pool = append(g.pool, grads...)
		return nil
	}
	for i, x := range xs {
		g.write(x, graph.Map(graph.Sub, x, graph.Map(graph.Mul, grads[i], g.scalar(x.DType, x.Shape))))
	}
	return nil
}

func (g *generator) write(input, value *graph.Node) {
	if !slices.ContainsFunc(g.writes, func(w write) bool { return w.input == input }) {
		g.writes = append(g.writes, write{input, value})
	}
}

// overwrite replaces an input, often by something that reads it at other positions.
func (g *generator) overwrite(y *graph.Node) *graph.Node {
	x := oneOf(g, g.inputs[0], oneOf(g, g.inputs...))
	if g.chance(0.2) && x.Size() > 0 {
		updated := g.update(x).Reshape(x.Shape)
		g.write(x, updated)
		return oneOf(g, updated, nil)
	}
	value, axis := g.withAxis(x)
	length := value.Shape[axis]
	switch g.IntN(10) {
	case 0:
		value = value.Flip(axis)
	case 1, 2:
		value = g.permute(value)
	case 3:
		value = value.Delay(axis, 1, 0)
	case 4:
		if length > 0 {
			value = value.Gather(axis, g.indices(g.squashed(value.Shape).With(axis, length), length))
		}
	case 5:
		other := g.input(x.DType, x.Shape)
		g.write(other, x)
		value = other
	case 6:
		value = g.as(value, isNumber)
		value = graph.Map(graph.Sub, value, value.Reduce(graph.ReduceSum, axis).Broadcast(value.Shape))
	case 7:
		value = g.operand(x.DType, x.Shape)
	default:
		if y.Size() == x.Size() {
			value = y
		}
	}
	if g.chance(0.4) {
		value = g.binary(value)
	}
	value = value.Cast(x.DType).Reshape(x.Shape)
	if g.write(x, value); g.chance(0.3) {
		return value
	}
	return nil
}
