package gpu

import (
	"slices"

	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// maxHeld bounds the elements that a thread keeps in registers between phases.
const maxHeld = 32

// rowMapping says how a row program's points are spread over a block's threads.
type rowMapping struct {
	rowWidth, colWidth int  // neighbouring rows and columns that one thread takes
	lanes              int  // threads for each row
	rowsFirst          bool // whether neighbouring threads take neighbouring rows, or else lanes
	hold               bool
	divided            bool // whether each lane finishes only one of its rows; see divideLanes
	repeats            int  // of rowWidth for a thread; within a run of rows that have one Count, if there is one
	unroll             int  // steps in each round of a loop over the columns
}

// steps returns how many vectors each lane takes to cover cols columns.
func (m rowMapping) steps(cols int) int { return ceilDiv(cols, m.colWidth*m.lanes) }

func chooseRowMapping(nest *kernels.Nest, target Target) rowMapping {
	all, work := streams(nest, nest.Values, nest.Stores), weight(nest)
	m := rowMapping{rowWidth: 1, colWidth: 1, repeats: 1}
	if tiny := tinyAxis(nest, all); nest.Count == nil && tiny*work <= maxUnrolled {
		m.rowWidth = tiny
	}
	byThread := scaled(plan.Row, m.rowWidth)
	byRow, byCol := spread(nest, all, plan.Row, byThread), spread(nest, all, plan.Col, byThread)+breaks(nest, all)
	m.rowsFirst = nest.Rows > m.rowWidth && byRow < byCol
	if nest.Rows >= 4*target.busy() && !storesElements(nest) && (nest.Cols <= maxHeld || byRow == byCol) {
		// A thread for each row fills the card, and the cache makes up for loads that are a short row apart.
		m.rowsFirst = true
	}
	switch {
	case nest.Count != nil:
		m.segments(nest, target)
		return m
	case m.rowsFirst && byRow > byCol:
		m.acrossRows(nest, target, all, work, byRow)
	case m.rowsFirst:
		m.acrossRows(nest, target, all, work, 0)
	case m.rowWidth == 1 && m.matvec(nest, target, all, work):
		return m
	default:
		m.alongRows(nest, target, all, work)
	}
	perStep := m.rowWidth * m.colWidth
	m.hold = m.steps(nest.Cols) == 1 || m.steps(nest.Cols)*perStep <= min(maxHeld, maxUnrolled/work)
	m.unroll = max(1, min(8, maxHeld/2/perStep, maxUnrolled/2/work/perStep))
	if m.lanes == Threads && nest.Rows <= 2*target.Processors*m.rowWidth {
		// With few blocks on a processor there are registers to spare, and only more loads in flight hide their latency.
		const mostLoaded = 144 // elements, which take registers
		m.unroll = max(m.unroll, min(3*m.unroll, 3*maxUnrolled/2/work/perStep, mostLoaded/perStep/max(1, len(streams(nest, nest.Values, nil)))))
	}
	return m
}

func storesElements(nest *kernels.Nest) bool {
	return slices.ContainsFunc(nest.Stores, func(s kernels.Store) bool { return s.PerCol })
}

// alongRows suits rows that are contiguous in memory.
func (m *rowMapping) alongRows(nest *kernels.Nest, target Target, all []stream, work int) {
	m.colWidth = vectorWidth(all, nest.Cols)
	for m.colWidth > 1 && m.colWidth*m.rowWidth*work > maxUnrolled {
		m.colWidth /= 2
	}
	// Fewer lanes exchange less, and have more loads in flight, as long as there are enough threads.
	rowThreads := nest.Rows / m.rowWidth
	for m.lanes = min(Threads, ceilPowerOfTwo(nest.Cols/m.colWidth)); m.lanes > 1; m.lanes /= 2 {
		enough, held := 8*target.busy(), maxHeld/2
		if m.lanes > target.Warp {
			enough = target.busy()
		}
		if m.lanes > target.Warp && work < heavy {
			held = maxHeld
		}
		if rowThreads*m.lanes/2 < enough || ceilDiv(nest.Cols, m.lanes/2)*m.rowWidth > min(held, maxUnrolled/work) || m.lanes*m.colWidth <= 16 {
			break
		}
	}
	// An H100 starts a block only every nanosecond or so, in which its memory could move this many elements.
	const fewestInBlock = 1024
	for each := m.steps(nest.Cols) * m.rowWidth * m.colWidth; rowThreads*m.lanes >= 32*target.busy()*m.repeats && 2*m.repeats*each*work <= maxUnrolled &&
		Threads/m.lanes*m.rowWidth*m.repeats*nest.Cols < fewestInBlock; {
		m.repeats *= 2
	}
}

// acrossRows suits rows that lie side by side in memory, such as a matrix's columns, or short ones that lie some bytes apart.
func (m *rowMapping) acrossRows(nest *kernels.Nest, target Target, all []stream, work, apart int) {
	phases := slices.MaxFunc(nest.Values, func(a, b *kernels.Value) int { return a.Phase - b.Phase }).Phase
	if slices.ContainsFunc(nest.Stores, func(s kernels.Store) bool { return s.PerCol && s.Value.Phase > 0 }) {
		phases++
	}
	if m.rowWidth == 1 {
		// Vectors need more lanes to fill the card, and lanes exchange their totals in every phase.
		lanes := target.Warp
		if phases > 1 {
			lanes = 4
		}
		m.rowWidth = vectorWidth(all, contiguousRows(nest, all))
		for m.rowWidth > 1 && (nest.Rows/m.rowWidth*min(nest.Cols, lanes) < target.busy() || m.rowWidth*work > maxUnrolled) {
			m.rowWidth /= 2
		}
		// Fewer rows that a thread holds whole are loaded once, and in vectors.
		for (phases > 1 || apart > 0) && m.rowWidth > 1 && nest.Cols <= maxHeld && m.rowWidth*nest.Cols > min(maxHeld, maxUnrolled/work) {
			m.rowWidth /= 2
		}
		const widestGap = 48 // bytes between neighbouring threads' loads, past which the cache is slow to serve them
		for m.rowWidth > 1 && m.rowWidth*apart > widestGap {
			m.rowWidth /= 2
		}
	}
	scans := slices.ContainsFunc(nest.Values, func(v *kernels.Value) bool { return v.Kind == kernels.Scan })
	shared := slices.ContainsFunc(all, func(s stream) bool { return stride(nest, s.offset, plan.Col) <= m.rowWidth })
	if (scans || shared) && 4*m.rowWidth*work <= maxUnrolled {
		m.colWidth = index.GCD(4, nest.Cols)
	}
	rowThreads := nest.Rows / m.rowWidth
	fewestRowThreads := 8 // which fill a cache line, or at least a sector
	if m.rowWidth == 1 && phases == 1 && rowThreads >= 16*target.Processors {
		fewestRowThreads = 16 // single elements straddle sectors, and a longer run wastes less of them
	}
	most := min(Threads/min(fewestRowThreads, ceilPowerOfTwo(rowThreads)), ceilPowerOfTwo(nest.Cols/m.colWidth))
	// A long job takes most of the threads that the card can hold, but no more, or its last
	// blocks would run alone. A short one gains more from exchanging less.
	enough := min(4*target.busy(), max(2*target.busy(), nest.Rows*nest.Cols/64))
	for m.lanes = 1; m.lanes < most; m.lanes *= 2 {
		reloads := phases > 1 && m.steps(nest.Cols)*m.rowWidth*m.colWidth > maxHeld
		if rowThreads*m.lanes >= enough && !reloads {
			break
		}
	}
}

// segments suits rows whose lengths are known only at run time, and may be very uneven.
func (m *rowMapping) segments(nest *kernels.Nest, target Target) {
	m.rowsFirst, m.rowWidth, m.lanes, m.unroll = nest.Alike > 1, index.GCD(4, nest.Alike), 1, 4
	for m.lanes < Threads && nest.Rows*m.lanes < 4*target.busy() && (m.lanes < target.Warp || nest.Rows*m.lanes < nest.Cols) {
		m.lanes *= 2
	}
	// With threads to spare, each takes several rows, which share the chain of loads that finds their terms.
	each := m.rowWidth
	if m.lanes == 1 && m.rowsFirst {
		each, m.unroll = max(each, min(8, nest.Alike/target.Warp*2)), 1
	}
	m.repeats = each / m.rowWidth
}
