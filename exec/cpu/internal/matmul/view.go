package matmul

import (
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
)

// matrix is a view of memory, with strides in bytes.
type matrix struct {
	data                 []byte
	rowStride, colStride int
	padded               bool // whether it is scratch memory, with whole vector.Lanes of rows and of columns
}

func (m matrix) from(offset, row, col int) matrix {
	m.data = m.data[offset+row*m.rowStride+col*m.colStride:]
	return m
}

func (m matrix) at(row, col int) matrix  { return m.from(0, row, col) }
func (m matrix) transposed() matrix      { return matrix{m.data, m.colStride, m.rowStride, m.padded} }
func (m matrix) operand() vector.Operand { return vector.Over(m.data, m.rowStride) }

// view says where an operand's elements are in their stored array.
type view struct {
	plan.Matrix
	rows, cols, size int
	// A view that strides cannot describe, such as a convolution's windows, is read as lines of a pattern.
	pattern  *vector.Pattern
	lines    []int // their byte offsets
	downward bool  // whether they are the columns
	// Or else indirect kernels read it in place. lines are then its rows, and steps the byte offsets of its columns.
	steps []int
}

func newView(set *vector.Set, m plan.Matrix, rows, cols, size int) view {
	v := view{Matrix: m, rows: rows, cols: cols, size: size}
	if m.RowOffset == nil {
		return v
	}
	pattern := func(e *index.Expr, length int) *vector.Pattern {
		return set.Pattern(size, length, func(i int) int { return offsetAt(e, i) })
	}
	cost := func(e *index.Expr, length int) float64 {
		const sampled = 16 * vector.Lanes
		return pattern(e, min(length, sampled)).Cost() * float64(vector.Padded(length)) / float64(length)
	}
	const transposeNs = 0.05
	along, across := m.ColOffset, m.RowOffset
	if v.downward = cost(across, rows)+transposeNs < cost(along, cols); v.downward {
		along, across, rows, cols = across, along, cols, rows
	}
	v.pattern, v.lines = pattern(along, cols), offsets(across, rows, size)
	return v
}

func newIndirectView(m plan.Matrix, rows, cols, size int) view {
	return view{Matrix: m, rows: rows, cols: cols, size: size, lines: offsets(m.RowOffset, rows, size), steps: offsets(m.ColOffset, cols, size)}
}

func offsets(e *index.Expr, count, size int) []int {
	all := make([]int, count)
	for i := range all {
		all[i] = offsetAt(e, i) * size
	}
	return all
}

func offsetAt(e *index.Expr, i int) int { return e.Eval(func(int) int { return i }) }

// Transposed exchanges a view's rows and columns.
func Transposed(m plan.Matrix) plan.Matrix {
	m.RowStride, m.ColStride, m.RowOffset, m.ColOffset = m.ColStride, m.RowStride, m.ColOffset, m.RowOffset
	return m
}

// Start returns the offset in elements of one matrix of the batch.
func Start(m plan.Matrix, batch int) int {
	if m.BatchOffset != nil {
		return m.Offset + offsetAt(m.BatchOffset, batch)
	}
	return m.Offset + batch*m.BatchStride
}

func (v *view) start(batch int) int { return Start(v.Matrix, batch) * v.size }
