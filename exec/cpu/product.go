package cpu

import (
	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cpu/internal/matmul"
	"github.com/weft/weft/exec/cpu/internal/tile"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/kernels"
)

func (b *backend) product(g *plan.Group, overwrites map[int]int) kernel {
	m, isFused := matmul.New(b.set, plan.ProductOf(g.Anchor), g.Operands[0], g.Operands[1]), len(g.Members) > 1
	if isFused {
		m.Fuse(kernels.Lower(g), b.set, overwrites)
	}
	places, place := [2]plan.Place{g.Operands[0].Place, g.Operands[1].Place}, g.Writes[0].Place
	return func(b *exec.Bindings) {
		var operands [2]matmul.Operand
		for i, p := range places {
			if operands[i].Data = tile.Memory(b, p); p.Area == plan.Input && m.Keeps(i) {
				operands[i].Derived = b.Derived(p.At)
			}
		}
		var result []byte
		if !isFused {
			result = tile.Memory(b, place)
		}
		m.Run(result, b, operands[0], operands[1])
	}
}
