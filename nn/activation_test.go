package nn_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

func TestGELUTanhOfHalvesAndItsGradientAreRightToTheirPrecision(t *testing.T) {
	gelu := func(x float64) float64 { return x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) }
	for d, rounding := range map[tensor.DType]float64{tensor.BF16: 0x1p-8, tensor.F16: 0x1p-11} {
		x := tensor.Arange(24001).SubScalar(12000).Cast(tensor.Float32).MulScalar(1e-3).Cast(d)
		require.NoError(t, tensor.Eval(x))
		y := nn.GELUTanh(x)
		slopes := tensor.Grad(y.Cast(tensor.Float32).Sum(), x)[0]
		require.NoError(t, tensor.Eval(y, slopes))
		values := readAll(t, x, y, slopes)
		for i, at := range values[0] {
			const step, float32Error = 1e-6, 2e-6
			want, slope := gelu(at), (gelu(at+step)-gelu(at-step))/(2*step)
			require.InDelta(t, want, values[1][i], rounding*math.Abs(want)+float32Error, "%v at %v", d, at)
			require.InDelta(t, slope, values[2][i], rounding*math.Abs(slope)+float32Error, "%v at %v", d, at)
		}
	}
}

func readAll(t *testing.T, xs ...*tensor.Tensor) (values [][]float64) {
	for _, x := range xs {
		read, err := tensor.Read[float64](x)
		require.NoError(t, err)
		values = append(values, read)
	}
	return values
}
