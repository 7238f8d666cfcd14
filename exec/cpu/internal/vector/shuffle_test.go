package vector

import (
	"testing"

	"github.com/weft/weft/graph"
)

func TestPatternsAtEveryWidth(t *testing.T) {
	eachSet(t, func(b *bench) {
		for _, d := range []graph.DType{graph.Uint8, graph.Uint16, graph.Uint32, graph.Uint64} {
			for width := 1; width <= widths(); width++ {
				first, lines := Lanes*b.IntN(2), make([]int, 1+b.IntN(12))
				offsets, span := make([]int, first+width), 1+b.IntN(3*width)
				for i := range offsets {
					offsets[i] = [...]int{Nowhere, b.IntN(span) - 5, i/2%span - 5}[b.IntN(3)]
				}
				a, dst := b.grid(1, d, span, 2).fill(func(_, _ int) graph.Bits { return b.value(d) }), b.grid(0, d, Padded(width), len(lines))
				shift := []int{0, 0, -3, 3}[b.IntN(4)] // some elements then lie outside
				src := Line[byte](&a.Operand, 0, 0, a.Stride+span*d.Size())
				pattern := b.set.Pattern(d.Size(), len(offsets), func(i int) int { return offsets[i] })
				for y := range lines {
					lines[y] = y%2*a.Stride + (5+shift)*d.Size()
				}
				pattern.Read(&[4]Operand{dst.Operand}, src, lines, first, width)
				b.expect(dst, width, 0, d, func(y, x int) graph.Bits {
					if at := lines[y]/d.Size() + offsets[first+x]; offsets[first+x] != Nowhere && at >= 0 && at < len(src)/d.Size() {
						return graph.Load(d, src, at)
					}
					return 0
				})
			}
		}
	})
}
