package gpu

import (
	"fmt"

	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// await waits for earlier launches, and starts some of the loads that the results will need.
func (m *matmul) await(r results) {
	m.line("%s", m.AwaitEarlier)
	room := maxPrefetched / 2
	m.emitter.prefetch(storedValues(m.Stores), r.points, func(*kernels.Value) bool {
		room -= len(r.points)
		return room >= 0
	})
}

// streamValues loads each chunk into registers while the one before it is multiplied.
func (m *matmul) streamValues(chunks int, r results) {
	always, zero := func(*kernels.Value) bool { return true }, m.b.Const(0)
	m.reserve(1)
	first := m.pieces(zero)
	m.prefetch(first, m.settled)
	m.await(r)
	m.prefetch(first, always)
	m.share(first)
	m.count(chunks-1, func(round *index.Expr) {
		next := m.pieces(m.b.Shift(round, 1))
		m.prefetch(next, always)
		m.multiply(zero, 0, m.chunk)
		m.line("%s", m.Barrier)
		m.share(next)
	})
	m.multiply(zero, 0, m.Product.K-(chunks-1)*m.chunk)
}

// streamCopies copies chunks straight to a ring of stages in shared memory, well ahead of their use.
func (m *matmul) streamCopies(chunks int, r results) {
	b, room := m.b, m.SharedBytes/5
	if m.blocks(m.Product) <= m.Processors {
		room = m.SharedBytes * 45 / 100
	}
	stages := min(chunks, max(2, room/(m.elementBytes()*m.stageSize)))
	ahead := stages - 1
	if stages == chunks {
		ahead = chunks
	}
	m.reserve(stages)
	stageOf := func(chunk *index.Expr) *index.Expr { return b.Mul(b.Mod(chunk, stages), m.stageSize) }
	start := func(chunk *index.Expr, accept func(*side) bool) {
		for _, part := range m.pieces(chunk) {
			if accept(part.side) {
				m.copy(part, stageOf(chunk))
			}
		}
	}
	early := func(s *side) bool { return m.settled(s.value) }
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
		// The last chunk may be mostly padding.
		round := m.step * m.splits
		inLast := ceilDiv(m.Product.K-(chunks-1)*m.chunk, round) * round
		if m.multiply(stageOf(chunk), 0, inLast); inLast < m.chunk {
			m.block(fmt.Sprintf("if (%s < %d)", m.index(chunk), chunks-1), func() { m.multiply(stageOf(chunk), inLast, m.chunk) })
		}
	})
}

func (m *matmul) reserve(stages int) {
	m.sharedBytes = max(m.sharedBytes, stages*m.stageSize*m.elementBytes())
}
