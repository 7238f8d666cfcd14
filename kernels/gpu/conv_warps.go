package gpu

import (
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

// octet is the side of a quarter of a fragment.
const octet = fragment / 2

// warpSums is what the convolutions on the matrix units share. The filters are the left matrix. The right one, whose
// columns are the block's images and places, is read straight from the patch, since each thread gives its own address.
type warpSums struct {
	*conv
	warp index.Position // down and across
	sums [][]string     // by eight filters, and then by column
	wide bool           // whether they are float64
}

func (c *conv) newWarpSums(d graph.DType) warpSums {
	w := warpSums{conv: c, wide: d == graph.Float64}
	w.warp = c.b.Unflatten(c.b.Div(c.thread, c.Warp), []int{c.workers(convFilter), c.across()})
	for range c.own[convFilter] / octet {
		row := make([]string, 2*c.octets())
		for j := range row {
			row[j] = c.mutable(typeNames[d], "0")
		}
		w.sums = append(w.sums, row)
	}
	return w
}

// quarters returns the thread's four sums in one product of fragments.
func (w warpSums) quarters(down, across int) []any {
	upper, lower := w.sums[2*down][2*across:], w.sums[2*down+1][2*across:]
	return []any{upper[0], upper[1], lower[0], lower[1]}
}

// filterRows lays out the filters as a matrix.
func (w warpSums) filterRows() convLayout {
	b, width := w.b, w.filterWidth()
	return convLayout{
		shape: []int{w.tile[convFilter], w.paddedDepth() / width}, width: width,
		element: func(origin [convLoops]*index.Expr, at index.Position, i int) (*index.Expr, string) {
			vector, inChunk := w.clamp(at[1], w.depth()/width)
			k, taps := b.Shift(b.Mul(vector, width), i), w.tile[convFilterRow]*w.tile[convFilterCol]
			channel, tap := b.Div(k, taps), b.Mod(k, taps)
			if w.lastLoop() == convChannel {
				channel, tap = b.Mod(k, w.tile[convChannel]), b.Div(k, w.tile[convChannel])
			}
			offset, live := w.filterAt(origin, at[0], channel, tap)
			return offset, both(inChunk, live)
		},
		place: func(at index.Position) *index.Expr { return w.inFilters(at[0], b.Mul(at[1], width)) },
	}
}

func (w warpSums) inFilters(filter, k *index.Expr) *index.Expr {
	return w.b.Shift(w.b.MulAdd(filter, w.filterPitch(), k), w.patchElements())
}

// digits splits a row or column of the right matrix into those three loops.
func (w warpSums) digits(into *[convLoops]*index.Expr, e *index.Expr, loops ...int) {
	if loops[0] == w.lastLoop() {
		loops = []int{loops[1], loops[2], loops[0]}
	}
	for i, digit := range w.b.Unflatten(e, []int{w.tile[loops[0]], w.tile[loops[1]], w.tile[loops[2]]}) {
		into[loops[i]] = digit
	}
}

// under returns the image, channel, row and column in the patch of an element of the right matrix.
func (w warpSums) under(column, depth *index.Expr) index.Position {
	var at [convLoops]*index.Expr
	w.digits(&at, column, convImage, convRow, convCol)
	w.digits(&at, depth, convChannel, convFilterRow, convFilterCol)
	place := index.Position{at[convImage], at[convChannel]}
	for side := range 2 {
		place = append(place, w.b.MulAdd(at[convRow+side], w.Stride[side], w.b.Mul(at[convFilterRow+side], w.Dilation[side])))
	}
	return place
}

// inSum limits a position in a chunk's depth, in units of that many elements, and says whether it is a term of the sum.
// If not, both operands must be zero, so that no padding meets an infinity.
func (w warpSums) inSum(chunk convChunk, k *index.Expr, unit int) (depth *index.Expr, live string) {
	cols := w.tile[convFilterCol]
	if rest := w.Loops[convFilterRow] % w.tile[convFilterRow]; rest > 0 && k.Max >= rest*cols {
		_, live = w.clamp(w.b.MulAdd(chunk.origin[convFilterRow], cols, k), w.Loops[convFilterRow]*cols)
	}
	k, inChunk := w.clamp(k, w.depth()/unit)
	return w.b.Mul(k, unit), both(live, inChunk)
}

func (w warpSums) spill(sums string, place func(*index.Expr, index.Position) *index.Expr) {
	b, run := w.b, 1
	if w.lastLoop() != convImage && w.tile[convCol]%2 == 0 {
		run = 2
	}
	lane := b.Unflatten(b.Mod(w.thread, w.Warp), []int{octet, quad})
	for j := 0; j < len(w.sums[0]); j += run {
		column := b.Shift(b.MulAdd(w.warp[1], w.octets()*octet, b.Mul(lane[1], 2)), j/2*octet+j%2)
		column, live := w.clamp(b.Div(column, run), w.columns()/run)
		var at [convLoops]*index.Expr
		w.digits(&at, b.Mul(column, run), convImage, convRow, convCol)
		for i, row := range w.sums {
			values := slices.Clone(row[j : j+run])
			for k := 0; k < run && w.wide; k++ {
				values[k] = cast(values[k], graph.Float64, graph.Float32)
			}
			at[convFilter] = b.MulAdd(w.warp[0], w.own[convFilter], b.Shift(lane[0], i*octet))
			w.write(graph.Float32, sums, place(b.Const(0), at[:convChannel]), values, live)
		}
	}
}
