package gpu

import (
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
)

const (
	// maxUnrolled bounds the weight of the code that one loop body holds.
	maxUnrolled = 1600
	// heavy is the weight from which arithmetic and registers count for more than memory.
	heavy = 24
	// maxPrefetched bounds the elements that a thread loads early and holds in registers.
	maxPrefetched = 48
)

// loop prints a Loop group and returns how many blocks it takes.
func (e *emitter) loop() (blocks int) {
	if e.Cols > 1 {
		return e.rowProgram()
	}
	if len(e.Sums) > 0 {
		return e.panels()
	}
	all := streams(e.Nest, e.Values, e.Stores)
	var points []*point
	if outer, inner, found := transposition(e.Nest, all); found {
		points, blocks = e.tiles(all, outer, inner)
	} else {
		points, blocks = e.runs(all)
	}
	e.await(storedValues(e.Stores), points, maxPrefetched)
	e.store(e.Stores, points, "")
	return blocks
}

// busy is the number of threads that gives each processor one block.
func (t Target) busy() int { return t.Processors * Threads }

// runs gives each thread a vector of rows or, where their number allows none, several that are a block apart.
func (e *emitter) runs(all []stream) (points []*point, blocks int) {
	width, work := vectorWidth(all, e.Rows), weight(e.Nest)
	for width > 1 && (e.Rows/width < e.busy() || width*work > maxUnrolled) {
		width /= 2
	}
	if tiny := tinyAxis(e.Nest, all); width%tiny != 0 && work >= heavy && tiny*work <= maxUnrolled && e.Rows/tiny >= e.busy() {
		width = tiny
	}
	repeats := 1
	for repeats*width < 4 && e.Rows/(width*repeats) > 8*e.busy() && 2*repeats*width*work <= maxUnrolled {
		repeats *= 2
	}
	a := axis{e.Rows, width, Threads, repeats}
	for _, row := range e.along(a, e.variable("block", a.blocks()), e.thread) {
		points = append(points, e.point(nil, plan.Row, row.at, row.live))
	}
	return points, a.blocks()
}

// tiles gives each thread a small square, so that both it and its transpose move in vectors.
func (e *emitter) tiles(all []stream, outer, inner int) (points []*point, blocks int) {
	const side = 16
	b, most := e.b, 4
	for most > 1 && (most*most*weight(e.Nest) > maxUnrolled || e.Rows/(most*most) < e.busy()/2) {
		most /= 2
	}
	across, down := axis{inner, min(most, vectorWidth(all, inner)), side, 1}, axis{outer, min(most, vectorWidth(all, outer)), side, 1}
	across.repeats, down.repeats = max(1, most/2/across.width), max(1, most/2/down.width)
	if threads := ceilPowerOfTwo(inner / across.width); threads < side {
		across.threads, across.repeats, down.threads = threads, 1, Threads/threads
	} else if threads := ceilPowerOfTwo(outer / down.width); threads < side {
		down.threads, down.repeats, across.threads = threads, 1, Threads/threads
	}
	x, y := b.Mod(e.thread, across.threads), b.Div(e.thread, across.threads)
	if across.threads == side {
		// A warp covers 4 by 8, so that it takes whole sectors in both directions.
		digits := b.Unflatten(e.thread, []int{2, 4, 8, 4})
		x, y = b.MulAdd(digits[1], 4, digits[3]), b.MulAdd(digits[0], 8, digits[2])
	}
	e.shortRuns = true
	grid := []int{e.Rows / (outer * inner), down.blocks(), across.blocks()}
	blocks = grid[0] * grid[1] * grid[2]
	block := b.Unflatten(e.variable("block", blocks), grid)
	cols := e.along(across, block[2], x)
	for _, row := range e.along(down, block[1], y) {
		for _, col := range cols {
			at := b.Flatten(index.Position{block[0], row.at, col.at}, []int{grid[0], outer, inner})
			points = append(points, e.point(nil, plan.Row, at, both(row.live, col.live)))
		}
	}
	return points, blocks
}

// axis spreads length points over blocks of threads. Each thread takes, repeats times, width neighbours.
type axis struct{ length, width, threads, repeats int }

func (a axis) blocks() int { return ceilDiv(a.length/a.width, a.threads*a.repeats) }

type coordinate struct {
	at   *index.Expr
	live string
}

// along returns the coordinates that one thread of one block takes.
func (w *writer) along(a axis, block, thread *index.Expr) (coordinates []coordinate) {
	for repeat := range a.repeats {
		first, live := w.clamp(w.b.MulAdd(block, a.threads*a.repeats, w.b.Shift(thread, repeat*a.threads)), a.length/a.width)
		for i := range a.width {
			coordinates = append(coordinates, coordinate{w.b.Shift(w.b.Mul(first, a.width), i), live})
		}
	}
	return coordinates
}
