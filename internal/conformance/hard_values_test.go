package conformance

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

// The hard cases are faults of kinds that have been reported against lazy,
// fusing or replaying libraries. Those in this file are wrong values.

type tensors = []*tensor.Tensor

// stepFunc is a step's Go function.
type stepFunc = func(tx *tensor.Tx, in tensors) tensors

// step makes f callable in a mode.
func (m Mode) step(f stepFunc) func(in ...*tensor.Tensor) (tensors, error) {
	if m == Plain {
		return func(in ...*tensor.Tensor) (tensors, error) { return tensor.Run(f, in) }
	}
	compiled := tensor.Compile(f)
	return func(in ...*tensor.Tensor) (tensors, error) { return compiled.Run(in) }
}

// mustStep is step for one that should not fail.
func (m Mode) mustStep(t *testing.T, f stepFunc) func(in ...*tensor.Tensor) tensors {
	run := m.step(f)
	return func(in ...*tensor.Tensor) tensors {
		t.Helper()
		out, err := run(in...)
		require.NoError(t, err)
		return out
	}
}

// apply runs a function with no state once: as plain lazy code, or compiled.
func (m Mode) apply(t *testing.T, f func(in tensors) tensors, in ...*tensor.Tensor) tensors {
	t.Helper()
	if m == Compiled {
		return m.mustStep(t, func(_ *tensor.Tx, in tensors) tensors { return f(in) })(in...)
	}
	out := f(in)
	require.NoError(t, tensor.Eval(out...))
	return out
}

// inTurn runs a test in each mode, while no other test runs.
func inTurn(t *testing.T, test func(t *testing.T, mode Mode)) {
	for _, mode := range []Mode{Plain, Compiled} {
		t.Run(string(mode), func(t *testing.T) { test(t, mode) })
	}
}

// inBothModes runs a test in each mode, beside other tests.
func inBothModes(t *testing.T, test func(t *testing.T, mode Mode)) {
	t.Parallel()
	inTurn(t, test)
}

func skipIfTooHeavy(t *testing.T) {
	if testing.Short() {
		t.Skip("too heavy for -short")
	}
	if defaultDevice(t).Describe() == oracle(t).Describe() {
		t.Skip("too heavy for the oracle")
	}
}

func vector(values ...float32) *tensor.Tensor { return tensor.From(values) }

func read[T tensor.Element](t *testing.T, x *tensor.Tensor) []T {
	t.Helper()
	values, err := tensor.Read[T](x)
	require.NoError(t, err)
	return values
}

func assertHolds(t *testing.T, x *tensor.Tensor, want ...float64) {
	t.Helper()
	got := read[float64](t, x)
	assert.True(t, slices.EqualFunc(want, got, func(a, b float64) bool { return cmp.Compare(a, b) == 0 }), "want %v, got %v", want, got)
}

func TestPaddingIsNotComputedOn(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		out := mode.apply(t, func(in tensors) tensors {
			return tensors{in[0].Reciprocal().Pad(0, 0, 1, 0), in[1].Exp().Pad(0, 0, 1, 0)}
		}, vector(2, 4), vector(0))
		assertHolds(t, out[0], 0.5, 0.25, 0)
		assertHolds(t, out[1], 1, 0)
	})
}

func TestArgMaxOfAFlattenedTranspose(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		x := vector(0, 8, 1, 2, 3, 4).Reshape(2, 3)
		out := mode.apply(t, func(in tensors) tensors {
			return tensors{in[0].AddScalar(1).T().Flatten().ArgMax(0), in[1].T().Flatten().ArgMax(0)}
		}, x, mode.apply(t, func(in tensors) tensors { return tensors{in[0].AddScalar(1)} }, x)[0])
		assertHolds(t, out[0], 2)
		assertHolds(t, out[1], 2)
	})
}

func TestRewritesKeepSpecialValuesAndCasts(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		out := mode.apply(t, func(in tensors) tensors {
			return tensors{in[0].MulScalar(0), in[0].Mul(tensor.Zeros(3)), in[1].Cast(tensor.F16).Cast(tensor.Float32)}
		}, vector(float32(math.Inf(1)), float32(math.NaN()), 3), vector(0.1))
		assertHolds(t, out[0], math.NaN(), math.NaN(), 0)
		assertHolds(t, out[1], math.NaN(), math.NaN(), 0)
		assertHolds(t, out[2], 0.0999755859375)
	})
}

func TestAConstantHasTheSameBitsFusedAndUnfused(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		const third = float32(1.0 / 3)
		x, want := make([]float32, 999), make([]float32, 999)
		for i := range x {
			x[i] = float32(i + 1)
			want[i] = -x[i] * third
		}
		scale := func(in tensors) tensors { return tensors{in[0].Mul(tensor.Scalar(third))} }
		negate := func(in tensors) tensors { return tensors{in[0].Neg()} }
		fused := mode.apply(t, func(in tensors) tensors { return negate(scale(in)) }, tensor.From(x))
		unfused := mode.apply(t, negate, mode.apply(t, scale, tensor.From(x))...)
		assert.Equal(t, want, read[float32](t, fused[0]))
		assert.Equal(t, want, read[float32](t, unfused[0]))
	})
}

func TestOneExpressionOnTwoTypes(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		f := mode.mustStep(t, func(_ *tensor.Tx, in tensors) tensors { return tensors{in[0].Mul(in[0]).AddScalar(3)} })
		assertHolds(t, f(tensor.From([]int32{2, 20, 200}))[0], 7, 403, 40003)
		assertHolds(t, f(tensor.From([]uint8{2, 20, 200}))[0], 7, 403%256, 40003%256)
	})
}

func TestARecomputedValueRoundsAsTheFirstDid(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		const long = 40000 // a row that does not stay on chip
		out := mode.apply(t, func(in tensors) tensors {
			return tensors{in[0].MulScalar(0.3).Softmax(0), in[1].MulScalar(0.3).Softmax(0).Slice(0, 0, 2)}
		}, vector(3e10, 0), tensor.From(append([]float32{3e10}, make([]float32, long)...)))
		assertHolds(t, out[0], 1, 0)
		assertHolds(t, out[1], 1, 0)
	})
}

func TestAccumulationIsWide(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		orders := vector(256, 1, -256, 256, -256, 1, 1, 256, -256, 1, -256, 256, -256, 1, 256, -256, 256, 1).Reshape(6, 3)
		random, noisy := rand.New(rand.NewPCG(1, 2)), make([]float32, 10000)
		for i := range noisy {
			noisy[i] = float32(1e4 + random.NormFloat64())
		}
		halves := mode.apply(t, func(in tensors) tensors {
			return tensors{tensor.Full(tensor.F16, 1, 3000), in[0].Cast(tensor.BF16)}
		}, orders)
		out := mode.apply(t, func(in tensors) tensors {
			return tensors{in[0].Sum(), in[0].MatMul(in[0]), in[0].CumSum(0).Index(0, -1), in[1].Sum(1), in[2].Variance(0)}
		}, halves[0], halves[1], tensor.From(noisy))
		assertHolds(t, tensor.Stack(0, out[:3]...), 3000, 3000, 3000)
		assertHolds(t, out[3], 1, 1, 1, 1, 1, 1)
		assert.InDelta(t, 1, read[float32](t, out[4])[0], 0.05)
	})
}

func TestNaNIsTheMaximum(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		out := mode.apply(t, func(in tensors) tensors { return tensors{in[0].Max(), in[0].ArgMax(0)} }, vector(float32(math.NaN()), 7))
		assertHolds(t, out[0], math.NaN())
		assertHolds(t, out[1], 0)
	})
}

func TestIntegerDivisionRoundsDownAndSurvivesZero(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		out := mode.apply(t, func(in tensors) tensors {
			return tensors{in[0].FloorDiv(in[1]), in[0].Remainder(in[1]), in[0].FloorDivScalar(0), in[0].RemainderScalar(0)}
		}, tensor.From([]int32{-9}), tensor.From([]int32{4, 0}))
		assertHolds(t, out[0], -3, 0)
		assertHolds(t, out[1], 3, 0)
		assertHolds(t, out[2], 0)
		assertHolds(t, out[3], 0)
	})
}

func TestAttentionWithARowFullyMasked(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		out := mode.apply(t, func(in tensors) tensors {
			q, k, v, mask := in[0], in[1], in[2], in[3]
			y := nn.Attention(nil, q, k, v, nn.AttentionConfig{Mask: mask, Scale: 1})
			return append(tensors{y}, tensor.Grad(y.Sum(), q, k, v)...)
		}, vector(1, 0, 5, 6).Reshape(2, 2), vector(1, 2, 1, 4).Reshape(2, 2), vector(2, 4, 6, 8).Reshape(2, 2),
			tensor.From([]bool{true, true, false, false}, 2, 2))
		assertHolds(t, out[0], 4, 6, 0, 0)
		assertHolds(t, out[1], 0, 4, 0, 0)
		assertHolds(t, out[2], -2, 0, 2, 0)
		assertHolds(t, out[3], 0.5, 0.5, 0.5, 0.5)
	})
}

func TestEmptyOperands(t *testing.T) {
	inTurn(t, func(t *testing.T, mode Mode) {
		// The second size is past what a GPU returns through mapped memory.
		for _, rows := range []int{2, 2048} {
			mode.apply(t, func(tensors) tensors { return tensors{tensor.Full(tensor.Float32, 7, rows, 3)} })[0].Free()
			out := mode.apply(t, func(in tensors) tensors { return tensors{in[0].MatMul(in[1]), in[2].Equal(in[2].Neg())} },
				tensor.From([]float32{}, rows, 0), tensor.From([]float32{}, 0, 3), tensor.From([]float32{}, 3, 0))
			assert.Equal(t, []int{rows, 3}, out[0].Shape())
			assertHolds(t, out[0], make([]float64, 3*rows)...)
			assert.Equal(t, []int{3, 0}, out[1].Shape())
			assert.Empty(t, read[bool](t, out[1]))
		}
	})
}

func TestMatMulAndBiasOnOperandsSlicedFromElementOne(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		const m, k, n = 128, 64, 96
		random, data := rand.New(rand.NewPCG(3, 4)), make([]float32, 1+m*k)
		for i := range data {
			data[i] = float32(random.IntN(3) - 1)
		}
		want := make([]float64, m*n)
		for i := range want {
			want[i] = float64(data[1+i%n])
			for j := range k {
				want[i] += float64(data[1+i/n*k+j] * data[1+j*n+i%n])
			}
		}
		x := tensor.From(data)
		stored := mode.apply(t, func(in tensors) tensors { return tensors{in[0].Cast(tensor.F16), in[0].Cast(tensor.BF16)} }, x)
		for _, y := range mode.apply(t, func(in tensors) (out tensors) {
			for _, x := range in {
				part := func(rows, cols int) *tensor.Tensor { return x.Slice(0, 1, 1+rows*cols).Reshape(rows, cols) }
				out = append(out, part(m, k).MatMul(part(k, n)).Add(part(1, n)))
			}
			return out
		}, append(stored, x)...) {
			assertHolds(t, y, want...)
		}
	})
}

// NVIDIA's compiler has dropped one of these negations.
func TestExtremesOfNegatedIntegers(t *testing.T) {
	t.Parallel()
	var results tensors
	for _, d := range []tensor.DType{tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64} {
		rows := []int8{9, 1, 2, -3, 1, 9, -3, 2, 2, -3, 9, 1, -3, 2, 1, 9}
		x := tensor.From(rows, 4, 4).Cast(d).MulScalar(3).AddScalar(2).Neg()
		results = append(results, x.Min(1), x.Max(1))
	}
	require.NoError(t, tensor.Eval(results...))
	for i := 0; i < len(results); i += 2 {
		assertHolds(t, results[i], -29, -29, -29, -29)
		assertHolds(t, results[i+1], 7, 7, 7, 7)
	}
}

func TestNegatingTheLowestIntegerWraps(t *testing.T) {
	t.Parallel()
	var results tensors
	for _, d := range []tensor.DType{tensor.Int8, tensor.Int16, tensor.Int32, tensor.Int64} {
		x := tensor.From([]int64{-1 << (8*d.Size() - 1), -3}).Cast(d)
		require.NoError(t, tensor.Eval(x))
		zero, minusOne := tensor.ZerosLike(x), tensor.OnesLike(x).Neg()
		for _, y := range (tensors{x.Neg(), x.Abs(), zero.Sub(x), x.Mul(minusOne), x.FloorDiv(minusOne), x.Cast(tensor.Int64).Neg().Cast(d)}) {
			results = append(results, y.Less(zero), y.Cast(tensor.Int64).LessScalar(0))
		}
	}
	require.NoError(t, tensor.Eval(results...))
	for _, negative := range results {
		assertHolds(t, negative, 1, 0)
	}
}
