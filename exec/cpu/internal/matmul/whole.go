package matmul

import (
	"runtime"
	"sync/atomic"

	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/sysmem"
)

const (
	// steadyRuns is how many runs in a row must see the same contents before they are worth keeping packed.
	steadyRuns = 3
	// leastKept is the number of elements below which packing costs too little to matter.
	leastKept = 1 << 12
)

// keptBytes is the memory of all packed copies in the process, which stays within keptLimit.
var (
	keptBytes atomic.Int64
	keptLimit = int64(min(1<<30, sysmem.Total()/16))
)

// whole is all of an operand as the kernels read it, in panels of columns.
type whole struct {
	first                 matrix
	panelCols, panelBytes int
	hasTiny               bool
}

func (h *whole) at(row, col int) matrix {
	return h.first.from(col/h.panelCols*h.panelBytes, row, col%h.panelCols)
}

// form identifies a packed copy among those of one array. Products with other numbers of rows share it.
type form struct {
	side, panelCols                          int
	offset, rows, cols, rowStride, colStride int
	dtype                                    graph.DType
	paired                                   bool
}

// streak counts the runs in a row that saw one version of an array.
type streak struct {
	version atomic.Uint64
	runs    atomic.Int64
}

func (s *streak) extend(version uint64) int64 {
	if s.version.Swap(version) != version {
		s.runs.Store(0)
	}
	return s.runs.Add(1)
}

// Keeps reports whether Run would use the Derived of an operand, 0 or 1.
func (m *Matmul) Keeps(operand int) bool {
	if m.swapped {
		return m.packsAlike(left + right - operand)
	}
	return m.packsAlike(operand)
}

// packsAlike reports whether an operand is worth packing whole: it needs packing, and is the same for the whole batch.
func (m *Matmul) packsAlike(side int) bool {
	v := &m.views[side]
	isShared := v.BatchOffset == nil && (m.Batch == 1 || v.BatchStride == 0)
	isPacked := v.ColStride != 1 || side == right && m.isCrowded(m.M) || m.size != m.wide && (m.pairs == nil || side == right)
	return m.M > fewRows && isShared && isPacked && v.RowOffset == nil && v.rows*v.cols >= leastKept
}

// layOut returns the shape of an operand's packed copy, and its size in bytes.
func (m *Matmul) layOut(side int) (h whole, bytes int) {
	size := m.inElements(part{side: side, rows: m.views[side].rows, cols: m.views[side].cols})
	if h.panelCols = m.kernels[0].Cols; side == left {
		h.panelCols = vector.Padded(size.cols) | vector.Lanes // an odd number of cache lines
	}
	h.panelBytes = size.rows * h.panelCols * m.wide
	return h, pieces(size.cols, h.panelCols) * h.panelBytes
}

// findWhole returns an operand's packed copy, and makes it if the operand has stopped changing and there is room.
func (r *run) findWhole(side int) *whole {
	derived, v := r.operands[side].Derived, &r.views[side]
	if derived == nil {
		return nil
	}
	shape, size := r.layOut(side)
	key, bytes := form{side, shape.panelCols, v.Offset, v.rows, v.cols, v.RowStride, v.ColStride, r.DType, r.pairs != nil}, int64(size)
	if found, ok := derived.Load(key); ok {
		return found.(*whole)
	}
	if r.streaks[side].extend(derived.Version)%steadyRuns != 0 {
		return nil
	}
	var memory []byte
	if keptBytes.Add(bytes) > keptLimit || sysmem.IfRoom(size, func() { memory = vector.Grown(nil, size) }) != nil {
		keptBytes.Add(-bytes)
		return nil
	}
	h := r.packWhole(side, &memory)
	runtime.AddCleanup(h, func(bytes int64) { keptBytes.Add(-bytes) }, bytes)
	derived.Store(key, h)
	return h
}

func (r *run) packWhole(side int, memory *[]byte) *whole {
	const rows = 256
	h, bytes := r.layOut(side)
	*memory = vector.Grown(*memory, bytes)
	h.first = matrix{*memory, h.panelCols * r.wide, r.wide, false}
	v, cols := &r.views[side], blockCols
	if side == right {
		cols = h.panelCols
	}
	var hasTiny atomic.Bool
	down := pieces(v.rows, rows)
	r.each(down*pieces(v.cols, cols), 4*float64(bytes)/bytesPerNs, func(w *worker, i int) {
		p := part{side, i % down * rows, i / down * cols, 0, 0}
		p.rows, p.cols, w.starts[side] = min(rows, v.rows-p.row), min(cols, v.cols-p.col), v.start(0)
		m, tiny := w.ready(p, false)
		if tiny {
			hasTiny.Store(true)
		}
		p = w.inElements(p)
		w.call(w.duplicate, h.at(p.row, p.col), m, m, p.cols, p.rows)
	})
	h.hasTiny = hasTiny.Load()
	return &h
}
