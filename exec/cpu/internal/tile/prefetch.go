package tile

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/weft/weft/exec/cpu/internal/vector"
)

// leastFetched is the size in bytes below which an array is likely to be in a near cache already.
const leastFetched = 256 << 10

// assignPrefetches has the slowest primitives of a pass each fetch one array's next tile.
// Without that, memory would idle while they compute, and they while it delivers.
func (c *compiler) assignPrefetches() {
	var carriers []*step
	for i := range c.steps {
		if s := &c.steps[i]; s.primitive != nil && s.dst.transient {
			carriers = append(carriers, s)
		}
	}
	slices.SortStableFunc(carriers, func(a, b *step) int { return cmp.Compare(b.ns, a.ns) })
	order, fetched := c.order(), map[int]bool{}
	moving := slices.IndexFunc(order[:], func(a axis) bool { return c.tiles(a) > 1 })
	for _, m := range c.accesses {
		buffer, size := c.buffers[m.buffer], m.register.size
		_, inPlace := c.overwritten(m.buffer)
		if moving < 0 || m.stream != nil || m.step != 1 || m.perLine != nil || m.perLane != nil || fetched[m.buffer] || inPlace && len(c.loads) > 0 || buffer.Size*size < leastFetched {
			continue
		}
		m.next = m.scale[order[moving]] * c.tile[order[moving]]
		if order[moving] == x {
			m.next += m.scale[piece]
		}
		carrier := slices.IndexFunc(carriers, func(s *step) bool { return s.fetch == nil && s.dst.size >= size })
		if adjacent := c.tile[y] == 1 || m.pitch <= vector.Padded(c.tile[x]); adjacent && m.next != 0 && carrier >= 0 {
			carriers[carrier].fetch, fetched[m.buffer] = m, true
		}
	}
}

// prefetch asks the primitive that writes dst to fetch the next tile.
func (m *access) prefetch(f *frame, dst *vector.Operand) {
	buffer := uintptr(unsafe.Pointer(unsafe.SliceData(f.buffers[m.buffer])))
	dst.Ahead = int(buffer-uintptr(dst.Start)) + (m.corner(f)+m.next)*m.register.size
}
