package cpu

import (
	"slices"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cpu/internal/parallel"
	"github.com/weft/weft/exec/cpu/internal/tile"
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph/plan"
)

func sorter(g *plan.Group) kernel {
	const nsPerElement = 30
	size, length := g.Anchor.Size(), g.Anchor.Shape[len(g.Anchor.Shape)-1]
	from, to := g.Reads[0].Place, g.Writes[0].Place
	return func(b *exec.Bindings) {
		src, dst := vector.As[uint64](tile.Memory(b, from)), vector.As[uint64](tile.Memory(b, to))
		parallel.For(size/length, nsPerElement*float64(size), func(first, end int) {
			rows := dst[first*length : end*length]
			copy(rows, src[first*length:])
			for row := range slices.Chunk(rows, length) {
				slices.Sort(row)
			}
		})
	}
}
