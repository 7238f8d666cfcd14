package vector

import "github.com/weft/weft/graph"

//go:generate go run ./generate

// Set is the primitives of one instruction set. What it lacks is done in Go.
type Set struct {
	Name string
	// Stream, unless it is nil, copies 4-byte elements around the caches. It must write whole cache lines,
	// which other threads see once this one has called Fence, whose arguments are ignored.
	Stream, Fence Func
	// Prefetch, unless it is nil, fetches width bytes from Ahead of each of a's lines. They need not be valid.
	Prefetch Func
	// Pairs is nil unless it is faster than widening.
	Pairs *Pairs

	maps      map[signature]Func
	compounds map[compound]Func
	folds     map[signature]Func // a dot product is under MulAdd
	// products, indirect and transposers are by element size.
	products, indirect map[int][]MicroKernel
	transposers        map[int]transposer
	shuffler           shuffler
}

// Portable runs everywhere.
var Portable = &Set{Name: "go"}

// Sets returns the sets that this processor can run, fastest first.
func Sets() []*Set { return append(accelerated(), Portable) }

type signature struct {
	op              graph.Op
	operand, result graph.DType
}

type compound struct {
	outer, inner graph.Op
	between      graph.DType
}

// Compound returns a map that gives the same as the inner op, whose result has that type, and then the
// outer one, or else nil. Its operands are the inner's, and then the outer's other ones. Two Casts end where they began.
func (s *Set) Compound(outer, inner graph.Op, between graph.DType) Func {
	return s.compounds[compound{outer, inner, between}]
}

// word returns the unsigned type of that size.
func word(size int) graph.DType {
	return [...]graph.DType{1: graph.Uint8, 2: graph.Uint16, 4: graph.Uint32, 8: graph.Uint64}[size]
}

// assembly looks a map up. Where only a type's size matters, it is filed under the unsigned type.
func (s *Set) assembly(op graph.Op, operand, result graph.DType) (Func, bool) {
	unsigned := func(d graph.DType) graph.DType {
		if d.IsSigned() {
			return word(d.Size())
		}
		return d
	}
	switch op {
	case graph.Where, graph.Broadcast:
		operand, result = word(operand.Size()), word(operand.Size())
	case graph.Add, graph.Sub, graph.Mul, graph.Shl:
		operand, result = unsigned(operand), unsigned(result)
	case graph.And, graph.Or, graph.Xor:
		operand, result = word(operand.Size()), word(operand.Size())
	case graph.Equal:
		operand = unsigned(operand)
	case graph.Cast:
		if result = unsigned(result); operand == graph.Bool && result.IsInteger() {
			operand = graph.Uint8
		} else if result == graph.Bool || operand.Size() >= result.Size() && result.IsInteger() {
			operand = unsigned(operand)
		} else if operand == result {
			operand, result = word(operand.Size()), word(operand.Size())
		}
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
				if x*x > 4 {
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
