package cpu

import (
	"slices"
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cpu/internal/parallel"
	"github.com/weft/weft/exec/cpu/internal/tile"
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph/plan"
)

func sorter(g *plan.Group) kernel {
	const nsPerElement = 10
	size, length := g.Anchor.Size(), g.Anchor.Shape[len(g.Anchor.Shape)-1]
	from, to := g.Reads[0].Place, g.Writes[0].Place
	return func(b *exec.Bindings) {
		src, dst := vector.As[uint32](tile.Memory(b, from)), vector.As[uint64](tile.Memory(b, to))
		parallel.For(size/length, nsPerElement*float64(size), func(first, end int) {
			spare := spares.Get().(*[]byte)
			*spare = vector.Grown(*spare, 8*length)
			for start := first * length; start < end*length; start += length {
				row := dst[start : start+length]
				for i, key := range src[start : start+length] {
					row[i] = uint64(key)<<32 | uint64(i)
				}
				sortRow(row, vector.As[uint64](*spare)[:length])
			}
			spares.Put(spare)
		})
	}
}

var spares = sync.Pool{New: func() any { return new([]byte) }}

// sortRow is a radix sort, a byte at a time. The low halves are in order already.
func sortRow(row, spare []uint64) {
	const leastRadix = 96
	if len(row) < leastRadix {
		slices.Sort(row)
		return
	}
	var varying uint64
	for _, key := range row {
		varying |= key ^ row[0]
	}
	from, to := row, spare
	for shift := 32; shift < 64; shift += 8 {
		if byte(varying>>shift) != 0 {
			distribute(to, from, shift)
			from, to = to, from
		}
	}
	if &from[0] != &row[0] {
		parallel.Copy(vector.Bytes(row), vector.Bytes(from))
	}
}

// distribute orders keys by one byte, and keeps the order of those in which it is equal.
func distribute(to, from []uint64, shift int) {
	var next [256]int
	for _, key := range from {
		next[byte(key>>(shift&63))]++
	}
	start := 0
	for digit, count := range next {
		next[digit], start = start, start+count
	}
	for _, key := range from {
		digit := byte(key >> (shift & 63))
		to[next[digit]] = key
		next[digit]++
	}
}
