package matmul

import (
	"sync"

	"golang.org/x/sys/cpu"

	"github.com/weft/weft/exec/cpu/internal/tile"
	"github.com/weft/weft/exec/cpu/internal/vector"
)

// worker is one thread's state while it computes a block of the result.
type worker struct {
	*run
	own run // of a Piecewise
	tile.Block
	starts    [2]int // of the operands' matrices, in bytes
	sums      matrix
	arguments [4]vector.Operand // here so that calls allocate nothing
	left      vector.Indirect
	flag      [4]byte
	scratch
	_ cpu.CacheLinePad
}

type scratch struct {
	stages           [2][stages][]byte
	totals, products []byte
	lines, rowStarts []int // of a pattern, and of an indirect operand
}

var workers = sync.Pool{New: func() any { return new(worker) }}

func (w *worker) release() {
	*w = worker{scratch: w.scratch}
	workers.Put(w)
}

func (w *worker) call(f vector.Func, dst, a, b matrix, width, height int) {
	o := &w.arguments
	o[0], o[1], o[2] = dst.operand(), a.operand(), b.operand()
	f(&o[0], &o[1], &o[2], &o[2], width, height)
}

// moveTo takes up the block with that number.
func (w *worker) moveTo(block int) {
	batch, row, col := block/(w.down*w.across), block/w.across%w.down*w.blockRows, block%w.across*w.blockCols
	w.Block = tile.Block{Matrix: batch, Row: row, Col: col, Height: min(w.blockRows, w.M-row), Width: min(w.blockCols, w.N-col)}
	w.starts = [2]int{w.views[left].start(batch), w.views[right].start(batch)}
}

// place returns where the block goes in a result with that many columns.
func (w *worker) place(cols int) matrix {
	return matrix{w.result, cols * w.size, w.size, false}.from(w.Matrix*w.M*w.N*w.size, w.Row, w.Col)
}

func (w *worker) runBlock() {
	if w.result != nil && !w.turned && w.size == w.wide && w.Width%vector.Lanes == 0 {
		w.sums = w.place(w.N)
		w.sum(0, w.K)
		return
	}
	w.sums = reserve(&w.totals, w.Height, w.Width, w.wide)
	w.sum(0, w.K)
	w.finish()
}

// sum sets the sums to the block's products over some of the depth.
func (w *worker) sum(first, end int) {
	for k := first; k < end; k += w.depth {
		w.multiply(w, k, min(w.depth, end-k), k > first)
	}
}

func (w *worker) finish() {
	cols := w.N
	if w.turned {
		turned := reserve(&w.products, w.Width, w.Height, w.wide)
		w.call(w.transpose, turned, w.sums, w.sums, vector.Padded(w.Height), vector.Padded(w.Width))
		w.sums, w.Row, w.Col, w.Height, w.Width, cols = turned, w.Col, w.Row, w.Width, w.Height, w.M
	}
	if w.result != nil {
		w.call(w.narrow, w.place(cols), w.sums, w.sums, w.Width, w.Height)
		return
	}
	w.Sums = w.sums.operand()
	w.epilogue.Run(w.bindings, w.Block)
}

// multiplyPanels goes down the block once for each panel: as much of the right operand as stays in a near cache.
func (w *worker) multiplyPanels(k, depth int, adds bool) {
	const panelBytes = 24 << 10
	leftPart, o := part{left, w.Row, k, w.Height, depth}, &w.arguments
	v, a, leftHasTiny := &w.views[left], &w.left, false
	var rows vector.Operand
	if v.steps == nil {
		m, hasTiny := w.ready(leftPart, false)
		rows, leftHasTiny = m.operand(), hasTiny
	} else {
		w.rowStarts = w.linesOf(w.rowStarts, left, w.Row, w.Height)
		a.Operand, a.Steps = vector.Over(w.operands[left].Data, 0), &v.steps[k]
	}
	steps := w.inElements(leftPart).cols
	var accumulate *vector.Operand
	if adds {
		accumulate = &o[0]
	}
	for col, tiles, shape := 0, 0, 0; col < w.Width; col += tiles * w.kernels[shape].Cols {
		for w.kernels[shape].Cols > vector.Padded(w.Width-col) {
			shape++
		}
		kernels, tileCols := w.kernels[shape:], w.kernels[shape].Cols
		if tiles = 1; w.whole[right] == nil {
			tiles = max(1, min(w.Width-col, panelBytes/(steps*w.wide))/tileCols)
		}
		cols := min(tiles*tileCols, w.Width-col)
		b, hasTiny := w.ready(part{right, k, w.Col + col, depth, cols}, cols < tileCols || w.isCrowded(w.Height))
		if hasTiny || leftHasTiny {
			kernels = w.pairs.Careful[shape:]
		}
		sums := w.sums.at(0, col).operand()
		o[2] = b.operand()
		for row := 0; row < w.Height; row += kernels[0].Rows {
			// Two kernels of middling height are faster than a tall one and a short one.
			for kernels[0].Rows > w.Height-row || kernels[0].Rows == 6 && w.Height-row == 8 {
				kernels = kernels[1:]
			}
			if o[0] = sums.Below(row * sums.Stride); v.steps == nil {
				a.Operand = rows.Below(row * rows.Stride)
			} else {
				a.Rows = &w.rowStarts[row]
			}
			kernels[0].Func(&o[0], &a.Operand, &o[2], accumulate, steps, tiles)
		}
	}
}

// isCrowded reports whether the right operand's rows are so far apart that it pays to pack them, for that many on the left.
func (m *Matmul) isCrowded(rows int) bool {
	return m.views[right].RowStride*m.size > crowdedStride && rows > 2*fewRows
}

// multiplyDots suits a few rows, and a right operand whose columns are contiguous.
func (w *worker) multiplyDots(k, depth int, adds bool) {
	const groupBytes, prefetchBytes = 16 << 10, 2 << 10
	a, dot, o := w.prepared(part{left, w.Row, k, w.Height, depth}, false), w.dot, &w.arguments
	asStored := w.size == w.wide
	if w.halfDot != nil && depth%vector.Lanes == 0 {
		dot, asStored = w.halfDot, true
	}
	group := max(groupBytes/(depth*w.wide), 2) // columns that stay in cache from one row to the next
	if w.Height == 1 && asStored {
		group *= 16
	}
	products := w.sums
	if adds {
		products = reserve(&w.products, w.Height, w.Width, w.wide)
	}
	for col := 0; col < w.Width; col += group {
		count := min(group, w.Width-col)
		columns := w.stored(part{right, k, w.Col + col, depth, count}).transposed()
		if !asStored {
			columns = w.copied(w.widen, &w.stages[right][converted], columns, count, depth)
		}
		for row := range w.Height {
			o[0], o[1], o[2] = products.at(row, col).operand(), columns.operand(), vector.Over(a.at(row, 0).data, 0)
			o[1].Ahead = prefetchBytes
			dot(&o[0], &o[1], &o[2], nil, depth, count)
		}
	}
	if adds {
		w.call(w.add, w.sums, w.sums, products, w.Width, w.Height)
	}
}
