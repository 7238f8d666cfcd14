package vector

import (
	"math"

	"github.com/weft/weft/graph"
)

//go:generate go run ./generate

// Set is the primitives of one instruction set. What it lacks is done in Go.
type Set struct {
	Name  string
	maps  map[signature]Func
	folds map[signature]Func // a dot product is under MulAdd
	// products and transposers are by element size.
	products    map[int][]MicroKernel
	transposers map[int]transposer
}

// Portable runs everywhere.
var Portable = &Set{Name: "go"}

// Sets returns the sets that this processor can run, fastest first.
func Sets() []*Set { return append(accelerated(), Portable) }

type signature struct {
	op              graph.Op
	operand, result graph.DType
}

// word returns the unsigned type of that size.
func word(size int) graph.DType {
	return map[int]graph.DType{1: graph.Uint8, 2: graph.Uint16, 4: graph.Uint32, 8: graph.Uint64}[size]
}

// assembly looks a map up. One that only moves bits, or ignores signs, is filed under the unsigned type.
func (s *Set) assembly(op graph.Op, operand, result graph.DType) (Func, bool) {
	unsigned := word(operand.Size())
	switch {
	case op == graph.Where, op == graph.Broadcast, op == graph.Cast && operand == result:
		operand, result = unsigned, unsigned
	case operand.IsSigned() && op == graph.Equal:
		operand = unsigned
	case operand.IsSigned() && operand == result: // no op that minds signs has assembly
		operand, result = unsigned, unsigned
	}
	f, ok := s.maps[signature{op, operand, result}]
	return f, ok
}

// Map returns a pointwise op, whose last operand has type operand. 16-bit floats
// meet only Where, and Cast to or from float32.
func (s *Set) Map(op graph.Op, operand, result graph.DType) Func {
	f, ok := s.assembly(op, operand, result)
	switch {
	case !ok:
		return portable[operand].mapping(op, operand, result)
	case op != graph.Sin && op != graph.Cos:
		return f
	case operand == graph.Float32:
		return withLargeAngles[float32](op, f)
	}
	return withLargeAngles[float64](op, f)
}

// withLargeAngles finishes the angles that assembly has passed through unchanged.
func withLargeAngles[T float](op graph.Op, f Func) Func {
	return func(dst, a, b, c *Operand, width, height int) {
		f(dst, a, b, c, width, height)
		for y := range height {
			line := Line[T](dst, y, 0, width)
			for i, x := range line {
				if math.Abs(float64(x)) > 2 {
					line[i] = T(inFloat64(op, float64(x), 0))
				}
			}
		}
	}
}

// Fold returns the Func that combines each line of a, with Add, Mul, Max or Min, into
// an element of dst's first line. It rounds no width up.
func (s *Set) Fold(op graph.Op, d graph.DType) Func {
	if f, ok := s.folds[signature{op, d, d}]; ok {
		return f
	}
	return portable[d].fold(op)
}
