package gpu

import (
	"cmp"
	"fmt"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

func (m *matmul) copy(part piece, stage *index.Expr) {
	for i, place := range part.places {
		p, condition := part.points[i*part.width], ""
		if part.wanted[i] != "" {
			condition = fmt.Sprintf("if (%s) ", part.wanted[i])
		}
		from := fmt.Sprintf("p%d + %s", part.value.Slot, m.index(p.at.Apply(part.value.Offset)))
		m.line("%s"+m.CopyAsync, condition, m.elementBytes()*part.width, part.shared+" + "+m.index(m.b.Add(stage, place)), from, cmp.Or(p.live, "true"))
	}
}

// copyable reports whether s's vectors can be copied from memory as they are.
func (m *matmul) copyable(s *side, first []*point) bool {
	if !isDirectLoad(s.value) || len(s.value.Bounds) > 0 || m.elementBytes()*s.width < 4 {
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
				if values[j] = p.name(part.value); part.value.DType != m.staged {
					values[j] = m.expression(graph.Cast, part.value.DType, m.staged, values[j])
				}
				if p.live != "" {
					values[j] = fmt.Sprintf("%s ? %s : %s", p.live, values[j], m.literal(m.staged, 0))
				}
			}
			m.write(m.staged, part.shared, place, values, part.wanted[i])
		}
	}
	m.line("%s", m.Barrier)
}
