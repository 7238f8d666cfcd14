package vector

import (
	"testing"

	"github.com/weft/weft/graph"
)

func TestPatternsAtEveryWidth(t *testing.T) {
	const height = 2
	eachSet(t, func(b *bench) {
		for _, d := range []graph.DType{graph.Uint8, graph.Uint16, graph.Uint32, graph.Uint64} {
			for width := 1; width <= widths(); width++ {
				first := Lanes * b.IntN(2)
				offsets, span := make([]int, first+width), 1+b.IntN(3*width)
				for i := range offsets {
					offsets[i] = [...]int{Nowhere, b.IntN(span) - 5, i/2%span - 5}[b.IntN(3)]
				}
				a, dst := b.grid(1, d, span, height).fill(func(_, _ int) graph.Bits { return b.value(d) }), b.grid(0, d, Padded(width), height)
				src := Line[byte](&a.Operand, 0, 0, a.Stride+span*d.Size())
				pattern := b.set.Pattern(d.Size(), len(offsets), func(i int) int { return offsets[i] })
				pattern.Read(&[4]Operand{dst.Operand}, src, []int{a.Stride + 5*d.Size(), 5 * d.Size()}, first, width)
				b.expect(dst, width, 0, d, func(y, x int) graph.Bits {
					if at := offsets[first+x]; at != Nowhere {
						return a.at(1-y, at+5)
					}
					return 0
				})
			}
		}
	})
}
