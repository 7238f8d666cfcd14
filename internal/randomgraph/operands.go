package randomgraph

import (
	"math"
	"slices"

	"github.com/weft/weft/graph"
)

func (g *generator) anyType() graph.DType { return graph.DType(g.IntN(int(graph.Float64) + 1)) }

// length returns an axis length up to about limit, often next to a power of two.
func (g *generator) length(limit int) int {
	switch roll := g.Float64(); {
	case roll < 0.015:
		return 0
	case roll < 0.1 || limit < 2:
		return 1
	case roll < 0.35 || limit < 4:
		return 2 + g.IntN(min(limit-1, 6))
	case roll < 0.5:
		return 2 + g.IntN(limit-1)
	}
	return g.nearPowerOfTwo(4 + g.IntN(limit>>g.IntN(int(math.Log2(float64(limit))))))
}

func (g *generator) nearPowerOfTwo(limit int) int {
	power := 1 << int(math.Log2(float64(limit)))
	return max(power+oneOf(g, -1, 0, 0, 1, power/4, min(power/2, 8), -min(power/4, 4)), 1)
}

// shape returns a shape whose last-chosen axis takes up most of what is left of g.elements.
func (g *generator) shape(rank int) graph.Shape {
	if rank == 0 && g.elements > 1024 {
		rank = 2
	}
	shape, room := make(graph.Shape, rank), g.elements
	for i, axis := range g.Perm(rank) {
		if shape[axis] = g.length(room); i == rank-1 && room >= 4 && g.chance(0.85) {
			shape[axis] = g.nearPowerOfTwo(room)
		}
		room = max(room/max(shape[axis], 1), 1)
	}
	return shape
}

// distribution draws an element. It is the data of an input node.
type distribution func() graph.Bits

var specialFloats = []float64{0, math.Copysign(0, -1), 1, -1, 0.5, 2.5, math.Inf(1), math.Inf(-1), math.NaN(),
	65504, 1e-7, -3e38, 1e-40, 1e30, -1e-30, 1e300, 5e-324, 0x1p31, -0x1p63, 88.5, -104}

func (g *generator) distribution(d graph.DType) distribution {
	var usual, rare distribution
	switch {
	case d == graph.Bool:
		share := oneOf(g, 0.5, 0.5, 0.02, 0.98)
		return func() graph.Bits { return graph.FromFloat(d, math.Floor(g.Float64()+share)) }
	case !d.IsFloat():
		reach := oneOf[int64](g, 3, 10, 100, math.MaxInt64/2)
		usual = func() graph.Bits { return graph.FromInt(d, g.Int64N(2*reach)-reach/2) }
		rare = func() graph.Bits { return oneOf(g, 0, 1, graph.FromInt(d, -1), graph.Lowest(d), graph.Highest(d)) }
	case g.dyadic:
		steps := oneOf(g, 2, 4, 8, 32)
		usual = func() graph.Bits { return graph.FromFloat(d, float64(g.IntN(2*steps+1)-steps)*2/float64(steps)) }
	default:
		scale := oneOf(g, 1, 1, 0.25, 4)
		usual = func() graph.Bits { return graph.FromFloat(d, scale*g.NormFloat64()) }
	}
	if d.IsFloat() {
		rare = func() graph.Bits { return graph.FromFloat(d, oneOf(g, specialFloats...)) }
	}
	if !g.special {
		return usual
	}
	share := oneOf(g, 0, 2/float64(g.elements), 0.1, 0.5)
	return func() graph.Bits {
		if g.chance(share) {
			return rare()
		}
		return usual()
	}
}

func (g *generator) input(d graph.DType, shape graph.Shape) *graph.Node {
	n := graph.NewInput(d, shape, g.distribution(d), nil)
	g.inputs = append(g.inputs, n)
	return n
}

// constant favours the values that tempt a simplifier.
func (g *generator) constant(d graph.DType, shape graph.Shape) *graph.Node {
	if g.chance(0.6) {
		return graph.Fill(d, shape, graph.FromFloat(d, oneOf(g, 0, math.Copysign(0, -1), 1, 1, -1, 2, 0.5, 3)))
	}
	return graph.Fill(d, shape, g.distribution(d)())
}

func (g *generator) scalar(d graph.DType, shape graph.Shape) *graph.Node {
	return graph.Make(graph.Spec{Op: graph.Scalar, DType: d, Bits: g.distribution(d)()}).BroadcastScalar(shape)
}

// operand returns something of that type and shape: old if possible, or else new.
func (g *generator) operand(d graph.DType, shape graph.Shape) *graph.Node {
	if g.chance(0.5) {
		for _, i := range g.Perm(len(g.pool)) {
			switch n := g.pool[i]; {
			case n.Size() == shape.Size():
				return n.Cast(d).Reshape(shape)
			case slices.EqualFunc(n.Shape, shape, func(from, to int) bool { return from == 1 || from == to }):
				return n.Cast(d).Broadcast(shape)
			}
		}
	}
	switch roll := g.IntN(12); {
	case roll < 2:
		return g.constant(d, shape)
	case roll < 4:
		return g.scalar(d, shape)
	case roll == 4 && len(shape) > 0:
		return graph.Positions(shape, g.IntN(len(shape))).Cast(d)
	}
	return g.viewOfInput(d, shape)
}

// viewOfInput returns a new input as it is, or broadcast, transposed or sliced to that shape.
func (g *generator) viewOfInput(d graph.DType, shape graph.Shape) *graph.Node {
	if len(shape) == 0 {
		return g.input(d, shape)
	}
	axis, last := g.IntN(len(shape)), len(shape)-1
	switch g.IntN(8) {
	case 0, 1:
		return g.input(d, g.squashed(shape)).Broadcast(shape)
	case 2, 3:
		if last > 0 && g.chance(0.7) {
			axis = last - 1
		}
		return g.input(d, shape.With(axis, shape[last]).With(last, shape[axis])).SwapAxes(axis, last)
	case 4:
		start, step := oneOf(g, 0, 1, 1, 4, 8), oneOf(g, 1, 1, 1, 2)
		return g.input(d, shape.With(axis, start+shape[axis]*step+g.IntN(2))).Slice(axis, start, shape[axis], step)
	case 5:
		if g.chance(0.4) {
			return g.input(d, graph.Shape{shape.Size() + 1}).Slice(0, 1, shape.Size(), 1).Reshape(shape)
		}
	}
	return g.input(d, shape)
}

// squashed returns shape with about half of its lengths set to 1.
func (g *generator) squashed(shape graph.Shape) graph.Shape {
	for axis := range shape {
		if g.chance(0.5) {
			shape = shape.With(axis, 1)
		}
	}
	return shape
}

// indices returns positions on an axis of that length, of which a few may be out of range.
func (g *generator) indices(shape graph.Shape, length int) *graph.Node {
	var n *graph.Node
	if g.chance(0.2) {
		n = g.operand(graph.Int64, shape)
		n = graph.Map(graph.Mod, n, n.Like(float64(length+g.IntN(2))))
	} else {
		d, stray, reach := oneOf(g, graph.Int64, graph.Int64, graph.Int32), oneOf(g, 0, 0, 0.1), oneOf(g, length, length, min(length, 3))
		n = graph.NewInput(d, shape, distribution(func() graph.Bits {
			if g.chance(stray) {
				return graph.FromInt(d, oneOf(g, -1, int64(length), 1<<32+1, math.MinInt64, math.MaxInt64))
			}
			return graph.Bits(g.IntN(reach))
		}), nil).Cast(graph.Int64)
	}
	if g.chance(0.25) {
		n = graph.Make(graph.Spec{Op: graph.Check, Attr: []int{0, length}}, n)
	}
	return n
}

// as casts x, if need be, to a type that accept allows.
func (g *generator) as(x *graph.Node, accept func(graph.DType) bool) *graph.Node {
	d := x.DType
	if !accept(d) {
		d = oneOf(g, g.dtype, graph.Float32)
	}
	for !accept(d) {
		d = g.anyType()
	}
	return x.Cast(d)
}

func isNumber(d graph.DType) bool { return d != graph.Bool }

// withAxis returns x with at least one axis, and one of them, most often the last.
func (g *generator) withAxis(x *graph.Node) (*graph.Node, int) {
	if len(x.Shape) == 0 {
		x = x.Reshape(graph.Shape{1})
	}
	return x, oneOf(g, len(x.Shape)-1, g.IntN(len(x.Shape)), g.IntN(len(x.Shape)))
}

// room returns how many times larger than x an array may be.
func (g *generator) room(x *graph.Node) int { return max(g.elements/max(x.Size(), 1), 2) }
