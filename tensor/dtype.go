package tensor

import (
	"reflect"
	"unsafe"

	"github.com/x448/float16"

	"github.com/weft/weft/graph"
)

// DType is the type of a tensor's elements. It has the methods String, Size (in
// bytes), IsFloat, IsHalf, IsInteger and IsSigned.
type DType = graph.DType

// The element types.
const (
	Bool    = graph.Bool
	Int8    = graph.Int8
	Int16   = graph.Int16
	Int32   = graph.Int32
	Int64   = graph.Int64
	Uint8   = graph.Uint8
	Uint16  = graph.Uint16
	Uint32  = graph.Uint32
	Uint64  = graph.Uint64
	F16     = graph.F16
	BF16    = graph.BF16
	Float32 = graph.Float32
	Float64 = graph.Float64
)

// Element is a Go type that tensors are made from and read as. int and uint are
// stored in 64 bits, and float16.Float16 as F16. BF16 is read as float32.
type Element interface {
	~bool | ~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

var dtypeOfKind = [...]DType{
	reflect.Bool: Bool, reflect.Float32: Float32, reflect.Float64: Float64,
	reflect.Int: Int32 + DType(unsafe.Sizeof(0)/8), reflect.Uint: Uint32 + DType(unsafe.Sizeof(0)/8),
	reflect.Int8: Int8, reflect.Int16: Int16, reflect.Int32: Int32, reflect.Int64: Int64,
	reflect.Uint8: Uint8, reflect.Uint16: Uint16, reflect.Uint32: Uint32, reflect.Uint64: Uint64,
}

func dtypeOf[T Element]() DType {
	if _, half := any((*T)(nil)).(*float16.Float16); half {
		return F16
	}
	return dtypeOfKind[reflect.TypeFor[T]().Kind()]
}

func bytesOf[T Element](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(*new(T))))
}
