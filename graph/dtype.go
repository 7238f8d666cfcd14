package graph

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/x448/float16"
)

// DType is the type of an array's elements.
type DType uint8

// The element types.
const (
	Bool DType = iota
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	F16
	BF16
	Float32
	Float64
	numDTypes
)

var dtypes = [numDTypes]struct {
	name string
	size int
}{
	{"bool", 1}, {"int8", 1}, {"int16", 2}, {"int32", 4}, {"int64", 8},
	{"uint8", 1}, {"uint16", 2}, {"uint32", 4}, {"uint64", 8},
	{"float16", 2}, {"bfloat16", 2}, {"float32", 4}, {"float64", 8},
}

func (d DType) String() string {
	if d >= numDTypes {
		return fmt.Sprintf("DType(%d)", uint8(d))
	}
	return dtypes[d].name
}

// Size returns the bytes in one element, or 0 if d is not a valid type.
func (d DType) Size() int {
	if d >= numDTypes {
		return 0
	}
	return dtypes[d].size
}

// IsFloat reports whether d is a floating-point type.
func (d DType) IsFloat() bool { return F16 <= d && d <= Float64 }

// IsHalf reports whether d is one of the 16-bit floating-point types.
func (d DType) IsHalf() bool { return d == F16 || d == BF16 }

// IsInteger reports whether d is a signed or unsigned integer type.
func (d DType) IsInteger() bool { return Int8 <= d && d <= Uint64 }

// IsSigned reports whether d is a signed integer type.
func (d DType) IsSigned() bool { return Int8 <= d && d <= Int64 }

// Widened returns the type that arithmetic on d is done in.
func Widened(d DType) DType {
	if d.IsHalf() {
		return Float32
	}
	return d
}

// Bits is one element as it is stored, zero-extended.
type Bits uint64

// Load returns element i of a little-endian array.
func Load(d DType, data []byte, i int) Bits {
	switch d.Size() {
	case 1:
		return Bits(data[i])
	case 2:
		return Bits(binary.LittleEndian.Uint16(data[2*i:]))
	case 4:
		return Bits(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return Bits(binary.LittleEndian.Uint64(data[8*i:]))
}

// Store sets element i of a little-endian array.
func Store(d DType, data []byte, i int, v Bits) {
	switch d.Size() {
	case 1:
		data[i] = byte(v)
	case 2:
		binary.LittleEndian.PutUint16(data[2*i:], uint16(v))
	case 4:
		binary.LittleEndian.PutUint32(data[4*i:], uint32(v))
	default:
		binary.LittleEndian.PutUint64(data[8*i:], uint64(v))
	}
}

// Int returns the value of an integer or bool element. A uint64 keeps its bits.
func (v Bits) Int(d DType) int64 {
	if !d.IsSigned() {
		return int64(v)
	}
	unused := 64 - 8*d.Size()
	return int64(v) << unused >> unused
}

// Float returns the value of an element of any type.
func (v Bits) Float(d DType) float64 {
	switch d {
	case F16:
		return float64(float16.Frombits(uint16(v)).Float32())
	case BF16:
		return float64(math.Float32frombits(uint32(v) << 16))
	case Float32:
		return float64(math.Float32frombits(uint32(v)))
	case Float64:
		return math.Float64frombits(uint64(v))
	case Uint64:
		return float64(v)
	}
	return float64(v.Int(d))
}

// FromInt converts i to an element. Narrower integers wrap.
func FromInt(d DType, i int64) Bits {
	switch {
	case d == Bool:
		return fromBool(i != 0)
	case d == Float64:
		return FromFloat(d, float64(i))
	case d.IsFloat():
		return FromFloat(d, float64(float32(i)))
	}
	unused := 64 - 8*d.Size()
	return Bits(i) << unused >> unused
}

// FromFloat converts f to an element. The 16-bit floats are reached through
// float32. Integers truncate and saturate, and NaN becomes 0.
func FromFloat(d DType, f float64) Bits {
	switch d {
	case Bool:
		return fromBool(f != 0)
	case F16:
		return Bits(float16.Fromfloat32(float32(f)).Bits())
	case BF16:
		bits := math.Float32bits(float32(f))
		if math.IsNaN(f) {
			return Bits(bits>>16 | 0x40)
		}
		return Bits((bits + 0x7fff + bits>>16&1) >> 16)
	case Float32:
		return Bits(math.Float32bits(float32(f)))
	case Float64:
		return Bits(math.Float64bits(f))
	}
	switch lowest, highest := Lowest(d), Highest(d); {
	case math.IsNaN(f):
		return 0
	case f <= lowest.Float(d):
		return lowest
	case f >= highest.Float(d):
		return highest
	case d == Uint64:
		return Bits(f)
	}
	return FromInt(d, int64(f))
}

// Convert is the scalar meaning of Cast.
func Convert(v Bits, from, to DType) Bits {
	switch {
	case from == to:
		return v
	case from == Uint64 && Widened(to) == Float32:
		return FromFloat(to, float64(float32(v)))
	case from.IsFloat() || from == Uint64 && to == Float64:
		return FromFloat(to, v.Float(from))
	}
	return FromInt(to, v.Int(from))
}

// Lowest returns the least value of d: minus infinity for a float.
func Lowest(d DType) Bits {
	switch {
	case d.IsFloat():
		return FromFloat(d, math.Inf(-1))
	case d.IsSigned():
		return 1 << (8*d.Size() - 1)
	}
	return 0
}

// Highest returns the greatest value of d: infinity for a float.
func Highest(d DType) Bits {
	if d.IsFloat() {
		return FromFloat(d, math.Inf(1))
	}
	return FromInt(d, -1) - Lowest(d)
}

func fromBool(b bool) Bits {
	if b {
		return 1
	}
	return 0
}
