package gpu

import (
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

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
			values := m.stagedValues(part.value, m.staged, part.points[i*part.width:][:part.width])
			m.write(m.staged, part.shared, place, values, part.wanted[i])
		}
	}
	m.line("%s", m.Barrier)
}
