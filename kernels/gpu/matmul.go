package gpu

import (
	"cmp"
	"fmt"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// quad is the floats in one access to shared memory, and the depth that a thread multiplies at a time.
const quad = 4

// tiling is the shape of a generated matmul. Small products cannot fill a card
// with large tiles, so a block takes a small one and its threads split the depth.
type tiling struct {
	tile   [2]int // rows and columns of the result for a block
	own    [2]int // and for a thread
	splits int    // threads that share each element of the result
	chunk  int    // depth that is in shared memory at a time
}

func chooseTiling(p plan.Product, target Target) tiling {
	t := tiling{tile: [2]int{16, 16}, own: [2]int{quad, quad}}
	largest := 64
	if p.K <= 256 {
		largest = knob("SHALLOW", 64)
	}
	for side := 1; p.Batch*ceilDiv(p.M, t.tile[0])*ceilDiv(p.N, t.tile[1]) > target.Processors*knob("WAVES", 1); side = 1 - side {
		canGrow := func(side int) bool { return t.tile[side] < min(largest, [2]int{p.M, p.N}[side]) }
		if !canGrow(side) {
			side = 1 - side
		}
		if !canGrow(side) {
			break
		}
		t.tile[side] *= 2
	}
	if t.tile[0]*t.tile[1] >= knob("OWN8", 2048) {
		t.own[0] *= 2
	}
	t.splits = Threads / (t.tile[0] / t.own[0] * t.tile[1] / t.own[1])
	step := quad * t.splits
	deepest := max(step, knob("CHUNK", 6144)/(t.tile[0]+t.tile[1])/step*step)
	t.chunk = ceilDiv(ceilDiv(p.K, ceilDiv(p.K, deepest)), step) * step
	return t
}

// side is an operand of a generated matmul. Its lines are the left's rows or the right's columns.
type side struct {
	value    *kernels.Value
	variable int
	lines    int
	first    *index.Expr // the block's first line
	tile     int
	own      int
	thread   *index.Expr // which of the tile/own sets of lines this thread multiplies
	// deep is whether memory runs along the depth. Shared memory is laid out the same way.
	deep   bool
	width  int // elements in one load
	pitch  int
	shared string
	copies bool // whether it can be copied to shared memory without passing through registers
}

type matmul struct {
	*emitter
	tiling
	batch, split *index.Expr
	sides        [2]*side
	sums         [][]string
	stageSize    int // floats in one chunk of both operands
}

// matmul prints a Tiled group and returns how many blocks it takes.
func (e *emitter) matmul() (blocks int) {
	m := &matmul{emitter: e, tiling: chooseTiling(e.Product, e.Target)}
	blocks = m.arrange()
	for range m.own[0] {
		row := make([]string, m.own[1])
		for j := range row {
			row[j] = e.mutable("float", "0")
		}
		m.sums = append(m.sums, row)
	}
	results, chunks := m.results(), ceilDiv(e.Product.K, m.chunk)
	if m.sides[0].copies && m.sides[1].copies && knob("ASYNC", 1) == 1 {
		m.streamCopies(chunks, blocks, results)
	} else {
		m.streamValues(chunks, results)
	}
	m.line("%s", m.Barrier)
	m.finish(results)
	if blocks <= e.Processors && 2*blocks > e.Processors && knob("ALONE", 1) == 1 {
		// Asking for over half the shared memory keeps two blocks off one processor, where both would take twice as long.
		e.sharedBytes = max(e.sharedBytes, e.SharedBytes/2+1024)
	}
	return blocks
}

// await waits for earlier launches, and starts some of the loads that the results will need.
func (m *matmul) await(r results) {
	m.line("%s", m.AwaitEarlier)
	room := knob("EPI", maxPrefetched/2)
	m.emitter.prefetch(storedValues(m.Stores), r.points, func(*kernels.Value) bool {
		room -= len(r.points)
		return room >= 0
	})
}

// streamValues loads each chunk into registers while the one before it is multiplied.
func (m *matmul) streamValues(chunks int, r results) {
	always, zero := func(*kernels.Value) bool { return true }, m.b.Const(0)
	m.scratch("float", 0, 4*m.stageSize)
	first := m.pieces(zero)
	m.prefetch(first, m.settled)
	m.await(r)
	m.prefetch(first, always)
	m.share(first)
	m.count(chunks-1, func(round *index.Expr) {
		next := m.pieces(m.b.Shift(round, 1))
		m.prefetch(next, always)
		m.multiply(zero, m.chunk)
		m.line("%s", m.Barrier)
		m.share(next)
	})
	m.multiply(zero, m.Product.K-(chunks-1)*m.chunk)
}

// streamCopies copies chunks straight to a ring of stages in shared memory, well ahead of their use.
func (m *matmul) streamCopies(chunks, blocks int, r results) {
	b, room := m.b, m.SharedBytes/4
	if blocks <= m.Processors {
		room = m.SharedBytes * knob("ROOM", 45) / 100
	}
	stages := min(chunks, max(2, room/(4*m.stageSize)))
	ahead := stages - 1
	if stages == chunks {
		ahead = chunks
	}
	m.scratch("float", 0, 4*stages*m.stageSize)
	stageOf := func(chunk *index.Expr) *index.Expr { return b.Mul(b.Mod(chunk, stages), m.stageSize) }
	start := func(chunk *index.Expr, accept func(*side) bool) {
		for _, part := range m.pieces(chunk) {
			if accept(part.side) {
				m.copy(part, stageOf(chunk))
			}
		}
	}
	early := func(s *side) bool { return m.settled(s.value) && knob("PRE", 1) == 1 }
	allEarly := early(m.sides[0]) && early(m.sides[1])
	if !allEarly && (early(m.sides[0]) || early(m.sides[1])) {
		m.count(ahead, func(chunk *index.Expr) { start(chunk, early) })
	}
	if !allEarly {
		m.await(r)
	}
	m.count(ahead, func(chunk *index.Expr) {
		start(chunk, func(s *side) bool { return allEarly || !early(s) })
		m.line("%s", m.EndCopies)
	})
	if allEarly {
		m.await(r)
	}
	m.count(chunks, func(chunk *index.Expr) {
		m.line(m.AwaitCopies, ahead-1)
		m.line("%s", m.Barrier)
		if ahead < chunks {
			m.block(fmt.Sprintf("if (%s < %d)", m.index(chunk), chunks-ahead), func() {
				start(m.variable(m.index(b.Shift(chunk, ahead)), chunks), func(*side) bool { return true })
			})
		}
		m.line("%s", m.EndCopies)
		m.multiply(stageOf(chunk), m.chunk)
	})
}

func (m *matmul) copy(part piece, stage *index.Expr) {
	for i, place := range part.places {
		p, condition := part.points[i*part.width], ""
		if part.wanted[i] != "" {
			condition = fmt.Sprintf("if (%s) ", part.wanted[i])
		}
		from := fmt.Sprintf("p%d + %s", part.value.Slot, m.index(p.at.Apply(part.value.Offset)))
		m.line("%s"+m.CopyAsync, condition, 4*part.width, part.shared+" + "+m.index(m.b.Add(stage, place)), from, cmp.Or(p.live, "true"))
	}
}

// copyable reports whether s's vectors can be copied from memory as they are.
func (m *matmul) copyable(s *side, first []*point) bool {
	if !isDirectLoad(s.value) || len(s.value.Bounds) > 0 {
		return false
	}
	offset := first[0].at.Apply(s.value.Offset)
	for j, p := range first[:s.width] {
		if p.at.Apply(s.value.Offset) != m.b.Shift(offset, j) {
			return false
		}
	}
	return offset.MultipleOf(s.width)
}

func (m *matmul) arrange() (blocks int) {
	b, p := m.b, m.Product
	grid := []int{p.Batch, ceilDiv(p.M, m.tile[0]), ceilDiv(p.N, m.tile[1])}
	blocks = grid[0] * grid[1] * grid[2]
	block := b.Unflatten(m.variable("block", blocks), grid)
	// Pairs of threads read the same vector of each operand, which halves what a load from shared memory costs.
	down, across := m.tile[0]/m.own[0], m.tile[1]/m.own[1]
	digits := b.Unflatten(m.thread, []int{m.splits, down / 2, across / 2, 2, 2})
	m.batch, m.split = block[0], digits[0]

	offset := 0
	for i, lines := range []int{p.M, p.N} {
		s := &side{
			value: m.Operands[i], variable: plan.Left + i, lines: lines, first: b.Mul(block[1+i], m.tile[i]),
			tile: m.tile[i], own: m.own[i], thread: b.MulAdd(digits[1+i], 2, digits[3+i]),
		}
		all := streams(m.Nest, m.Needed([]*kernels.Value{s.value}, func(*kernels.Value) bool { return false }), nil)
		alongLast, alongFirst := spread(m.Nest, all, s.variable, scaled(s.variable, 1)), spread(m.Nest, all, s.variable, scaled(s.variable, [2]int{p.K, p.N}[i]))
		s.deep = alongLast <= alongFirst == (i == 0)
		size := 0
		if s.deep {
			s.width, s.pitch, size = index.GCD(quad, p.K), m.chunk+quad, s.tile
		} else {
			s.width, s.pitch, size = index.GCD(quad, lines), s.tile+quad, m.chunk
		}
		s.shared = m.scratch("float", offset, 4*size*s.pitch)
		m.sides[i], offset = s, offset+4*size*s.pitch
		s.copies = m.copyable(s, m.anyVector(i))
	}
	m.stageSize = offset / 4
	return blocks
}

// piece is a thread's share of one chunk of an operand.
type piece struct {
	*side
	points []*point      // whose live says whether they are within the depth
	places []*index.Expr // in shared memory, for each vector
	wanted []string
}

// pieces returns the thread's share of a chunk.
func (m *matmul) pieces(chunk *index.Expr) (pieces []piece) {
	b, p := m.b, m.Product
	for i, s := range m.sides {
		shape := []int{m.chunk, s.tile / s.width}
		if s.deep {
			shape = []int{s.tile, m.chunk / s.width}
		}
		lineWidth, kWidth := s.widths()
		part, vectors := piece{side: s}, shape[0]*shape[1]
		for _, c := range m.along(axis{vectors, 1, Threads, ceilDiv(vectors, Threads)}, b.Const(0), m.thread) {
			at := b.Unflatten(c.at, shape)
			part.places, part.wanted = append(part.places, b.MulAdd(at[0], s.pitch, b.Mul(at[1], s.width))), append(part.wanted, c.live)
			k, line := at[0], at[1]
			if s.deep {
				k, line = line, k
			}
			k, within := m.clamp(b.MulAdd(chunk, m.chunk/kWidth, k), p.K/kWidth)
			line, _ = m.clamp(b.Add(b.Div(s.first, lineWidth), line), s.lines/lineWidth)
			part.points = append(part.points, m.vector(i, line, k, within)...)
		}
		pieces = append(pieces, part)
	}
	return pieces
}

// widths returns how many lines, and how much depth, one of s's vectors covers.
func (s *side) widths() (lines, depth int) {
	if s.deep {
		return 1, s.width
	}
	return s.width, 1
}

// vector returns the points of one of operand i's vectors, given its position in units of vectors.
func (m *matmul) vector(i int, line, k *index.Expr, live string) (points []*point) {
	b, p, s := m.b, m.Product, m.sides[i]
	lineWidth, kWidth := s.widths()
	for j := range s.width {
		line, k := b.Shift(b.Mul(line, lineWidth), j%lineWidth), b.Shift(b.Mul(k, kWidth), j%kWidth)
		offset := b.Flatten(index.Position{m.batch, line, k}, []int{p.Batch, p.M, p.K})
		if i == 1 {
			offset = b.Flatten(index.Position{m.batch, k, line}, []int{p.Batch, p.K, p.N})
		}
		points = append(points, m.point(nil, s.variable, offset, live))
	}
	return points
}

// anyVector stands for all of operand i's vectors.
func (m *matmul) anyVector(i int) []*point {
	lineWidth, kWidth := m.sides[i].widths()
	return m.vector(i, m.variable("line", m.sides[i].lines/lineWidth), m.variable("k", m.Product.K/kWidth), "")
}

func (m *matmul) prefetch(pieces []piece, accept func(*kernels.Value) bool) {
	for _, part := range pieces {
		m.emitter.prefetch([]*kernels.Value{part.value}, part.points, accept)
	}
}

// share finishes computing pieces and puts them in shared memory.
func (m *matmul) share(pieces []piece) {
	for _, part := range pieces {
		m.compute([]*kernels.Value{part.value}, part.points)
		for i, place := range part.places {
			values := make([]string, part.width)
			for j, p := range part.points[i*part.width:][:part.width] {
				if values[j] = p.name(part.value); p.live != "" {
					values[j] = fmt.Sprintf("%s ? %s : 0.0f", p.live, values[j])
				}
			}
			m.write(graph.Float32, part.shared, place, values, part.wanted[i])
		}
	}
	m.line("%s", m.Barrier)
}

// line returns the position in the tile of one of a thread's lines. They are
// spaced so that the threads of a warp read different banks.
func (s *side) line(b *index.Builder, i int) *index.Expr {
	threads := s.tile / s.own
	if s.deep {
		return b.Shift(s.thread, i*threads)
	}
	return b.Shift(b.Mul(s.thread, quad), i/quad*threads*quad+i%quad)
}

// multiply adds the products of the first depth elements of a stage to the thread's sums.
func (m *matmul) multiply(stage *index.Expr, depth int) {
	b := m.b
	for step := range ceilDiv(depth, quad*m.splits) {
		first := b.Mul(b.Shift(m.split, step*m.splits), quad)
		var operands [2][quad][]string // by depth and line
		for i, s := range m.sides {
			for k := range quad {
				operands[i][k] = make([]string, s.own)
			}
			for n := range s.own {
				offset := b.MulAdd(b.Shift(first, n%quad), s.pitch, s.line(b, n/quad*quad))
				if s.deep {
					offset = b.MulAdd(s.line(b, n), s.pitch, first)
				}
				vector := m.constant(m.vectorType(graph.Float32, quad), m.vectorAt(graph.Float32, quad, s.shared, b.Add(stage, offset)))
				for j := range quad {
					if s.deep {
						operands[i][j][n] = m.element(vector, quad, j)
					} else {
						operands[i][n%quad][n/quad*quad+j] = m.element(vector, quad, j)
					}
				}
			}
		}
		for k := range quad {
			for i, row := range m.sums {
				for j, sum := range row {
					m.line("%s = fmaf(%s, %s, %[1]s);", sum, operands[0][k][i], operands[1][k][j])
				}
			}
		}
	}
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
func (m *matmul) finish(r results) {
	b, pitch := m.b, m.tile[1]+quad
	perSplit := m.tile[0] * pitch
	partials := m.scratch("float", 0, 4*m.splits*perSplit)
	width := quad
	if m.sides[1].deep {
		width = 1
	}
	for i, row := range m.sums {
		for j := 0; j < len(row); j += width {
			place := b.MulAdd(m.split, perSplit, b.MulAdd(m.sides[0].line(b, i), pitch, m.sides[1].line(b, j)))
			m.write(graph.Float32, partials, place, row[j:j+width], "")
		}
	}
	m.line("%s", m.Barrier)

	var product *kernels.Value
	for _, v := range m.Values {
		if v.Kind == kernels.Product {
			product = v
		}
	}
	for i, place := range r.places {
		points := r.points[i*r.width:][:r.width]
		for split := range m.splits {
			vector := m.constant(m.vectorType(graph.Float32, r.width), m.vectorAt(graph.Float32, r.width, partials, b.Shift(place, split*perSplit)))
			for j, p := range points {
				if term := m.element(vector, r.width, j); split == 0 {
					p.names[product] = term
				} else {
					p.names[product] = m.constant("float", p.names[product]+" + "+term)
				}
			}
		}
	}
	m.store(m.Stores, r.points, "")
}
