package tile

import (
	"slices"
	"unsafe"

	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// access moves a register from or to a buffer.
type access struct {
	*address
	register   *register
	buffer     int
	shape      axes
	limits     []limit
	linesAlike bool // whether the limits leave the same stretch of each line
	mover      *vector.Mover
	// transpose, if it is set, reads whole tiles whose elements are adjacent along y.
	transpose vector.Func
	overread  int         // the height to which transpose fills out a lower tile, with what follows in memory
	stream    vector.Func // writes around the caches, or is nil
	next      int         // elements from one tile to the next
	// A pattern's lines take span elements, from least after their start, unless they are too sparse to prefetch.
	least, span int
	// direct is whether the register may be the buffer's own memory, in tiles that allow it.
	direct bool
}

// loaded is a load from an input that an output overwrites.
type loaded struct {
	*access
	input int
}

func (c *compiler) newAccess(buffer int, a *address, shape axes) (_ *access, elementNs float64) {
	m := &access{address: a, buffer: buffer, shape: shape, mover: vector.MoverOf(c.buffers[buffer].DType.Size())}
	m.direct = a.isAffine() && a.step == 1
	c.accesses = append(c.accesses, m)
	const farStep = 16 // each element is then in a cache line of its own
	switch step := max(a.step, -a.step); {
	case m.direct:
		return m, vectorNs
	case a.perLane != nil:
		return m, 3 * scalarNs
	case a.step == 1:
		return m, 3 * vectorNs
	case step >= farStep && a.pitch == 1 && a.isAffine() && c.extent[y] >= farStep:
		if c.transposes = true; c.tile[y] >= farStep && c.tile[x] >= farStep {
			m.transpose = c.set.Transpose(c.buffers[buffer].DType.Size())
			return m, 5 * vectorNs
		}
		fallthrough
	case step >= farStep:
		return m, 4 * scalarNs
	}
	return m, scalarNs
}

// perElement spreads a cost for each line over its elements. It adds that of lines which each start in another page of a large array.
func (c *compiler) perElement(m *access, ns float64) float64 {
	const page, missNs = 4096, 8
	buffer := c.buffers[m.buffer]
	if size := buffer.DType.Size(); max(m.pitch, -m.pitch)*size >= page && buffer.Size*size >= 4*leastFetched {
		ns += missNs
	}
	width, _ := extentOf(m.shape, &c.tile)
	return ns / float64(vector.Padded(width))
}

func (c *compiler) load(v *kernels.Value) *register {
	offset, bounds := c.rewrite.Apply(v.Offset), c.bounds(v.Bounds)
	m := c.loadPattern(v, offset, bounds)
	if m == nil {
		m = c.loadLines(v, offset, bounds)
	}
	for _, input := range c.overwrites {
		if c.buffers[v.Slot].Place == (plan.Place{Area: plan.Input, At: input}) {
			m.direct = m.direct && m.register.transient // any other may be used after the store
			c.loads = append(c.loads, loaded{m, input})
		}
	}
	if m.perLane != nil && len(bounds) > 0 {
		return c.apply(graph.Where, v.DType, v.DType, c.inside(bounds), m.register, c.constant(v.DType, 0))
	}
	return m.register
}

// hasShortRows reports whether a load's elements are adjacent along y, and too few to be transposed without reading past them.
func (c *compiler) hasShortRows(step, pitch, size int) bool {
	const shortest = 5 // below which a pattern is quicker
	return pitch == 1 && step >= shortest && shortest <= c.extent[y] && c.extent[y] < vector.Lanes && c.tile[x] >= vector.Lanes && c.set.TransposeSide(size) > 0
}

// loadLines emits a load that is contiguous, transposed, strided or gathered. A gather ignores the bounds.
func (c *compiler) loadLines(v *kernels.Value, offset *index.Expr, bounds []kernels.Bound) *access {
	limits, shape, regular := c.limits(bounds, c.axesOf(offset))
	var a *address
	if regular {
		a = c.address(offset, shape)
	} else {
		a = &address{perLane: c.whole(c.position(offset), shape)}
	}
	m, ns := c.newAccess(v.Slot, a, shape)
	size := v.DType.Size()
	m.register = c.newRegister(size, shape)
	if a.perLane == nil && len(limits) == 0 && a.isAffine() && c.hasShortRows(a.step, a.pitch, size) {
		if c.transposes = true; c.tile[x] <= widestOverread && c.tile[y] == c.extent[y] {
			m.transpose, m.overread = c.set.Transpose(size), max(c.set.TransposeSide(size), c.tile[y])
			m.register.bytes, ns = m.overread*m.register.stride, 5*vectorNs*float64(m.overread)/float64(c.tile[y])
		}
	}
	if a.perLane != nil {
		c.emit(step{dst: m.register, addresses: []*address{a}, run: m.gather}, shape, ns)
	} else {
		m.limits = limits
		if slices.ContainsFunc(limits, func(l limit) bool { return !l.isAffine() }) {
			m.direct, m.transpose = false, nil
		}
		copyNs := 0.0
		if !m.direct && m.transpose == nil || slices.ContainsFunc(limits, func(l limit) bool { return l.step != 0 }) {
			copyNs = 8 * lineNs
		}
		m.linesAlike = !slices.ContainsFunc(limits, func(l limit) bool { return l.pitch != 0 || !l.isAffine() })
		if len(v.In) > 0 {
			c.prefetchGathered(m)
		}
		c.emit(step{dst: m.register, addresses: append(addressesOf(limits), a), run: m.load}, shape, ns+c.perElement(m, copyNs))
	}
	return m
}

// point makes the register the buffer's own memory, if all that a primitive may touch lies in the buffer.
func (m *access) point(f *frame, width, height int) bool {
	data, size := f.buffers[m.buffer], m.register.size
	start := m.start(f, 0)
	if (start+max(0, (height-1)*m.pitch)+vector.Padded(width))*size > len(data) {
		return false
	}
	view := f.view(m.register)
	view.Start, view.Stride = unsafe.Pointer(&data[start*size]), m.pitch*size
	return true
}

// isInside reports whether affine limits hold on the whole tile.
func (m *access) isInside(f *frame, width, height int) bool {
	for _, l := range m.limits {
		start, along, down := l.start(f, 0), (width-1)*l.step, (height-1)*l.pitch
		if start+min(along, 0)+min(down, 0) < 0 || start+max(along, 0)+max(down, 0) >= l.size {
			return false
		}
	}
	return true
}

// stored returns the tile's memory, as lines along y.
func (m *access) stored(f *frame) vector.Operand {
	return vector.Over(f.buffers[m.buffer][m.start(f, 0)*m.register.size:], m.step*m.register.size)
}

func (m *access) load(f *frame) {
	width, height := extentOf(m.shape, &f.size)
	if m.direct {
		if m.isInside(f, width, height) && m.point(f, width, height) {
			return
		}
		f.restore(m.register)
	} else if m.transpose != nil && m.isInside(f, width, height) {
		if m.overread > 0 && (m.start(f, 0)+(width-1)*m.step+m.overread)*m.register.size <= len(f.buffers[m.buffer]) {
			height = m.overread
		}
		f.spare[0], f.spare[1] = *f.view(m.register), m.stored(f)
		m.transpose(&f.spare[0], &f.spare[1], nil, nil, width, height)
		return
	}
	var first, end int
	for line, size := 0, m.register.size; line < height; line++ {
		out := f.line(m.register, line, width)
		if line == 0 || !m.linesAlike {
			first, end = stretch(f, m.limits, line, width)
		}
		if first > 0 {
			clear(out[:first*size])
		}
		if end < width {
			clear(out[end*size:])
		}
		if first < end {
			m.mover.Read(out[first*size:end*size], f.buffers[m.buffer], m.start(f, line)+first*m.step, m.step)
		}
	}
}

func (m *access) gather(f *frame) {
	width, height := extentOf(m.shape, &f.size)
	for line := range height {
		offsets := vector.Line[int64](f.view(m.perLane), line, 0, width)
		m.mover.Gather(f.line(m.register, line, width), f.buffers[m.buffer], m.start(f, line), m.step, offsets)
	}
}

// aim has the step that computes the register write it straight to the buffer, unless padding would spill over.
func (m *access) aim(f *frame) {
	if width, height := extentOf(m.shape, &f.size); width%vector.Lanes != 0 || !m.point(f, width, height) {
		f.restore(m.register)
	}
}

// streamed stores the tile if it is made of whole cache lines.
func (m *access) streamed(f *frame, width, height int) bool {
	size, to := m.register.size, &f.spare[0]
	*to = vector.Over(f.buffers[m.buffer][m.start(f, 0)*size:], m.pitch*size)
	if (uintptr(to.Start)|uintptr(to.Stride|width*size))%cacheLine != 0 {
		return false
	}
	in := f.view(m.register)
	m.stream(to, in, in, in, width*size/4, height)
	return true
}

func (m *access) store(f *frame) {
	width, height := extentOf(m.shape, &f.size)
	if m.direct && width%vector.Lanes == 0 {
		return
	}
	if m.stream != nil && m.streamed(f, width, height) {
		return
	}
	if m.transpose != nil {
		f.spare[0], f.spare[1] = m.stored(f), *f.view(m.register)
		m.transpose(&f.spare[0], &f.spare[1], nil, nil, height, width)
		return
	}
	for line := range height {
		data, in, start := f.buffers[m.buffer], f.line(m.register, line, width), m.start(f, line)
		if m.perLane == nil {
			m.mover.Write(data, in, start, m.step)
		} else {
			m.mover.Scatter(data, in, start, m.step, vector.Line[int64](f.view(m.perLane), line, 0, width))
		}
	}
}

// overwritten returns the input whose memory a buffer is, if it is an output that has one.
func (c *compiler) overwritten(buffer int) (input int, ok bool) {
	input, ok = c.overwrites[c.buffers[buffer].At]
	return input, ok && c.buffers[buffer].Area == plan.Output
}

// canStream reports whether a store would otherwise read memory only to replace it, and leave nothing useful in cache.
func (c *compiler) canStream(m *access) bool {
	_, inPlace := c.overwritten(m.buffer)
	size := m.register.size
	return c.set.Stream != nil && m.direct && !inPlace && c.buffers[m.buffer].Size*size >= c.leastStreamed &&
		(c.tile[x]|m.scale[y]|m.scale[batch])*size%cacheLine == 0
}

// storeAll emits the stores, after all loads, and reports whether any is for each column.
func (c *compiler) storeAll() (everyColumn bool) {
	stores, costs := make([]*access, len(c.nest.Stores)), make([]float64, len(c.nest.Stores))
	for i, s := range c.nest.Stores {
		shape := c.kept()
		if s.PerCol {
			shape, everyColumn = plane|onBatch, true
		}
		r := c.whole(c.value(s.Value), shape)
		stores[i], costs[i] = c.newAccess(s.Buffer, c.address(c.rewrite.Apply(s.Offset), shape), shape)
		stores[i].register = r
	}
	for i, m := range stores {
		c.emit(step{in: [3]*register{m.register}, addresses: []*address{m.address}, run: m.store}, m.shape, costs[i]+c.perElement(m, 0))
		for _, l := range c.loads {
			l.direct = l.direct && l.register != m.register // an earlier store may overwrite it
		}
	}
	last := c.lastUses(c.steps)
	for _, m := range stores {
		at := slices.IndexFunc(c.steps, func(s step) bool { return s.dst == m.register })
		if c.canStream(m) {
			m.direct, m.stream, c.fence = false, c.set.Stream, c.set.Fence
		}
		m.direct = m.direct && m.register.transient && m.perLine == nil && c.steps[at].primitive != nil && c.steps[at].aim == nil
		if input, ok := c.overwritten(m.buffer); ok {
			m.direct = m.direct && !slices.ContainsFunc(c.loads, func(l loaded) bool { return l.input == input && last[l.register.id] > at })
		}
		if m.direct {
			c.steps[at].aim = m
		}
	}
	return everyColumn
}
