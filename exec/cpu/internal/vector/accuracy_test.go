package vector

import (
	"flag"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/graph"
)

var stride = flag.Uint64("stride", 20011, "measure errors on every so many float32 values; 1 tries them all")

// functions has the errors that docs/cpu.md states, and where each function changes most.
var functions = map[graph.Op]struct{ ulps, reach float64 }{
	graph.Rsqrt: {1.5, 4}, graph.Exp: {1.5, 750}, graph.Expm1: {2.5, 750}, graph.Log: {1.5, 4}, graph.Log1p: {2, 4},
	graph.Tanh: {3, 20}, graph.Erf: {2, 4}, graph.Sin: {2, 100}, graph.Cos: {2, 100},
}

// referenceUlps allows for the reference's own error, when it has the precision of the result.
const referenceUlps = 1.5

// nearZeroOfWave reports where package math's float64 sine and cosine are too coarse to judge by.
func nearZeroOfWave(op graph.Op, d graph.DType, x float64) bool {
	return d == graph.Float64 && math.Abs(x) > 1 && math.Abs(inFloat64(op, x, 0)) < 1e-6*math.Abs(x)
}

func TestFloat32FunctionsKeepTheirStatedErrors(t *testing.T) {
	eachSet(t, func(b *bench) {
		for op, f := range functions {
			next := uint64(0)
			worst, at := worstError(b.set, op, graph.Float32, 1<<32 / *stride, func() float32 {
				next += *stride
				return math.Float32frombits(uint32(next))
			})
			b.Logf("%v: %.2f ulps, at %v", op, worst, at)
			assert.LessOrEqual(b, worst, f.ulps, "%v(%v)", op, at)
		}
	})
}

func TestFloat64FunctionsAgreeWithPackageMath(t *testing.T) {
	eachSet(t, func(b *bench) {
		for op, f := range functions {
			worst, at := worstError(b.set, op, graph.Float64, 1<<30 / *stride, func() float64 {
				if b.IntN(4) == 0 {
					return math.Float64frombits(b.Uint64())
				}
				return math.Ldexp(f.reach*(2*b.Float64()-1), -b.IntN(2)*b.IntN(12))
			})
			b.Logf("%v: %.2f ulps, at %v", op, worst, at)
			assert.LessOrEqual(b, worst, f.ulps+referenceUlps, "%v(%v)", op, at)
		}
	})
}

func worstError[T float](set *Set, op graph.Op, d graph.DType, count uint64, next func() T) (worst float64, at T) {
	const width = 1024
	f, from, to := set.Map(op, d, d), make([]byte, width*d.Size()), make([]byte, width*d.Size())
	a, dst, in := Over(from, 0), Over(to, 0), As[T](from)
	for range count/width + 1 {
		for i := range in {
			in[i] = next()
		}
		f(&dst, &a, &a, &a, width, 1)
		for i, got := range As[T](to) {
			x := float64(in[i])
			want := inFloat64(op, x, 0)
			if math.IsInf(float64(T(want)), 0) {
				want = float64(T(want))
			}
			if (op == graph.Sin || op == graph.Cos) && nearZeroOfWave(op, d, x) {
				continue
			}
			if e := distance(d, float64(got), want); e > worst {
				worst, at = e, in[i]
			}
		}
	}
	return worst, at
}
