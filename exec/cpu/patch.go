package cpu

import (
	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cpu/internal/parallel"
	"github.com/weft/weft/exec/cpu/internal/tile"
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph/plan"
)

func patcher(g *plan.Group) kernel {
	n, part := g.Anchor, g.Anchor.In[0]
	around := n.Shape.Around(n.Attr[0])
	step := around[2] * n.DType.Size()
	run := part.Bytes() / around[0]
	return func(b *exec.Bindings) {
		start := int(vector.As[int64](tile.Memory(b, g.Reads[1].Place))[0])
		if start < 0 {
			return
		}
		src, dst := tile.Memory(b, g.Reads[0].Place), tile.Memory(b, g.Writes[0].Place)
		parallel.For(around[0], float64(part.Bytes())/limits.BytesPerNs, func(first, end int) {
			for i := first; i < end; i++ {
				parallel.Copy(dst[(i*around[1]+start)*step:], src[i*run:][:run])
			}
		})
	}
}
