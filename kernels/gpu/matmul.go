package gpu

import (
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// side is an operand of a generated matmul. Its lines are the left's rows or the right's columns.
type side struct {
	value    *kernels.Value
	variable int
	lines    int
	first    *index.Expr // the block's first line
	tile     int
	own      int
	worker   *index.Expr // which of the tile/own sets of lines this worker multiplies
	// deep is whether memory runs along the depth. Shared memory is laid out the same way.
	deep   bool
	width  int // elements in one load
	pitch  int
	shared string
}

type matmul struct {
	*emitter
	tiling
	batch, split *index.Expr
	sides        [2]*side
	sums         [][]string
	staged       graph.DType // of the operands in shared memory
}

// matmul prints a Tiled group and returns how many blocks it takes.
func (e *emitter) matmul() (blocks int) {
	m := &matmul{emitter: e, tiling: chooseTiling(e.Product, e.Target), staged: graph.Float32}
	m.arrange()
	lines, run := m.layOutSums()
	results := m.results()
	m.stream(results)
	m.finish(results, lines, run)
	return m.blocks(e.Product)
}

// stream multiplies the chunks in turn, and loads each into registers while the one before it is multiplied.
func (m *matmul) stream(r results) {
	always, chunks := func(*kernels.Value) bool { return true }, ceilDiv(m.Product.K, m.chunk)
	first := m.pieces(m.b.Const(0))
	m.prefetch(first, m.settled)
	m.line("%s", m.AwaitEarlier)
	m.prefetch(first, always)
	room := maxPrefetched / 2
	m.emitter.prefetch(storedValues(m.Stores), r.points, func(*kernels.Value) bool {
		room -= len(r.points)
		return room >= 0
	})
	m.share(first)
	m.count(chunks-1, func(round *index.Expr) {
		next := m.pieces(m.b.Shift(round, 1))
		m.prefetch(next, always)
		m.multiply(m.chunk)
		m.share(next)
	})
	m.multiply(m.Product.K - (chunks-1)*m.chunk)
}

func (m *matmul) arrange() {
	b, p := m.b, m.Product
	block := b.Unflatten(m.variable("block", m.blocks(p)), m.grid(p))
	down, across := m.tile[0]/m.own[0], m.tile[1]/m.own[1]
	var worker index.Position
	if m.onUnits {
		m.staged, worker = p.DType, b.Unflatten(b.Div(m.thread, m.Warp), []int{m.splits, down, across})
	} else {
		// Pairs of threads read the same vector of each operand, which halves what a load from shared memory costs.
		digits := b.Unflatten(m.thread, []int{m.splits, down / 2, across / 2, 2, 2})
		worker = index.Position{digits[0], b.MulAdd(digits[1], 2, digits[3]), b.MulAdd(digits[2], 2, digits[4])}
	}
	m.batch, m.split = block[0], worker[0]
	for i, lines := range []int{p.M, p.N} {
		m.sides[i] = &side{
			value: m.Operands[i], variable: plan.Left + i, lines: lines, first: b.Mul(block[1+i], m.tile[i]),
			tile: m.tile[i], own: m.own[i], worker: worker[1+i],
		}
		m.layOut(i)
	}
}

// layOut gives operand i its part of shared memory. Each row there is padded by a vector, to spread the rows over the banks.
func (m *matmul) layOut(i int) {
	s, p, vector := m.sides[i], m.Product, vectorBytes/m.elementBytes()
	if v := s.value; m.onUnits && v.Op == graph.Cast && v.In[0].DType == m.staged {
		s.value = v.In[0]
	}
	all := streams(m.Nest, m.Needed([]*kernels.Value{s.value}, func(*kernels.Value) bool { return false }), nil)
	alongLast := spread(m.Nest, all, s.variable, scaled(s.variable, 1))
	alongFirst := spread(m.Nest, all, s.variable, scaled(s.variable, [2]int{p.K, p.N}[i]))
	rows := s.tile
	if s.deep = alongLast <= alongFirst == (i == 0); s.deep {
		s.width, s.pitch = index.GCD(vector, p.K), m.chunk+vector
	} else {
		s.width, s.pitch, rows = index.GCD(vector, s.lines), s.tile+vector, m.chunk
	}
	s.shared = m.scratch(typeNames[m.staged], m.sharedBytes, rows*s.pitch*m.elementBytes())
}

// results are the elements of the tile that a thread finishes, in vectors along the rows.
type results struct {
	points []*point
	places []*index.Expr // in the tile, for each vector
	width  int
}

func (m *matmul) results() (r results) {
	b, p, size := m.b, m.Product, m.tile[0]*m.tile[1]
	r.width = index.GCD(min(quad, size/Threads), p.N)
	for repeat := range size / r.width / Threads {
		at := b.Unflatten(b.Shift(m.thread, repeat*Threads), []int{m.tile[0], m.tile[1] / r.width})
		r.places = append(r.places, b.MulAdd(at[0], m.tile[1]+quad, b.Mul(at[1], r.width)))
		row, rowLive := m.clamp(b.Add(m.sides[0].first, at[0]), p.M)
		col, colLive := m.clamp(b.Add(b.Div(m.sides[1].first, r.width), at[1]), p.N/r.width)
		for j := range r.width {
			offset := b.Flatten(index.Position{m.batch, row, b.Shift(b.Mul(col, r.width), j)}, []int{p.Batch, p.M, p.N})
			r.points = append(r.points, m.point(nil, plan.Row, offset, both(rowLive, colLive)))
		}
	}
	return r
}

// finish adds up the splits through shared memory, and applies the maps that follow.
func (m *matmul) finish(r results, lines [2][]*index.Expr, run int) {
	b, pitch := m.b, m.tile[1]+quad
	perSplit := m.tile[0] * pitch
	partials := m.scratch("float", 0, 4*m.splits*perSplit)
	for i, row := range m.sums {
		for j := 0; j < len(row); j += run {
			place := b.MulAdd(m.split, perSplit, b.MulAdd(lines[0][i], pitch, lines[1][j]))
			m.write(graph.Float32, partials, place, row[j:j+run], "")
		}
	}
	m.line("%s", m.Barrier)

	for i, place := range r.places {
		m.addSplits(r.points[i*r.width:][:r.width], partials, place, m.splits, perSplit)
	}
	m.store(m.Stores, r.points, "")
}
