package cpu

import (
	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cpu/internal/matmul"
	"github.com/weft/weft/exec/cpu/internal/tile"
	"github.com/weft/weft/graph/plan"
)

func (b *backend) product(g *plan.Group) kernel {
	left, right, result := g.Operands[0], g.Operands[1], g.Writes[0].Place
	m := matmul.New(b.set, plan.ProductOf(g.Anchor), left, right)
	return func(b *exec.Bindings) {
		m.Run(tile.Memory(b, result), tile.Memory(b, left.Place), tile.Memory(b, right.Place))
	}
}
