package randomgraph

import (
	"fmt"
	"math"

	"github.com/weft/weft/graph"
)

// span is the values that one element may have.
type span struct {
	lo, hi  float64    // of a float, with -0 below +0; both are NaN if it must be NaN
	bits    graph.Bits // of an integer or bool
	unknown bool       // it may be anything
	product bool       // a sum may see it before it is rounded
}

var (
	anything = span{unknown: true}
	nan      = between(math.NaN(), math.NaN())
)

func between(a, b float64) span { return span{lo: min(a, b), hi: max(a, b)} }

func exactly(d graph.DType, v graph.Bits) span {
	if d.IsFloat() {
		f := v.Float(d)
		return span{lo: f, hi: f}
	}
	return span{bits: v}
}

func (s span) isNaN() bool { return !s.unknown && math.IsNaN(s.lo) }

// isPoint reports whether s holds one value.
func (s span) isPoint() bool {
	return !s.unknown && (math.Float64bits(s.lo) == math.Float64bits(s.hi) || math.IsNaN(s.lo))
}

func (s span) touchesZero() bool  { return s.lo <= 0 && 0 <= s.hi }
func (s span) magnitude() float64 { return max(-s.lo, s.hi) }
func (s span) unbounded() bool    { return math.IsInf(s.magnitude(), 0) }

// hull returns a span that holds both s and t.
func (s span) hull(t span) span {
	if s.unknown || t.unknown || s.bits != t.bits || s.isNaN() != t.isNaN() {
		return anything
	}
	return span{lo: min(s.lo, t.lo), hi: max(s.hi, t.hi), bits: s.bits, product: s.product || t.product}
}

// rounded returns s as it is when stored as d.
func (s span) rounded(d graph.DType) span {
	switch {
	case d == graph.Float32:
		s.lo, s.hi = float64(float32(s.lo)), float64(float32(s.hi))
	case d.IsHalf():
		s.lo, s.hi = graph.FromFloat(d, s.lo).Float(d), graph.FromFloat(d, s.hi).Float(d)
	}
	return s
}

// held returns s as an intermediate of type d, which a kernel may keep in a wider type.
func (s span) held(d graph.DType) span {
	if s = s.rounded(graph.Widened(d)); d.IsHalf() {
		return s.hull(s.rounded(d))
	}
	return s
}

// loosened moves both ends outwards, but not across zero.
func (s span) loosened(relative, absolute float64) span {
	up := func(x float64) float64 {
		if math.Signbit(x) {
			return -max(min(-x, math.MaxFloat64)*(1-relative)-absolute, 0)
		}
		return x*(1+relative) + absolute
	}
	s.lo, s.hi = -up(-s.lo), up(s.hi)
	return s
}

// holds reports whether a stored element is one of s's values.
func (s span) holds(d graph.DType, v graph.Bits) bool {
	hull := s.hull(exactly(d, v))
	return s.unknown || !hull.unknown && (s.isNaN() ||
		math.Float64bits(hull.lo) == math.Float64bits(s.lo) && math.Float64bits(hull.hi) == math.Float64bits(s.hi))
}

func (s span) describe(d graph.DType) string {
	switch {
	case d.IsSigned():
		return fmt.Sprint(s.bits.Int(d))
	case !d.IsFloat():
		return fmt.Sprint(uint64(s.bits))
	case s.isPoint():
		return fmt.Sprint(s.lo)
	}
	return fmt.Sprintf("in [%v, %v]", s.lo, s.hi)
}

// format describes the type that arithmetic is done in.
type format struct{ epsilon, tiniest, largest float64 }

func formatOf(d graph.DType) format {
	if d == graph.Float64 {
		return format{0x1p-52, math.SmallestNonzeroFloat64, math.MaxFloat64}
	}
	return format{0x1p-23, math.SmallestNonzeroFloat32, math.MaxFloat32}
}
