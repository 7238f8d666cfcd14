package randomgraph

import (
	"math"
	"math/bits"

	"github.com/weft/weft/graph"
)

// fold combines elements whose order is the device's choice.
type fold struct {
	running span
	// mass is the sum of the terms' magnitudes, or the product of those above 1.
	mass float64
	// grain is a power of two that divides every term, or 0 if a term is inexact.
	grain float64
	count int
}

func newFold(op graph.Op, d graph.DType) fold {
	return fold{running: exactly(d, op.Identity(d)), mass: op.Identity(d).Float(d), grain: math.Inf(1)}
}

// grain returns the largest power of two that divides s, or 0 if s is inexact.
func (s span) grain() float64 {
	if s.lo != s.hi || s.product || s.unknown {
		return 0
	}
	if s.lo == 0 || s.unbounded() {
		return math.Inf(1)
	}
	size := math.Abs(s.lo)
	if raw := math.Float64bits(size); bits.TrailingZeros64(raw) < 52 {
		return size - math.Float64frombits(raw&(raw-1))
	}
	return size
}

func (f *fold) include(op graph.Op, d graph.DType, s span) {
	f.count++
	switch {
	case !d.IsFloat() || op == graph.Max || op == graph.Min:
		f.running = pointwise(op, d, d, f.running, s, s)
	case f.running.isNaN() || s.isNaN():
		f.running = nan
	case f.running.unknown || s.unknown || s.unbounded() && (op == graph.Mul || s.grain() == 0):
		f.running = anything
	case op == graph.Mul:
		f.running, f.mass = multiply(f.running, s, graph.Float64), f.mass*max(s.magnitude(), 1)
		if f.mass > formatOf(d).largest/4 {
			f.running = anything
		}
	default:
		f.running.lo, f.running.hi, f.grain = f.running.lo+s.lo, f.running.hi+s.hi, min(f.grain, s.grain())
		if !s.unbounded() {
			f.mass += s.magnitude()
		}
		if f.mass > formatOf(d).largest/4 {
			f.running = anything
		}
	}
}

func (f *fold) result(op graph.Op, d graph.DType) span {
	s, limits := f.running, formatOf(d)
	if !d.IsFloat() || op == graph.Max || op == graph.Min || s.unknown || s.isNaN() || s.unbounded() {
		return s
	}
	// Whole ulps, since tensor cores truncate, and the float64 fold here rounds too.
	steps := float64(f.count + 2)
	relative := steps * limits.epsilon * (1 + steps*limits.epsilon)
	switch {
	case op == graph.Mul:
		s = s.loosened(relative, steps*limits.tiniest*f.mass)
	case f.grain < limits.tiniest || f.mass*limits.epsilon > f.grain:
		reach := relative*f.mass + steps*limits.tiniest
		s = between(s.lo-reach, s.hi+reach)
	case s.lo == 0:
		s = between(math.Copysign(0, -1), 0)
	}
	return s.held(d)
}

func scan(n *graph.Node, out, x []span) {
	op, shape := n.Combiner(), n.Shape.Around(n.Attr[0])
	for line := range shape[0] * shape[2] {
		f := newFold(op, n.DType)
		for j := range shape[1] {
			i := (line/shape[2]*shape[1]+j)*shape[2] + line%shape[2]
			f.include(op, n.DType, x[i])
			out[i] = f.result(op, n.DType)
		}
	}
}

// line is a row or column of a matmul's operand.
type line struct {
	spans          []span
	middle, radius []float64
	grain          float64
}

func newLine(x []span, length, stride int, tf32 bool) line {
	l := line{make([]span, length), make([]float64, length), make([]float64, length), math.Inf(1)}
	for k := range length {
		s := x[k*stride]
		s.product = false
		if tf32 && (s.magnitude() >= 0x1p11*s.grain() && !s.unbounded() || 0 < s.magnitude() && s.magnitude() < 0x1p-126) {
			s = s.loosened(0x1p-10, 0x1p-126).rounded(graph.Float32)
		}
		// Halving rounds, so the radius is measured from the middle that results.
		middle := s.lo + (s.hi-s.lo)/2
		if s.unknown {
			middle = math.NaN()
		}
		l.spans[k], l.middle[k], l.radius[k], l.grain = s, middle, max(s.hi-middle, middle-s.lo), min(l.grain, s.grain())
	}
	return l
}

func dot(a, b line, d graph.DType) span {
	var sum, mass, reach float64
	for k, x := range a.middle {
		y := b.middle[k]
		sum, mass = sum+x*y, mass+math.Abs(x*y)
		reach += math.Abs(x)*b.radius[k] + a.radius[k]*(math.Abs(y)+b.radius[k])
	}
	if mass+reach < formatOf(d).largest/4 {
		f := fold{between(sum-reach, sum+reach), mass + reach, a.grain * b.grain, len(a.middle) + 2}
		if math.IsNaN(f.grain) {
			f.grain = 0
		}
		return f.result(graph.Add, d)
	}
	f := newFold(graph.Add, d)
	for k := 0; k < len(a.spans) && !f.running.unknown && !f.running.isNaN(); k++ {
		f.include(graph.Add, d, multiply(a.spans[k], b.spans[k], d).rounded(graph.Widened(d)))
	}
	return f.result(graph.Add, d)
}

func floatMatMul(n *graph.Node, out, a, b []span) {
	rank, tf32 := len(n.Shape), n.DType == graph.Float32 && len(n.Attr) > 0 && n.Attr[0] == 1
	rows, depth, cols := n.Shape[rank-2], n.In[0].Shape[rank-1], n.Shape[rank-1]
	columns := make([]line, cols)
	for row := range len(out) / cols {
		if row%rows == 0 {
			for col := range columns {
				columns[col] = newLine(b[min(row/rows*depth*cols+col, len(b)):], depth, cols, tf32)
			}
		}
		left := newLine(a[row*depth:], depth, 1, tf32)
		for col, right := range columns {
			out[row*cols+col] = dot(left, right, n.DType)
		}
	}
}
