package gpu

import (
	"fmt"
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

// doubles multiplies a float32 convolution on the matrix units for float64, which loses no accuracy. Where
// those have the same peak as float32 threads, they come much closer to it, since they issue few instructions.
//
// The patch and the filters keep their own order in shared memory, and each thread reads single elements.
// Four neighbouring threads share the depth, and in each step each takes two elements of its part.
type doubles struct {
	warpSums
	lane    index.Position // which row or column in eight, and which part of the depth
	patches []string       // pointers to the patch under each of the thread's columns
}

func (c *conv) newDoubles() *doubles {
	b, d := c.b, &doubles{warpSums: c.newWarpSums(graph.Float64)}
	d.lane = b.Unflatten(b.Mod(c.thread, c.Warp), []int{octet, quad})
	for j := range c.octets() {
		column, _ := c.clamp(b.MulAdd(b.Shift(b.Mul(d.warp[1], c.octets()), j), octet, d.lane[0]), c.columns())
		d.patches = append(d.patches, c.mutable("float*", c.memory+" + "+c.index(d.inPatch(d.under(column, b.Const(0))))))
	}
	return d
}

func (d *doubles) layouts() [2]convLayout {
	return [2]convLayout{d.plainPatch(d.inPatch), d.filterRows()}
}

func (d *doubles) inPatch(at index.Position) *index.Expr {
	b := d.b
	return b.MulAdd(b.MulAdd(at[0], d.tile[convChannel], at[1]), d.planePitch(), b.MulAdd(at[2], d.patch(1), at[3]))
}

// sharedLoop returns a loop of the chunk that the four threads can divide evenly, and otherwise false. Their
// addresses then differ from step to step by the same constants, which takes no instructions.
func (t *convTiling) sharedLoop() (loop int, found bool) {
	i := slices.IndexFunc(t.tile[convChannel:], func(length int) bool { return length%quad == 0 })
	return convChannel + i, i >= 0 && !t.uneven() && t.depth()%octet == 0
}

// term returns where in the chunk's depth the nth element of the thread's part is.
func (d *doubles) term(n *index.Expr) *index.Expr {
	b, inner := d.b, 1
	if loop, found := d.sharedLoop(); found {
		inner = graph.Shape(d.tile[loop+1:]).Size()
	}
	return b.MulAdd(b.MulAdd(b.Div(n, inner), quad, d.lane[1]), inner, b.Mod(n, inner))
}

func (d *doubles) multiply(chunk convChunk) {
	// With several steps in a round, loads overlap products. A round of whole rows of the filters has constant offsets.
	const mostUnrolled = 10
	unrolled := 2
	if _, found := d.sharedLoop(); found {
		for _, period := range []int{d.tile[convFilterCol], d.tile[convFilterRow] * d.tile[convFilterCol]} {
			if steps := period / index.GCD(period, 2); steps <= mostUnrolled {
				unrolled = max(unrolled, steps)
			}
		}
	}
	rounds := d.depth() / octet / unrolled
	d.count(rounds, func(round *index.Expr) {
		for i := range unrolled {
			d.step(chunk, d.b.Shift(d.b.Mul(round, unrolled), i))
		}
	})
	for step := rounds * unrolled; step*octet < d.depth(); step++ {
		d.step(chunk, d.b.Const(step))
	}
}

// read prints the constant part of an offset apart, which the compiler then leaves in the load instruction.
func (d *doubles) read(pointer string, offset *index.Expr) string {
	return fmt.Sprintf("(%s + %s)[%d]", pointer, d.index(d.b.Shift(offset, -offset.Offset)), offset.Offset)
}

func (d *doubles) step(chunk convChunk, number *index.Expr) {
	b := d.b
	depths := [2]*index.Expr{d.term(b.Mul(number, 2)), d.term(b.Shift(b.Mul(number, 2), 1))}
	var lefts [][]any
	for first := 0; first < d.own[convFilter]; first += fragment {
		var left []any
		for i := range quad {
			filter := b.MulAdd(d.warp[0], d.own[convFilter], b.Shift(d.lane[0], first+i%2*octet))
			left = append(left, d.constant("double", d.read(d.memory, b.Add(chunk.base, d.inFilters(filter, depths[i/2])))))
		}
		lefts = append(lefts, left)
	}
	for j, column := range d.patches {
		var right []any
		for _, depth := range depths {
			depth, live := d.inSum(chunk, depth, 1)
			element := d.read(column, b.Add(chunk.base, d.inPatch(d.under(b.Const(0), depth))))
			if live != "" {
				element = fmt.Sprintf("%s ? %s : 0.0f", live, element)
			}
			right = append(right, d.constant("double", element))
		}
		for i, left := range lefts {
			d.line(d.MultiplyDoubles, slices.Concat(d.quarters(i, j), left, right)...)
		}
	}
}
