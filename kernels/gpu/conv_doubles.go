package gpu

import (
	"fmt"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

// doubles multiplies a float32 convolution on the matrix units for float64, which loses no accuracy. Where
// those have the same peak as float32 threads, they come much closer to it, since they issue few instructions.
//
// The patch and the filters keep their own order in shared memory, and each thread reads single elements.
type doubles struct{ warpSums }

func (c *conv) newDoubles() *doubles { return &doubles{c.newWarpSums(graph.Float64)} }

func (d *doubles) layouts() [2]convLayout {
	return [2]convLayout{d.plainPatch(d.inPatch), d.filterRows()}
}

func (d *doubles) inPatch(at index.Position) *index.Expr {
	return d.b.Flatten(at, []int{d.tile[convImage], d.tile[convChannel], d.patch(0), d.patch(1)})
}

func (d *doubles) multiply(chunk convChunk) {
	// With two steps in a round, the second one's loads overlap the first one's products.
	rounds := d.depth() / (2 * octet)
	d.count(rounds, func(round *index.Expr) {
		d.step(chunk, d.b.Mul(round, 2))
		d.step(chunk, d.b.Shift(d.b.Mul(round, 2), 1))
	})
	for step := 2 * rounds; step*octet < d.depth(); step++ {
		d.step(chunk, d.b.Const(step))
	}
}

// step multiplies eight elements of the depth. A thread holds two of them, for one row or column in eight.
func (d *doubles) step(chunk convChunk, round *index.Expr) {
	b, base := d.b, chunk.base
	lane := b.Unflatten(b.Mod(d.thread, d.Warp), []int{octet, quad})
	depths := [2]*index.Expr{b.MulAdd(round, octet, lane[1]), b.MulAdd(round, octet, b.Shift(lane[1], quad))}
	load := func(place string) string { return d.constant("double", fmt.Sprintf("%s[%s]", d.memory, place)) }

	var lefts [][]any
	for first := 0; first < d.own[convFilter]; first += fragment {
		var left []any
		for i := range quad {
			filter := b.MulAdd(d.warp[0], d.own[convFilter], b.Shift(lane[0], first+i%2*octet))
			left = append(left, load(d.index(b.Add(base, d.inFilters(filter, depths[i/2])))))
		}
		lefts = append(lefts, left)
	}
	for j := range d.octets() {
		column, _ := d.clamp(b.MulAdd(b.Shift(b.Mul(d.warp[1], d.octets()), j), octet, lane[0]), d.columns())
		var right []any
		for _, depth := range depths {
			depth, live := d.inSum(chunk, depth, 1)
			at := d.under(column, depth)
			right = append(right, load(d.orZeros(live, b.Add(base, d.inPatch(at)))))
		}
		for i, left := range lefts {
			d.line(d.MultiplyDoubles, append(append(d.quarters(i, j), left...), right...)...)
		}
	}
}
