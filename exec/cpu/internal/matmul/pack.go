package matmul

import "github.com/weft/weft/exec/cpu/internal/vector"

// The operands. The depth runs along the left one's rows, and down the right one's columns.
const (
	left = iota
	right
)

// The stages that part of an operand may go through, each with its own scratch memory.
const (
	gathered = iota
	converted
	staged
	packed
	stages
)

// part is a rectangle of an operand.
type part struct{ side, row, col, rows, cols int }

// reserve returns a padded matrix in scratch memory.
func reserve(scratch *[]byte, rows, cols, size int) matrix {
	stride := vector.Padded(cols) * size
	if stride%1024 == 0 {
		stride += 64 // or the rows would crowd into a few sets of the cache
	}
	*scratch = vector.Grown(*scratch, (vector.Padded(rows)+1)*stride+vector.Lanes*size)
	return matrix{*scratch, stride, size, true}
}

// stored returns a part in its own type, with adjacent elements along one axis or the other.
func (w *worker) stored(p part) matrix {
	v, data := &w.views[p.side], w.operands[p.side].Data
	if v.pattern == nil {
		return matrix{data, v.RowStride * v.size, v.ColStride * v.size, false}.from(w.starts[p.side], p.row, p.col)
	}
	if v.downward {
		p.row, p.col, p.rows, p.cols = p.col, p.row, p.cols, p.rows
	}
	w.lines = w.linesOf(w.lines, p.side, p.row, p.rows)
	skipped := p.col % vector.Lanes
	m := reserve(&w.stages[p.side][gathered], p.rows, skipped+p.cols, v.size)
	w.arguments[0] = m.operand()
	v.pattern.Read(&w.arguments, data, w.lines, p.col-skipped, skipped+p.cols)
	if m = m.at(0, skipped); v.downward {
		return m.transposed()
	}
	return m
}

// linesOf returns, in room, the byte offsets in the stored array of some of a view's lines.
func (w *worker) linesOf(room []int, side, first, count int) []int {
	room = room[:0]
	for _, line := range w.views[side].lines[first:][:count] {
		room = append(room, w.starts[side]+line)
	}
	return room
}

// prepared returns a part as the kernels read it: widened or paired, with adjacent columns.
// It is in scratch memory if it must be, or if that is asked for.
func (w *worker) prepared(p part, inScratch bool) matrix {
	m, rows, cols, scratch := w.stored(p), p.rows, p.cols, &w.stages[p.side]
	flipped := m.colStride != w.size
	if flipped {
		m, rows, cols = m.transposed(), cols, rows
	}
	switch {
	case w.pairs != nil && flipped == (p.side == right): // the pairs are there already
		m.colStride, cols, m.padded = w.wide, cols/2, false
	case w.pairs != nil:
		even := matrix{m.data, 2 * m.rowStride, w.size, m.padded}
		odd := even.from(m.rowStride, 0, 0)
		rows /= 2
		m = reserve(&scratch[converted], rows, cols, w.wide)
		w.call(w.interleave, m, even, odd, readable(even, cols), rows)
	case w.size != w.wide:
		m = w.copied(w.widen, &scratch[converted], m, rows, cols)
	}
	if !flipped {
		if inScratch && !m.padded {
			return w.copied(w.duplicate, &scratch[packed], m, rows, cols)
		}
		return m
	}
	if !m.padded && min(rows, cols) < vector.Lanes {
		m = w.copied(w.duplicate, &scratch[staged], m, rows, cols)
	}
	turned := reserve(&scratch[packed], cols, rows, w.wide)
	w.call(w.transpose, turned, m, m, readable(m, rows), readable(m, cols))
	return turned
}

// readable rounds a length up to whole vectors, if m has them.
func readable(m matrix, length int) int {
	if m.padded {
		return vector.Padded(length)
	}
	return length
}

func (w *worker) copied(convert vector.Func, scratch *[]byte, m matrix, rows, cols int) matrix {
	to := reserve(scratch, rows, cols, w.wide)
	w.call(convert, to, m, m, readable(m, cols), rows)
	return to
}

// ready returns a part from the operand's packed copy, or else prepares it, and reports whether it needs careful kernels.
func (w *worker) ready(p part, inScratch bool) (m matrix, hasTiny bool) {
	inElements := w.inElements(p)
	if whole := w.whole[p.side]; whole != nil {
		return whole.at(inElements.row, inElements.col), whole.hasTiny
	}
	if m = w.prepared(p, inScratch); w.pairs != nil {
		w.arguments[0], w.arguments[1] = vector.Over(w.flag[:], 0), m.operand()
		hasTiny = w.pairs.HasTiny(&w.arguments[0], &w.arguments[1], inElements.cols, inElements.rows)
	}
	return m, hasTiny
}

// inElements measures a part in the kernels' elements, which may be pairs.
func (m *Matmul) inElements(p part) part {
	switch {
	case m.pairs == nil:
	case p.side == left:
		p.col, p.cols = p.col/2, p.cols/2
	default:
		p.row, p.rows = p.row/2, p.rows/2
	}
	return p
}
