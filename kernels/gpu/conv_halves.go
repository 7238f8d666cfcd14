package gpu

import (
	"fmt"
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

// halves multiplies a convolution of 16-bit floats on the matrix units.
//
// Those read rows of eight neighbours, so the patch has its channels last in shared memory.
// For a weight's gradient it has its images last, which are the same axis of the same array.
type halves struct{ warpSums }

func (c *conv) newHalves() *halves {
	if c.depth() < c.paddedDepth() || c.uneven() {
		c.write(c.staged, c.memory, c.b.Const(c.zeroPlace()), slices.Repeat([]string{"0"}, octet), "")
	}
	return &halves{c.newWarpSums(graph.Float32)}
}

func (h *halves) layouts() [2]convLayout {
	b, last := h.b, h.lastLoop()
	position := func(at index.Position, i int) index.Position {
		image, channel := at[0], b.Shift(b.Mul(at[1], octet), i)
		if last == convImage {
			image, channel = channel, image
		}
		return index.Position{image, channel, at[2], at[3]}
	}
	return [2]convLayout{{
		shape: []int{h.tile[convImage] * h.tile[convChannel] / h.tile[last], h.tile[last] / octet, h.patch(0), h.patch(1)}, width: octet,
		element: func(origin [convLoops]*index.Expr, at index.Position, i int) (*index.Expr, string) {
			return h.inputAt(origin, position(at, i))
		},
		place: func(at index.Position) *index.Expr { return h.inPatch(position(at, 0)) },
	}, h.filterRows()}
}

func (h *halves) inPatch(at index.Position) *index.Expr {
	b, outer, last := h.b, at[0], at[1]
	if h.lastLoop() == convImage {
		outer, last = last, outer
	}
	return b.MulAdd(b.MulAdd(b.MulAdd(outer, h.patch(0), at[2]), h.patch(1), at[3]), h.placePitch(), last)
}

// right returns the place of the row that the thread points to, in the right matrix's fragment at
// that depth and octet of columns. lane is the quarter's column and depth, and the row.
func (h *halves) right(chunk convChunk, k int, column *index.Expr, lane index.Position) string {
	b := h.b
	depth, column := b.Shift(lane[1], k/octet), b.Add(column, lane[0])
	var live string
	if h.WeightGrad {
		depth, live = h.inSum(chunk, b.MulAdd(depth, octet, lane[2]), 1)
		column, _ = h.clamp(column, h.columns()/octet)
		column = b.Mul(column, octet)
	} else {
		depth, live = h.inSum(chunk, depth, octet)
		column, _ = h.clamp(b.MulAdd(column, octet, lane[2]), h.columns())
	}
	place := h.index(b.Add(chunk.base, h.inPatch(h.under(column, depth))))
	if live != "" {
		place = fmt.Sprintf("(%s ? %s : %d)", live, place, h.zeroPlace())
	}
	return place
}

func (h *halves) multiply(chunk convChunk) {
	b := h.b
	lane := b.Unflatten(b.Mod(h.thread, h.Warp), []int{2, 2, octet})
	load := func(transposed bool, place string) string {
		return h.constant(h.vectorType(graph.Uint32, 4), fmt.Sprintf(h.LoadFragment, transposed, h.memory+" + "+place))
	}
	for k := 0; k < h.depth(); k += fragment {
		var lefts []string
		for first := 0; first < h.own[convFilter]; first += fragment {
			filter := b.MulAdd(h.warp[0], h.own[convFilter], b.Shift(b.MulAdd(lane[1], octet, lane[2]), first))
			lefts = append(lefts, load(false, h.index(b.Add(chunk.base, h.inFilters(filter, b.Shift(b.Mul(lane[0], octet), k))))))
		}
		for j := 0; j < h.octets(); j += 2 {
			right := load(h.WeightGrad, h.right(chunk, k, b.Shift(b.Mul(h.warp[1], h.octets()), j), lane))
			for side := range min(2, h.octets()-j) {
				for i, left := range lefts {
					operands := append([]any{h.staged}, h.quarters(i, j+side)...)
					h.line(h.MultiplyFragments, append(operands, left, h.element(right, 4, 2*side), h.element(right, 4, 2*side+1))...)
				}
			}
		}
	}
}
