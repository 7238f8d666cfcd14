package vector

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"
)

// Nowhere is the offset of an element that a Pattern makes zero.
const Nowhere = math.MinInt

// shuffler is a Set's way to follow patterns.
type shuffler struct {
	lanes int
	// sized is for elements of 1, 2 and 4 bytes. The first of each does whole lines. The rest do one
	// vector of all lines, made from as many windows as their index.
	sized [3][]Func
}

// Pattern reads lines whose elements lie at fixed offsets from each line's start: strided, repeated,
// padded or in windows. Each vector of the result is put together from a few vectors of the source.
type Pattern struct {
	f           []Func // or nil
	size, lanes int    // of the parts that are moved
	parts       int    // in an element
	// steps has, for each vector, a count and that many pairs: the byte offsets of a window in the source,
	// and of an order. An order has, for each lane, the lane of the window that it takes, or -1.
	steps  []int64
	starts []int // in steps, by vector
	orders []int32
	// The windows lie between these byte offsets from a line's start.
	from, to int
}

// Pattern returns the pattern of length elements of that size.
func (s *Set) Pattern(size, length int, offset func(i int) int) *Pattern {
	p := &Pattern{size: min(size, 4), lanes: Lanes, parts: max(size/4, 1)}
	if s.shuffler.lanes > 0 {
		p.f, p.lanes = s.shuffler.sized[bits.TrailingZeros(uint(p.size))], s.shuffler.lanes
	}
	offsets, least, most := make([]int, Padded(length*p.parts)), math.MaxInt, math.MinInt
	for i := range offsets {
		offsets[i] = Nowhere
		if i < length*p.parts {
			if at := offset(i / p.parts); at != Nowhere {
				offsets[i] = at*p.parts + i%p.parts
				least, most = min(least, offsets[i]), max(most, offsets[i])
			}
		}
	}
	known := map[[Lanes]int32]int{}
	for ; len(offsets) > 0; offsets = offsets[p.lanes:] {
		count := len(p.steps)
		p.starts, p.steps = append(p.starts, count), append(p.steps, 0)
		for {
			window, order := takeWindow(offsets[:p.lanes], max(most-p.lanes+1, least))
			if window == Nowhere {
				break
			}
			if _, ok := known[order]; !ok {
				known[order], p.orders = 4*len(p.orders), append(p.orders, order[:]...)
			}
			p.steps = append(p.steps, int64(window*p.size), int64(known[order]))
			p.from, p.to = least*p.size, max(p.to, (window+p.lanes)*p.size)
			p.steps[count]++
		}
	}
	p.starts = append(p.starts, len(p.steps))
	p.join()
	return p
}

// join puts the orders after the steps, where assembly finds them, each on a cache line.
func (p *Pattern) join() {
	steps := Padded(len(p.steps))
	memory := Grown(nil, 8*steps+4*len(p.orders)+1)
	copy(As[int64](memory), p.steps)
	copy(As[int32](memory[8*steps:]), p.orders)
	p.steps, p.orders = As[int64](memory)[:steps], As[int32](memory[8*steps:])
}

// takeWindow removes the offsets that one window covers, which starts no later than latest.
func takeWindow(offsets []int, latest int) (window int, order [Lanes]int32) {
	window = Nowhere
	for _, at := range offsets {
		if at != Nowhere && (window == Nowhere || at < window) {
			window = min(at, latest)
		}
	}
	for i, at := range offsets {
		if order[i] = -1; at != Nowhere && at < window+len(offsets) {
			order[i], offsets[i] = int32(at-window), Nowhere
		}
	}
	return window, order
}

// Cost returns roughly the nanoseconds that reading an element takes.
func (p *Pattern) Cost() float64 {
	vectors := len(p.starts) - 1
	windows := float64(p.starts[vectors]-vectors) / 2
	if p.f == nil {
		return windows / float64(vectors) / 2
	}
	return 0.4 * (windows/float64(vectors) + 1) * float64(p.parts) / float64(p.lanes)
}

// Read fills a line of o[0] for each of lines, which are byte offsets in src, with width elements of the
// pattern from first on. first is a multiple of Lanes, and width may be rounded up to one. Elements outside src are zero. It changes o.
func (p *Pattern) Read(o *[4]Operand, src []byte, lines []int, first, width int) {
	steps, vectors := p.steps[p.starts[first*p.parts/p.lanes]:], (width*p.parts+p.lanes-1)/p.lanes
	if p.f == nil || slices.Min(lines)+p.from < 0 || slices.Max(lines)+p.to > len(src) {
		[...]follower{follow[uint8], follow[uint16], follow[uint32]}[p.size/2](p, &o[0], src, lines, steps, vectors)
		return
	}
	o[1], o[2] = Operand{Start: unsafe.Pointer(unsafe.SliceData(src))}, Operand{Start: unsafe.Pointer(&lines[0])}
	const manyLines = 8
	for ; vectors > 0; vectors-- {
		o[3] = Operand{Start: unsafe.Pointer(&steps[0]), Stride: 8 * len(steps)}
		if len(lines) < manyLines {
			p.f[0](&o[0], &o[1], &o[2], &o[3], vectors, len(lines))
			return
		}
		f := p.f[0]
		if windows := int(steps[0]); windows < len(p.f) {
			f = p.f[windows]
		}
		if f(&o[0], &o[1], &o[2], &o[3], 1, len(lines)); vectors > 1 {
			o[0], steps = o[0].Below(p.lanes*p.size), steps[1+2*steps[0]:]
		}
	}
}

type follower = func(p *Pattern, dst *Operand, src []byte, lines []int, steps []int64, vectors int)

func follow[T any](p *Pattern, dst *Operand, src []byte, lines []int, all []int64, vectors int) {
	from := As[T](src)
	for y, line := range lines {
		steps := all
		for vector := range vectors {
			out := Line[T](dst, y, vector*p.lanes, p.lanes)
			clear(out)
			for range steps[0] {
				window := (line + int(steps[1])) / sizeOf[T]()
				for i, lane := range p.orders[steps[2]/4:][:len(out)] {
					if at := window + int(lane); lane >= 0 && uint(at) < uint(len(from)) {
						out[i] = from[at]
					}
				}
				steps = steps[2:]
			}
			steps = steps[1:]
		}
	}
}
