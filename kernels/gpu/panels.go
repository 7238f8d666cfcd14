package gpu

import (
	"fmt"
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// A panel is the part of a matrix that one warp maps. Each thread keeps to a few columns, and so can sum them.
const (
	panelRows = plan.SummedRows
	panelCols = 64
	// panelBytes bounds what a thread loads before it uses any of it.
	panelBytes = 256
)

// panelStep is one of a thread's vectors.
type panelStep struct {
	points   []*point
	row, col *index.Expr // within the panel
	first    bool        // whether it is the first since more loads were started
}

// panels prints a map that has Sums, and returns how many blocks it takes.
func (e *emitter) panels() (blocks int) {
	grid := []int{e.Rows / e.Width / panelRows, ceilDiv(e.Width, panelCols)}
	warps := axis{grid[0] * grid[1], 1, Threads / e.Warp, 1}
	own := e.along(warps, e.variable("block", warps.blocks()), e.b.Div(e.thread, e.Warp))[0]
	e.line("%s", e.AwaitEarlier)
	if own.live != "" {
		e.line("if (!%s) return;", own.live)
	}
	at := e.b.Unflatten(own.at, grid)
	e.panel(e.Width, at[0], at[1], func(panelStep) {})
	return warps.blocks()
}

// panel prints the nest's stores and sums for one panel of a matrix with cols columns. supply gives each step what it cannot load.
func (e *emitter) panel(cols int, down, across *index.Expr, supply func(panelStep)) {
	b, targets := e.b, storedValues(slices.Concat(e.Stores, e.Sums))
	width, batch := e.panelVectors()
	lane := b.Unflatten(b.Mod(e.thread, e.Warp), []int{e.Warp * width / panelCols, panelCols / width})
	rowsPerStep := e.Warp * width / panelCols
	col, colLive := e.clamp(b.MulAdd(across, panelCols/width, lane[1]), cols/width)
	col = b.Mul(col, width)

	totals := make([][]string, len(e.Sums))
	for i := range totals {
		for range width {
			totals[i] = append(totals[i], e.mutable("float", "0.0f"))
		}
	}
	batch = min(batch, panelRows/rowsPerStep)
	e.count(panelRows/rowsPerStep/batch, func(round *index.Expr) {
		steps := make([]panelStep, batch)
		for i := range steps {
			s := &steps[i]
			*s = panelStep{row: b.MulAdd(b.Shift(b.Mul(round, batch), i), rowsPerStep, lane[0]), col: b.Mul(lane[1], width), first: i == 0}
			row, rowLive := e.clamp(b.MulAdd(down, panelRows, s.row), e.Rows/cols)
			for j := range width {
				s.points = append(s.points, e.point(nil, plan.Row, b.MulAdd(row, cols, b.Shift(col, j)), both(rowLive, colLive)))
			}
			e.prefetch(targets, s.points, func(*kernels.Value) bool { return true })
		}
		for _, s := range steps {
			supply(s)
			e.compute(targets, s.points)
			e.store(e.Stores, s.points, "")
			for i, sum := range e.Sums {
				for j, p := range s.points {
					e.line("%s += %s;", totals[i][j], p.name(sum.Value))
				}
			}
		}
	})
	for i, sum := range e.Sums {
		for distance := panelCols / width; distance < e.Warp; distance *= 2 {
			for _, total := range totals[i] {
				e.line("%s += %s;", total, fmt.Sprintf(e.ShuffleXor, total, distance))
			}
		}
		for j := 0; j < width; j += quad {
			leader := both(colLive, e.index(lane[0])+" == 0")
			e.write(graph.Float32, fmt.Sprint("p", sum.Buffer), b.MulAdd(down, cols, b.Shift(col, j)), totals[i][j:j+quad], leader)
		}
	}
}

// panelVectors returns how many neighbours a thread takes at a time, and for how many such steps it loads at once.
func (e *emitter) panelVectors() (width, batch int) {
	width = vectorBytes / 2
	for _, s := range streams(e.Nest, e.Values, e.Stores) {
		if s.Size >= e.Rows && s.DType.Size() > 2 {
			width = quad
		}
	}
	loaded := 0
	for _, s := range streams(e.Nest, e.Values, nil) {
		if s.Size*panelRows >= e.Rows {
			loaded += width * s.DType.Size()
		}
	}
	for batch = 16; batch > 1 && (batch*loaded > panelBytes || batch*width*weight(e.Nest) > 3*maxUnrolled); {
		batch /= 2
	}
	return width, batch
}
