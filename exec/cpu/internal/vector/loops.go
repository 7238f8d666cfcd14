package vector

import (
	"math"

	"github.com/weft/weft/graph"
)

// The ops that are too cheap to call for each element.

func negate[T number](dst, a []T) {
	for i, x := range a {
		dst[i] = -x
	}
}

func absolute[T float](dst, a []T) {
	for i, x := range a {
		dst[i] = T(math.Abs(float64(x)))
	}
}

func relu[T float](dst, a []T) {
	for i, x := range a {
		dst[i] = max(x, 0)
	}
}

func squareRoot[T float](dst, a []T) {
	for i, x := range a {
		dst[i] = T(math.Sqrt(float64(x)))
	}
}

func add[T number](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x + b[i]
	}
}

func subtract[T number](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x - b[i]
	}
}

func multiply[T number](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x * b[i]
	}
}

func divide[T float](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x / b[i]
	}
}

func larger[T number](dst, a, b []T) {
	for i, x := range a {
		dst[i] = max(x, b[i])
	}
}

func smaller[T number](dst, a, b []T) {
	for i, x := range a {
		dst[i] = min(x, b[i])
	}
}

func and[T graph.Integer](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x & b[i]
	}
}

func or[T graph.Integer](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x | b[i]
	}
}

func xor[T graph.Integer](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x ^ b[i]
	}
}

func shiftLeft[T graph.Integer](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x << uint64(b[i])
	}
}

func shiftRight[T graph.Integer](dst, a, b []T) {
	for i, x := range a {
		dst[i] = x >> uint64(b[i])
	}
}

func multiplyAdd[T float](dst, a, b, c []T) {
	for i, x := range a {
		dst[i] = x*b[i] + c[i]
	}
}

func less[T number](dst []bool, a, b []T) {
	for i, x := range a {
		dst[i] = x < b[i]
	}
}

func lessEqual[T number](dst []bool, a, b []T) {
	for i, x := range a {
		dst[i] = x <= b[i]
	}
}

func equal[T number](dst []bool, a, b []T) {
	for i, x := range a {
		dst[i] = x == b[i]
	}
}

func nonzero[T number](dst []bool, a []T) {
	for i, x := range a {
		dst[i] = x != 0
	}
}

func convert[R, T number](dst []R, a []T) {
	for i, x := range a {
		dst[i] = R(x)
	}
}

func random(dst, a, b, c []uint64) {
	for i, x := range a {
		dst[i] = graph.Philox(x, b[i], c[i])
	}
}

func choose[T any](dst []T, a []uint8, b, c []T) {
	for i, x := range a {
		dst[i] = [2]T{c[i], b[i]}[min(x, 1)] // no branch to mispredict
	}
}
