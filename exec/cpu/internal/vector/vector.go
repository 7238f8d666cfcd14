package vector

import "unsafe"

const (
	// Lanes is the multiple that a map may round a tile's width up to, in all its operands.
	// That leaves no scalar tail whose bits could differ.
	Lanes = 16
	// Copies is how many times a repeated operand holds each line's value, unless its padded lines are shorter.
	Copies = 64
)

// Operand is a tile in memory: lines of adjacent elements.
type Operand struct {
	Start  unsafe.Pointer
	Stride int // bytes from one line to the next
	// Advance masks the distance along a line. It is Moving, or 0 for a repeated operand, which has one value in each line.
	Advance int
	// Ahead, in a map's dst or a fold's a, asks for a prefetch that many bytes from each element.
	// The address need not be valid. It lets the next tile arrive while this one is computed.
	Ahead int
}

// Below returns the operand that starts that many bytes later.
func (o *Operand) Below(bytes int) Operand {
	return Operand{unsafe.Add(o.Start, bytes), o.Stride, o.Advance, 0}
}

// Moving is the Advance of an ordinary operand.
const Moving = -1

// Func computes a tile, a line at a time and in order. dst may be the same memory as an
// operand of its element size. In a map, operands that the op lacks must still be valid: repeat a.
type Func func(dst, a, b, c *Operand, width, height int)

// Line returns count elements of o, from column x of line y.
func Line[T any](o *Operand, y, x, count int) []T {
	return unsafe.Slice((*T)(unsafe.Add(o.Start, y*o.Stride+(x*sizeOf[T]())&o.Advance)), count)
}

func sizeOf[T any]() int {
	var element T
	return int(unsafe.Sizeof(element))
}

// Over returns the operand whose lines start at data and are stride bytes apart.
func Over(data []byte, stride int) Operand {
	return Operand{unsafe.Pointer(&data[0]), stride, Moving, 0}
}

// As returns data as elements.
func As[T any](data []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/sizeOf[T]())
}

// Bytes is the inverse of As.
func Bytes[T any](elements []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), len(elements)*sizeOf[T]())
}

// Padded rounds a width up to whole Lanes.
func Padded(width int) int { return (width + Lanes - 1) &^ (Lanes - 1) }

// Grown returns scratch if it has that many bytes, and otherwise new memory that starts on a cache line.
func Grown(scratch []byte, bytes int) []byte {
	if len(scratch) < bytes {
		const line = 64
		scratch = make([]byte, bytes+line)
		return scratch[-uintptr(unsafe.Pointer(&scratch[0]))%line:]
	}
	return scratch
}
