package matmul

import (
	"github.com/weft/weft/exec/cpu/internal/tile"
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph/plan"
)

// Piecewise is a product of which the caller's thread computes a corner, of a size known only then.
type Piecewise struct {
	// even does the depth, but for an odd step at its end if that cannot be paired.
	even, odd *Matmul
}

// NewPiecewise is like New.
func NewPiecewise(set *vector.Set, p plan.Product, a, b plan.Matrix) *Piecewise {
	unpaired := *set
	unpaired.Pairs = nil
	odd := prepare(&unpaired, p, a, b)
	if p.K &^= 1; p.K > 0 && usesPairs(set, p) {
		return &Piecewise{prepare(set, p, a, b), odd}
	}
	return &Piecewise{odd, odd}
}

// Run sets the first rows and columns of one matrix of the batch to their widened sums over the start of the depth,
// and reads no more than those need. The rows of sums are stride bytes apart, and padded to whole vector.Lanes.
func (p *Piecewise) Run(sums []byte, stride int, a, b []byte, batch, rows, cols, depth int) {
	w, paired := workers.Get().(*worker), depth
	if p.even != p.odd {
		paired &^= 1
	}
	w.own, w.run = run{Matmul: p.even, operands: [2]Operand{{Data: a}, {Data: b}}}, &w.own
	w.Block, w.sums = tile.Block{Height: rows, Width: cols}, matrix{sums, stride, w.wide, false}
	w.starts = [2]int{w.views[left].start(batch), w.views[right].start(batch)}
	if depth == 0 {
		clear(sums[:rows*stride])
	}
	if w.sum(0, paired); paired < depth {
		w.Matmul = p.odd
		w.multiply(w, paired, 1, paired > 0)
	}
	w.release()
}
