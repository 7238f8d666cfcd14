package matmul

import (
	"sync"

	"github.com/weft/weft/exec/cpu/internal/vector"
)

// chooseShare returns how much of the depth one thread sums, for a result too small to share out. It depends
// on the shapes alone, and so the rounding does.
func (m *Matmul) chooseShare() int {
	const leastShare, mostShares, mostSums = 2048, 64, 1 << 19
	sums := m.Batch * m.M * vector.Padded(m.N)
	if m.M <= fewRows && sums > 4*vector.Lanes || sums > mostSums/16 {
		return m.K
	}
	return vector.Padded(pieces(m.K, max(min(m.K/leastShare, mostShares, mostSums/sums), 1)))
}

var spareMemory = sync.Pool{New: func() any { return new([]byte) }}

// inShares sums each share of the depth apart, and then adds them up in order.
func (r *run) inShares(blocks int) {
	shares, memory := pieces(r.K, r.share), spareMemory.Get().(*[]byte)
	defer spareMemory.Put(memory)
	all := reserve(memory, shares*r.Batch*r.M, r.N, r.wide)
	sumsOf := func(w *worker, share int) matrix { return all.at((share*r.Batch+w.Matrix)*r.M+w.Row, w.Col) }
	r.each(shares*blocks, r.ns, func(w *worker, i int) {
		w.moveTo(i % blocks)
		first := i / blocks * r.share
		w.sums = sumsOf(w, i/blocks)
		w.sum(first, min(first+r.share, r.K))
	})
	r.each(blocks, float64(len(all.data))/bytesPerNs, func(w *worker, block int) {
		w.moveTo(block)
		w.sums = sumsOf(w, 0)
		for share := 1; share < shares; share++ {
			w.call(w.add, w.sums, w.sums, sumsOf(w, share), w.Width, w.Height)
		}
		w.finish()
	})
}
