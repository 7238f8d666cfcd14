package tile

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/weft/weft/exec/cpu/internal/vector"
)

// leastFetched is the size in bytes below which an array is likely to be in a near cache already.
const leastFetched = 256 << 10

// assignPrefetches has the slowest primitives of a pass each fetch one array's next tile, and adds steps for the
// tiles that none can. Without that, memory would idle while they compute, and they while it delivers.
func (c *compiler) assignPrefetches() {
	var carriers []*step
	for i := range c.steps {
		if s := &c.steps[i]; s.primitive != nil && s.dst.transient {
			carriers = append(carriers, s)
		}
	}
	slices.SortStableFunc(carriers, func(a, b *step) int { return cmp.Compare(b.ns, a.ns) })
	order, fetched := c.order(), map[int]bool{}
	moving := slices.IndexFunc(order[:], func(a axis) bool { return c.tiles(a) > 1 && (a != x || !c.isEpilogue) })
	if moving < 0 {
		return
	}
	var apart []*access
	for _, m := range c.accesses {
		along, size := order[moving], m.register.size
		_, inPlace := c.overwritten(m.buffer)
		isKnown := m.perLane == nil && (m.perLine == nil || m.perLine.axes&(plane|1<<along|onPiece) == 0)
		if m.next = m.scale[along] * c.tile[along]; along == x {
			m.next += m.scale[piece]
		}
		if !isKnown || m.next == 0 || m.stream != nil || m.step != 1 && m.span == 0 || fetched[m.buffer] ||
			inPlace && len(c.loads) > 0 || c.buffers[m.buffer].Size*size < leastFetched {
			continue
		}
		carrier := slices.IndexFunc(carriers, func(s *step) bool { return s.fetch == nil && s.dst.size >= size })
		adjacent := c.tile[y] == 1 || m.pitch <= vector.Padded(c.tile[x])
		switch fetched[m.buffer] = true; {
		case adjacent && m.span == 0 && m.perLine == nil && carrier >= 0:
			carriers[carrier].fetch = m
		case !adjacent || m.span > 0 || along != x && m.next > c.tile[x]*c.tile[y]: // the processor foresees the rest
			apart = append(apart, m)
		}
	}
	if c.set.Prefetch != nil {
		c.addPrefetches(apart)
	}
}

// addPrefetches spreads steps that only prefetch among the others.
func (c *compiler) addPrefetches(accesses []*access) {
	prefetch, count := c.set.Prefetch, len(c.steps)
	for i, m := range slices.Backward(accesses) {
		s := step{when: always, run: func(f *frame) {
			width, height := extentOf(m.shape, &f.size)
			size, o := m.register.size, &f.spare[0]
			*o = vector.Over(f.buffers[m.buffer], m.pitch*size)
			o.Ahead = (m.corner(f) + m.least + m.next) * size
			if m.perLine != nil {
				o.Ahead += (m.start(f, 0) - m.corner(f)) * size
			}
			prefetch(nil, o, nil, nil, cmp.Or(m.span, width)*size, height)
		}, addresses: []*address{m.address}}
		after := slices.IndexFunc(c.steps, func(s step) bool { return slices.Contains(s.addresses, m.address) })
		c.steps = slices.Insert(c.steps, max(after+1, count*(i+1)/(len(accesses)+1)), s)
	}
}

// prefetchGathered emits a step that asks for all of a tile's lines at once, if indices choose them.
// The processor cannot foresee those, and would wait for each in turn.
func (c *compiler) prefetchGathered(m *access) {
	prefetch, size := c.set.Prefetch, m.register.size
	if prefetch == nil || m.isAffine() || m.step != 1 || m.shape&plane != plane || c.tile[y] == 1 ||
		c.buffers[m.buffer].Size*size < leastFetched {
		return
	}
	c.steps = append(c.steps, step{when: always, addresses: []*address{m.address}, run: func(f *frame) {
		o := &f.spare[0]
		*o = vector.Over(f.buffers[m.buffer], 0)
		for line := range f.size[y] {
			o.Ahead = m.start(f, line) * size
			prefetch(nil, o, nil, nil, f.size[x]*size, 1)
		}
	}})
}

// prefetch asks the primitive that writes dst to fetch the next tile.
func (m *access) prefetch(f *frame, dst *vector.Operand) {
	buffer := uintptr(unsafe.Pointer(unsafe.SliceData(f.buffers[m.buffer])))
	dst.Ahead = int(buffer-uintptr(dst.Start)) + (m.corner(f)+m.next)*m.register.size
}
