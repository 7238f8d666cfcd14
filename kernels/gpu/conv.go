package gpu

import (
	"fmt"
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// conv prints a convolution. A block takes a box of the result, and goes through the sum in chunks. For each
// it keeps the filters and the patch of the input under its box in shared memory, so no window is ever made.
type conv struct {
	*emitter
	convTiling
	group  *index.Expr
	first  [convLoops]*index.Expr // of the block's box, in the loops over the result
	staged graph.DType            // of the operands in shared memory
	memory string                 // where they are
}

// convMultiplier is the part of a convolution that differs with its convWay.
type convMultiplier interface {
	// layouts says how the input's patch and the filters go to shared memory.
	layouts() [2]convLayout
	// multiply adds the products of a chunk, which is in shared memory.
	multiply(chunk convChunk)
	// spill writes the thread's sums to shared memory. place takes a position in the block's box.
	spill(sums string, place func(split *index.Expr, at index.Position) *index.Expr)
}

// convChunk is a part of the sum, for the block's box.
type convChunk struct {
	origin [convLoops]*index.Expr
	base   *index.Expr // in shared memory
}

// convLayout is an operand's chunk as an array of vectors, which the threads take in row-major order.
type convLayout struct {
	shape []int
	width int
	// element returns the offset in the operand of an element of a vector, and the condition that it is not padding.
	element func(origin [convLoops]*index.Expr, vector index.Position, i int) (offset *index.Expr, live string)
	place   func(vector index.Position) *index.Expr
}

// convPiece is a thread's share of an operand's chunk.
type convPiece struct {
	value  *kernels.Value
	width  int
	points []*point
	places []coordinate // in shared memory, for each vector
}

// convolution prints a Tiled group whose anchor is a Conv.
func (e *emitter) convolution(size graph.Convolution) (name string, blocks int) {
	c := &conv{emitter: e, convTiling: e.tileConvolution(size, false), staged: graph.Float32}
	// The filters come last, so that blocks which share a patch run together.
	order, grid := []int{convImage, convRow, convCol, convFilter}, []int{c.Groups}
	for _, loop := range order {
		grid = append(grid, c.boxes(loop))
	}
	block := c.b.Unflatten(c.variable("block", c.blocks()), grid)
	c.group = block[0]
	for i, loop := range order {
		c.first[loop] = c.b.Mul(block[1+i], c.tile[loop])
	}
	if c.way == byHalves {
		c.staged = size.DType
	}
	c.memory = c.scratch(typeNames[c.staged], 0, c.stagingBytes())
	var m convMultiplier
	switch c.way {
	case byThreads:
		m = c.newPatches()
	case byHalves:
		m = c.newHalves()
	case byDoubles:
		m = c.newDoubles()
	}
	c.stream(m)
	c.finish(m)
	return fmt.Sprintf("conv%dx%dx%d", c.Product.M, c.Product.N, c.Product.K), c.blocks()
}

// stream loads each chunk into registers while the one before it is multiplied. Two take turns in shared memory.
func (c *conv) stream(m convMultiplier) {
	layouts, chunks := m.layouts(), c.chunks()
	first := c.pieces(layouts, c.chunk(c.b.Const(0)))
	c.prefetch(first, c.settled)
	c.line("%s", c.AwaitAlone)
	c.share(first)
	c.count(chunks-1, func(round *index.Expr) {
		next := c.pieces(layouts, c.chunk(c.b.Shift(round, 1)))
		c.prefetch(next, func(*kernels.Value) bool { return true })
		m.multiply(c.chunk(round))
		c.share(next)
	})
	m.multiply(c.chunk(c.b.Const(chunks - 1)))
	c.line("%s", c.Barrier)
}

func (c *conv) chunk(number *index.Expr) convChunk {
	origin := c.first
	for i, digit := range c.b.Unflatten(number, []int{c.boxes(convChannel), c.boxes(convFilterRow), c.boxes(convFilterCol)}) {
		origin[convChannel+i] = c.b.Mul(digit, c.tile[convChannel+i])
	}
	return convChunk{origin, c.b.Mul(c.b.Mod(number, 2), c.chunkElements())}
}

func (c *conv) pieces(layouts [2]convLayout, chunk convChunk) (pieces [2]convPiece) {
	for i, l := range layouts {
		piece := convPiece{value: c.Operands[i], width: l.width}
		if v := piece.value; c.way == byHalves && v.Op == graph.Cast && v.In[0].DType == c.staged {
			piece.value = v.In[0]
		}
		c.overBox(l.shape, func(vector index.Position, wanted string) {
			piece.places = append(piece.places, coordinate{c.b.Add(chunk.base, l.place(vector)), wanted})
			for j := range l.width {
				offset, live := l.element(chunk.origin, vector, j)
				piece.points = append(piece.points, c.point(nil, plan.Left+i, offset, live))
			}
		})
		pieces[i] = piece
	}
	return pieces
}

// overBox visits the thread's share of an array. As far as they can, its
// positions differ by constants, which need neither arithmetic nor registers.
func (c *conv) overBox(shape []int, visit func(at index.Position, wanted string)) {
	total, inner := graph.Shape(shape).Size(), 1
	cost := func(inner int) int { return ceilDiv(inner, Threads) * (total/inner + 2) }
	for axis, size := len(shape)-1, 1; axis >= 0; axis, size = axis-1, size*shape[axis] {
		for _, d := range divisors(shape[axis], shape[axis]) {
			if cost(size*d) <= cost(inner) {
				inner = size * d
			}
		}
	}
	for _, own := range c.along(axis{inner, 1, Threads, ceilDiv(inner, Threads)}, c.b.Const(0), c.thread) {
		for outer := range total / inner {
			visit(c.b.Unflatten(c.b.Shift(own.at, outer*inner), shape), own.live)
		}
	}
}

func (c *conv) prefetch(pieces [2]convPiece, accept func(*kernels.Value) bool) {
	for _, piece := range pieces {
		c.emitter.prefetch([]*kernels.Value{piece.value}, piece.points, accept)
	}
}

// share finishes computing pieces and puts them in shared memory.
func (c *conv) share(pieces [2]convPiece) {
	c.prefetch(pieces, func(*kernels.Value) bool { return true })
	for _, piece := range pieces {
		c.compute([]*kernels.Value{piece.value}, piece.points)
		for i, place := range piece.places {
			c.write(c.staged, c.memory, place.at, c.stagedValues(piece.value, c.staged, piece.points[i*piece.width:][:piece.width]), place.live)
		}
	}
	c.line("%s", c.Barrier)
}

// stagedValues prints v at points as a type, with zero where they are not live.
func (e *emitter) stagedValues(v *kernels.Value, d graph.DType, points []*point) []string {
	values := make([]string, len(points))
	for i, p := range points {
		if values[i] = p.name(v); v.DType != d {
			values[i] = e.expression(graph.Cast, v.DType, d, values[i])
		}
		if p.live != "" {
			values[i] = fmt.Sprintf("%s ? %s : %s", p.live, values[i], e.literal(d, 0))
		}
	}
	return values
}

// plainPatch takes the patch one element at a time, as [images, channels, rows, columns].
func (c *conv) plainPatch(place func(index.Position) *index.Expr) convLayout {
	return convLayout{
		shape: []int{c.tile[convImage], c.tile[convChannel], c.patch(0), c.patch(1)}, width: 1, place: place,
		element: func(origin [convLoops]*index.Expr, at index.Position, _ int) (*index.Expr, string) {
			return c.inputAt(origin, at)
		},
	}
}

// inputAt returns the offset of an element of the patch, and whether its channel exists.
// What lies past the other ends repeats the last, and goes only to results that are not stored.
func (c *conv) inputAt(origin [convLoops]*index.Expr, in index.Position) (offset *index.Expr, live string) {
	b, shape := c.b, []int{c.Loops[convImage], c.Groups, c.Loops[convChannel], 0, 0}
	at := index.Position{b.Add(origin[convImage], in[0]), c.group, b.Add(origin[convChannel], in[1]), in[2], in[3]}
	for side := range 2 {
		shape[3+side] = c.Span(side, c.Loops[convRow+side], c.Loops[convFilterRow+side])
		at[3+side] = b.MulAdd(origin[convRow+side], c.Stride[side], b.MulAdd(origin[convFilterRow+side], c.Dilation[side], at[3+side]))
	}
	return c.clampedOffset(at, shape, 2)
}

// filterAt is inputAt for the filters. tap counts through the chunk's rows and columns.
func (c *conv) filterAt(origin [convLoops]*index.Expr, filter, channel, tap *index.Expr) (offset *index.Expr, live string) {
	b, cols := c.b, c.Loops[convFilterCol]
	if c.tile[convFilterCol] < cols {
		tap = b.MulAdd(b.Div(tap, c.tile[convFilterCol]), cols, b.Mod(tap, c.tile[convFilterCol]))
	}
	tap = b.MulAdd(origin[convFilterRow], cols, b.Add(origin[convFilterCol], tap))
	at := index.Position{c.group, b.Add(origin[convFilter], filter), b.Add(origin[convChannel], channel), tap}
	return c.clampedOffset(at, []int{c.Groups, c.Loops[convFilter], c.Loops[convChannel], c.Taps()}, 2, 3)
}

// clampedOffset flattens a position that may be past the ends, and says whether it is within the watched axes.
func (c *conv) clampedOffset(at index.Position, shape []int, watched ...int) (offset *index.Expr, live string) {
	for axis := range at {
		var within string
		if at[axis], within = c.clamp(at[axis], shape[axis]); slices.Contains(watched, axis) {
			live = both(live, within)
		}
	}
	return c.b.Flatten(at, shape), live
}

// finish adds up the splits through shared memory, and applies the maps that follow to runs of neighbouring results.
func (c *conv) finish(m convMultiplier) {
	b := c.b
	axes, run, pitch := c.resultRuns()
	tile, whole, origin := inResultOrder(&c.convTiling, c.tile[:]), inResultOrder(&c.convTiling, c.Loops[:]), inResultOrder(&c.convTiling, c.first[:])
	outer, perSplit := tile[:axes], c.sumsPerSplit()
	sums := c.scratch("float", 0, 4*c.splits*perSplit)
	m.spill(sums, func(split *index.Expr, at index.Position) *index.Expr {
		at = inResultOrder(&c.convTiling, at)
		return b.MulAdd(split, perSplit, b.MulAdd(b.Flatten(at[:axes], outer), pitch, b.Flatten(at[axes:], tile[axes:])))
	})
	c.line("%s", c.Barrier)

	length, start := graph.Shape(whole[axes:]).Size(), b.Flatten(origin[axes:], whole[axes:])
	width := index.GCD(quad, index.GCD(run, length))
	shape := append(graph.Shape(outer[:axes:axes]), run/width)
	// With few warps, only many loads in flight hide their latency.
	repeats := max(1, min(maxHeld, maxUnrolled/2/(c.weightAfter()+c.splits))/width)
	rounds := ceilDiv(shape.Size(), Threads*repeats)
	vectors := axis{shape.Size(), 1, Threads, ceilDiv(shape.Size(), Threads*rounds)}
	c.count(rounds, func(round *index.Expr) {
		var points []*point
		for _, vector := range c.along(vectors, round, c.thread) {
			at, live := b.Unflatten(vector.at, shape), vector.live
			place := b.MulAdd(b.Flatten(at[:axes], outer), pitch, b.Mul(at[axes], width))
			offset := b.Const(0)
			if c.WeightGrad {
				offset = c.group
			}
			for loop, e := range at {
				size, first := length/width, b.Div(start, width)
				if loop < axes {
					size, first = whole[loop], origin[loop]
				}
				e, within := c.clamp(b.Add(first, e), size)
				if offset, live = b.MulAdd(offset, size, e), both(live, within); loop == convImage && !c.WeightGrad {
					offset = b.MulAdd(offset, c.Groups, c.group)
				}
			}
			for j := range width {
				points = append(points, c.point(nil, plan.Row, b.Shift(b.Mul(offset, width), j), live))
			}
			c.addSplits(points[len(points)-width:], sums, place, c.splits, perSplit)
		}
		c.store(c.Stores, points, "")
	})
}

// weightAfter is the number of values that follow the product.
func (c *conv) weightAfter() int {
	return len(c.Needed(storedValues(c.Stores), func(v *kernels.Value) bool { return !v.PerRow }))
}

// addSplits gives the product, at neighbouring points, the sum of count vectors in shared memory.
func (e *emitter) addSplits(points []*point, memory string, first *index.Expr, count, pitch int) {
	width, v := len(points), e.Values[slices.IndexFunc(e.Values, func(v *kernels.Value) bool { return v.Kind == kernels.Product })]
	for split := range count {
		vector := e.constant(e.vectorType(graph.Float32, width), e.vectorAt(graph.Float32, width, memory, e.b.Shift(first, split*pitch)))
		for j, p := range points {
			if term := e.element(vector, width, j); split == 0 {
				p.names[v] = term
			} else {
				p.names[v] = e.constant("float", p.names[v]+" + "+term)
			}
		}
	}
}
