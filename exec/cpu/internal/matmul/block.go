package matmul

import (
	"golang.org/x/sys/cpu"

	"github.com/weft/weft/exec/cpu/internal/vector"
)

// matrix is a view of memory, with strides in bytes.
type matrix struct {
	data                 []byte
	rowStride, colStride int
}

func (m matrix) from(offset, row, col int) matrix {
	m.data = m.data[offset+row*m.rowStride+col*m.colStride:]
	return m
}

func (m matrix) at(row, col int) matrix  { return m.from(0, row, col) }
func (m matrix) transposed() matrix      { return matrix{m.data, m.colStride, m.rowStride} }
func (m matrix) operand() vector.Operand { return vector.Over(m.data, m.rowStride) }

// The uses of scratch memory.
const (
	forLeft = iota
	forRight
	forSums
	forStaging
	uses
)

// worker is one thread's state while it computes a block of the result.
type worker struct {
	*Matmul
	height, width int
	a, b, sums    matrix
	operands      [3]vector.Operand // here so that calls allocate nothing
	scratch       [uses][]byte
	_             cpu.CacheLinePad
}

func (w *worker) call(f vector.Func, dst, a, b matrix, width, height int) {
	o := &w.operands
	o[0], o[1], o[2] = dst.operand(), a.operand(), b.operand()
	f(&o[0], &o[1], &o[2], &o[2], width, height)
}

// reserve returns a matrix of sums' elements, with padded rows.
func (w *worker) reserve(use, rows, cols int) matrix {
	stride := vector.Padded(cols) * w.wide
	if stride%1024 == 0 {
		stride += 64 // or the rows would crowd into a few sets of the cache
	}
	w.scratch[use] = vector.Grown(w.scratch[use], rows*stride)
	return matrix{w.scratch[use], stride, w.wide}
}

// usable reports whether kernels can read m as it is.
func (w *worker) usable(m matrix) bool { return w.size == w.wide && m.colStride == w.size }

// pack copies part of m to scratch memory, widened and with adjacent columns.
func (w *worker) pack(use int, m matrix, rows, cols int) matrix {
	packed := w.reserve(use, rows, cols)
	if m.colStride == w.size {
		w.call(w.widen, packed, m, m, cols, rows)
		return packed
	}
	if m = m.transposed(); w.size != w.wide {
		m = w.pack(forStaging, m, cols, rows)
	}
	w.call(w.transpose, packed, m, m, cols, rows)
	return packed
}

func (w *worker) runBlock(result matrix) {
	direct := w.usable(result) && w.width%vector.Lanes == 0
	if w.sums = result; !direct {
		w.sums = w.reserve(forSums, w.height, w.width)
	}
	for k := 0; k < w.K; k += w.depth {
		w.multiply(w, k, min(w.depth, w.K-k))
	}
	if !direct {
		w.call(w.narrow, result, w.sums, w.sums, w.width, w.height)
	}
}

func (w *worker) leftPart(k, depth int) matrix {
	a := w.a.at(0, k)
	if !w.usable(a) {
		return w.pack(forLeft, a, w.height, depth)
	}
	return a
}

// multiplyPanels goes down the block once for each panel: as much of the right operand as stays in a near cache.
func (w *worker) multiplyPanels(k, depth int) {
	const panelBytes = 24 << 10
	a, kernels, o := w.leftPart(k, depth), w.kernels, &w.operands
	var accumulate *vector.Operand
	if k > 0 {
		accumulate = &o[0]
	}
	for col, tiles := 0, 0; col < w.width; col += tiles * kernels[0].Cols {
		for kernels[0].Cols > vector.Padded(w.width-col) {
			kernels = kernels[1:]
		}
		tileCols := kernels[0].Cols
		tiles = max(1, min(w.width-col, panelBytes/(depth*w.wide))/tileCols)
		b, cols := w.b.at(k, col), min(tiles*tileCols, w.width-col)
		if crowded := b.rowStride > crowdedStride && w.height > 2*fewRows; crowded || cols < tileCols || !w.usable(b) {
			b = w.pack(forRight, b, depth, cols)
		}
		sums, left := w.sums.at(0, col).operand(), a.operand()
		o[2] = b.operand()
		for row, fitting := 0, kernels; row < w.height; row += fitting[0].Rows {
			for fitting[0].Rows > w.height-row {
				fitting = fitting[1:]
			}
			o[0], o[1] = sums.Below(row*sums.Stride), left.Below(row*left.Stride)
			fitting[0].Func(&o[0], &o[1], &o[2], accumulate, depth, tiles)
		}
	}
}

// multiplyDots suits a few rows, and a right operand whose columns are contiguous.
func (w *worker) multiplyDots(k, depth int) {
	const groupBytes, prefetchBytes = 16 << 10, 2 << 10
	a, dot, o := w.leftPart(k, depth), w.dot, &w.operands
	asStored := w.halfDot != nil && depth%vector.Lanes == 0
	if asStored {
		dot = w.halfDot
	}
	group := max(groupBytes/(depth*w.wide), 2) // columns that stay in cache from one row to the next
	if w.height == 1 && (asStored || w.size == w.wide) {
		group *= 16
	}
	parts := w.sums
	if k > 0 {
		parts = w.reserve(forStaging, w.height, w.width)
	}
	for col := 0; col < w.width; col += group {
		columns, count := w.b.at(k, col).transposed(), min(group, w.width-col)
		if !asStored && !w.usable(columns) {
			columns = w.pack(forRight, columns, count, depth)
		}
		for row := range w.height {
			o[0], o[1], o[2] = parts.at(row, col).operand(), columns.operand(), vector.Over(a.at(row, 0).data, 0)
			o[1].Ahead = prefetchBytes
			dot(&o[0], &o[1], &o[2], nil, depth, count)
		}
	}
	if k > 0 {
		w.call(w.add, w.sums, w.sums, parts, w.width, w.height)
	}
}
