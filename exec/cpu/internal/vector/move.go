package vector

import (
	"math/bits"

	"github.com/weft/weft/graph"
)

// Mover copies elements of one size. Offsets and steps count elements, and no width is rounded up.
type Mover struct {
	// Read fills dst with every step'th element of src from start on.
	Read func(dst, src []byte, start, step int)
	// Write is the inverse of Read.
	Write func(dst, src []byte, start, step int)
	// Gather is Read with an offset added for each element. It gives zero outside src.
	Gather func(dst, src []byte, start, step int, offsets []int64)
	// Scatter is the inverse of Gather.
	Scatter func(dst, src []byte, start, step int, offsets []int64)

	spread, transpose Func
}

var movers = [...]Mover{mover[uint8](), mover[uint16](), mover[uint32](), mover[uint64]()}

// MoverOf returns the Mover for elements of that many bytes.
func MoverOf(size int) *Mover { return &movers[bits.TrailingZeros(uint(size))] }

// Spread returns the map that fills each line of dst with the first element of a's line. a must not advance.
func (s *Set) Spread(size int) Func {
	if f, ok := s.assembly(graph.Broadcast, word(size), word(size)); ok {
		return f
	}
	return MoverOf(size).spread
}

func mover[T any]() Mover {
	return Mover{read[T], write[T], gather[T], scatter[T], spread[T], transpose[T]}
}

func read[T any](dst, src []byte, start, step int) {
	to, from := As[T](dst), As[T](src)
	if step == 1 {
		copy(to, from[start:start+len(to)])
		return
	}
	for i := range to {
		to[i] = from[start]
		start += step
	}
}

func write[T any](dst, src []byte, start, step int) {
	to, from := As[T](dst), As[T](src)
	if step == 1 {
		copy(to[start:start+len(from)], from)
		return
	}
	for _, x := range from {
		to[start] = x
		start += step
	}
}

func gather[T any](dst, src []byte, start, step int, offsets []int64) {
	to, from := As[T](dst), As[T](src)
	for i, offset := range offsets {
		var x T
		if at := start + i*step + int(offset); uint(at) < uint(len(from)) {
			x = from[at]
		}
		to[i] = x
	}
}

func scatter[T any](dst, src []byte, start, step int, offsets []int64) {
	to := As[T](dst)
	for i, x := range As[T](src) {
		to[start+i*step+int(offsets[i])] = x
	}
}

func spread[T any](dst, a, _, _ *Operand, width, height int) {
	for y := range height {
		x, line := Line[T](a, y, 0, 1)[0], Line[T](dst, y, 0, width)
		for i := range line {
			line[i] = x
		}
	}
}

// Convert returns Cast, or a copy between equal types, as a Func that rounds no width up.
// It changes the operands that it is given, so they are good for only one call.
func (s *Set) Convert(from, to graph.DType) Func {
	fromSize, toSize := from.Size(), to.Size()
	tail := func(dst, a, _, _ *Operand, width, height int) {
		for y := range height {
			copy(Line[byte](dst, y, 0, width*toSize), Line[byte](a, y, 0, width*toSize))
		}
	}
	if from != to {
		tail = Portable.Map(graph.Cast, from, to)
	}
	bulk, ok := s.assembly(graph.Cast, from, to)
	if !ok {
		return tail
	}
	return func(dst, a, _, _ *Operand, width, height int) {
		whole := width &^ (Lanes - 1)
		if whole > 0 {
			bulk(dst, a, a, a, whole, height)
		}
		if whole < width {
			*dst, *a = dst.Below(whole*toSize), a.Below(whole*fromSize)
			tail(dst, a, a, a, width-whole, height)
		}
	}
}

// transposer is a transposition whose width and height must be multiples of side.
type transposer struct {
	side int
	f    Func
}

// Transpose returns the Func that makes dst's lines from a's columns. It rounds nothing up.
// It changes the operands that it is given, so they are good for only one call.
func (s *Set) Transpose(size int) Func {
	edge := MoverOf(size).transpose
	bulk, ok := s.transposers[size]
	if !ok {
		return edge
	}
	return func(dst, a, _, _ *Operand, width, height int) {
		if width < bulk.side || height < bulk.side {
			edge(dst, a, a, a, width, height)
			return
		}
		to, from := *dst, *a
		for _, across := range bulk.cover(width) {
			for _, down := range bulk.cover(height) {
				if across.length > 0 && down.length > 0 {
					*dst, *a = to.Below(down.start*to.Stride+across.start*size), from.Below(across.start*from.Stride+down.start*size)
					bulk.f(dst, a, a, a, across.length, down.length)
				}
			}
		}
	}
}

// TransposeSide returns the side of the least tile that Transpose does in vectors, or 0 if it does none.
func (s *Set) TransposeSide(size int) int { return s.transposers[size].side }

type span struct{ start, length int }

// cover returns the whole squares along a side, and one that overlaps them to reach its end.
func (t transposer) cover(length int) [2]span {
	return [2]span{{0, length &^ (t.side - 1)}, {length - t.side, min(length&(t.side-1), 1) * t.side}}
}

func transpose[T any](dst, a, _, _ *Operand, width, height int) {
	const strip = 16 // lines of a that stay in cache, whatever their stride
	for first := 0; first < width; first += strip {
		for y := range height {
			line, column := Line[T](dst, y, first, min(strip, width-first)), a.Below(first*a.Stride+y*sizeOf[T]())
			for i := range line {
				line[i] = *(*T)(column.Below(i * column.Stride).Start)
			}
		}
	}
}
