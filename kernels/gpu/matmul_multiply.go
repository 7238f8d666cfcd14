package gpu

import (
	"fmt"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

// line returns the position in the tile of one of a thread's lines. They are
// spaced so that the threads of a warp read different banks.
func (s *side) line(b *index.Builder, i int) *index.Expr {
	threads := s.tile / s.own
	if s.deep {
		return b.Shift(s.worker, i*threads)
	}
	return b.Shift(b.Mul(s.worker, quad), i/quad*threads*quad+i%quad)
}

// multiply adds the products of the first depth elements of the shared chunk to the thread's sums.
func (m *matmul) multiply(depth int) {
	rounds := ceilDiv(depth, m.step*m.splits)
	body := func(round *index.Expr) {
		if first := m.b.Mul(m.b.MulAdd(round, m.splits, m.split), m.step); m.onUnits {
			m.multiplyFragments(first)
		} else {
			m.multiplyQuads(first)
		}
	}
	if m.Rolled {
		m.count(rounds, body)
	} else {
		for round := range rounds {
			body(m.b.Const(round))
		}
	}
	m.line("%s", m.Barrier)
}

func (m *matmul) multiplyQuads(first *index.Expr) {
	b := m.b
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
			vector := m.constant(m.vectorType(graph.Float32, quad), m.vectorAt(graph.Float32, quad, s.shared, offset))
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
				m.line("%s = fma(%s, %s, %[1]s);", sum, operands[0][k][i], operands[1][k][j])
			}
		}
	}
}

// multiplyFragments loads each fragment as four 8 by 8 quarters, each of whose rows one thread points to.
func (m *matmul) multiplyFragments(first *index.Expr) {
	const half = fragment / 2
	b := m.b
	lane := b.Unflatten(b.Mod(m.thread, m.Warp), []int{2, 2, half})
	var fragments [2][]string
	for i, s := range m.sides {
		for n := 0; n < s.own; n += fragment {
			// The quarters that one instruction takes together must come out in neighbouring registers.
			line, k := b.MulAdd(s.worker, s.own, b.Shift(b.Mul(lane[1-i], half), n)), b.MulAdd(lane[i], half, first)
			offset := b.MulAdd(b.Add(k, lane[2]), s.pitch, line)
			if s.deep {
				offset = b.MulAdd(b.Add(line, lane[2]), s.pitch, k)
			}
			load := fmt.Sprintf(m.LoadFragment, !s.deep, s.shared+" + "+m.index(offset))
			fragments[i] = append(fragments[i], m.constant(m.vectorType(graph.Uint32, 4), load))
		}
	}
	for i, left := range fragments[0] {
		upper, lower := m.sums[2*i], m.sums[2*i+1]
		for j := 0; j < len(upper); j += 2 {
			right, side := fragments[1][j/4], j/2%2
			m.line(m.MultiplyFragments, m.staged, upper[j], upper[j+1], lower[j], lower[j+1], left, m.element(right, 4, 2*side), m.element(right, 4, 2*side+1))
		}
	}
}

// layOutSums declares the thread's sums. It returns where their rows and columns
// are in the tile, and how many of the columns are neighbours.
func (m *matmul) layOutSums() (lines [2][]*index.Expr, run int) {
	b := m.b
	if m.onUnits {
		lane := b.Unflatten(b.Mod(m.thread, m.Warp), []int{8, 4})
		for first := 0; first < m.own[0]; first += 8 {
			lines[0] = append(lines[0], b.MulAdd(m.sides[0].worker, m.own[0], b.Shift(lane[0], first)))
		}
		for first := 0; first < m.own[1]; first += 8 {
			col := b.MulAdd(m.sides[1].worker, m.own[1], b.Shift(b.Mul(lane[1], 2), first))
			lines[1] = append(lines[1], col, b.Shift(col, 1))
		}
		run = 2
	} else {
		for i, s := range m.sides {
			for n := range s.own {
				lines[i] = append(lines[i], s.line(b, n))
			}
		}
		if run = quad; m.sides[1].deep {
			run = 1
		}
	}
	for range lines[0] {
		row := make([]string, len(lines[1]))
		for j := range row {
			row[j] = m.mutable("float", "0")
		}
		m.sums = append(m.sums, row)
	}
	return lines, run
}
