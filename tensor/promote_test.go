package tensor_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

func TestPromotedTypes(t *testing.T) {
	of := func(d tensor.DType) *tensor.Tensor { return tensor.Full(d, 1, 2) }
	for i, c := range []struct {
		got  *tensor.Tensor
		want tensor.DType
	}{
		{of(tensor.Uint8).Add(of(tensor.Int8)), tensor.Int16},
		{of(tensor.Uint32).Add(of(tensor.Int16)), tensor.Int64},
		{of(tensor.Uint8).Add(of(tensor.Int32)), tensor.Int32},
		{of(tensor.Bool).Mul(of(tensor.Uint16)), tensor.Uint16},
		{of(tensor.Int64).Add(of(tensor.F16)), tensor.F16},
		{of(tensor.F16).Add(of(tensor.BF16)), tensor.Float32},
		{of(tensor.Int64).Div(of(tensor.Int64)), tensor.Float32},
		{of(tensor.Uint8).DivScalar(256), tensor.Float32},
		{of(tensor.Uint8).MulScalar(2), tensor.Uint8},
		{of(tensor.Uint8).MulScalar(0.5), tensor.Float32},
		{of(tensor.Uint8).ClipScalar(-5, math.Inf(1)), tensor.Uint8},
		{of(tensor.Bool).AddScalar(1), tensor.Int64},
		{of(tensor.BF16).Mul(tensor.Scalar(0.1)), tensor.BF16},
		{of(tensor.BF16).Mul(tensor.Scalar(2).Sqrt().AddScalar(1)), tensor.BF16},
		{of(tensor.Int8).Mul(tensor.Scalar(2)), tensor.Int8},
		{of(tensor.Int8).Mul(tensor.Scalar(2.0)), tensor.Float32},
		{tensor.Where(of(tensor.Bool), tensor.Scalar(0.5), tensor.Scalar(2)), tensor.Float32},
		{tensor.Concat(0, of(tensor.Int8), of(tensor.Float64)), tensor.Float64},
		{of(tensor.Bool).Sum(), tensor.Int64},
		{of(tensor.Uint8).CumSum(0), tensor.Uint64},
		{of(tensor.Int32).Mean(), tensor.Float32},
	} {
		require.NoError(t, c.got.Err(), i)
		assert.Equal(t, c.want, c.got.DType(), i)
	}
}

func TestNumbersAreNotRoundedEarly(t *testing.T) {
	one, top := tensor.Full(tensor.Float64, 1), tensor.From([]uint64{math.MaxUint64})
	x, weight := tensor.From([]float64{3}), tensor.Scalar(0.1)
	for i, c := range []struct {
		got  *tensor.Tensor
		want float64
	}{
		{one.Mul(tensor.Scalar(0.1)), 0.1},
		{one.Mul(tensor.Scalar(1).DivScalar(3)), 1.0 / 3},
		{tensor.Scalar(0.1).Cast(tensor.Float64), 0.1},
		{tensor.Grad(x.Mul(weight), weight)[0], 3},
		// 65536 is infinite as a float16.
		{tensor.Full(tensor.F16, 0.5).MulScalar(65536), 32768},
		{tensor.Full(tensor.F16, 0.5).Mul(tensor.Scalar(65536.0)), 32768},
		{tensor.Full(tensor.F16, 1000, 3000).Mean(), 1000},
		{tensor.Full(tensor.Uint8, 44).EqualScalar(300), 0},
		{tensor.Full(tensor.Uint8, 44).Less(tensor.Scalar(300)), 1},
		{top.Greater(tensor.Scalar(-1)), 1},
		{top.LessScalar(0x1p64), 1},
		{tensor.From([]int32{1<<24 + 1}).GreaterScalar(1<<24 + 0.5), 1},
	} {
		got, err := tensor.Item[float64](c.got)
		require.NoError(t, err, i)
		assert.Equal(t, c.want, got, i)
	}
}

func TestChangingANumberCompilesNothing(t *testing.T) {
	x := tensor.From([]float32{1, 2, 3})
	eval := func(v float64) {
		y := x.MulScalar(v).ClipScalar(-v, v+1).Add(tensor.Full(tensor.Float32, v, 3)).Add(tensor.Linspace(tensor.Float32, v, 4*v, 3))
		require.NoError(t, tensor.Eval(y.Pad(0, 1, 0, v)))
	}
	eval(2.5)
	before := x.Device().Stats().Plans
	eval(7.25)
	assert.Equal(t, before, x.Device().Stats().Plans)
}

func BenchmarkBuildLayer(b *testing.B) {
	x, w, bias := tensor.Ones(64, 32), tensor.Ones(32, 16), tensor.Ones(16)
	b.ReportAllocs()
	for b.Loop() {
		x.MatMul(w).Add(bias).ReLU().MulScalar(0.5).LogSoftmax(-1).Mean()
	}
}
