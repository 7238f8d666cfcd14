package tensor_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

// The expected texts are what NumPy 2.5's str gives.
func TestPrintsAsNumPy(t *testing.T) {
	for _, c := range []struct {
		x    *tensor.Tensor
		want string
	}{
		{tensor.From([]float32{1.5, -20, 0.125}), "[  1.5   -20.      0.125]"},
		{tensor.From([]float64{1.0 / 3, 2}), "[0.33333333 2.        ]"},
		{tensor.From([]float32{1e-5, 1.25}), "[1.00e-05 1.25e+00]"},
		{tensor.From([]float64{1e100, 1}), "[1.e+100 1.e+000]"},
		{tensor.From([]float64{math.NaN(), math.Inf(-1), 1}), "[ nan -inf   1.]"},
		{tensor.Full(tensor.F16, 0.1, 2), "[0.1 0.1]"},
		{tensor.From([]bool{true, false}), "[ True False]"},
		{tensor.From([]uint64{math.MaxUint64}), "[18446744073709551615]"},
		{tensor.Scalar(2.0), "2.0"},
		{tensor.Scalar(1e-7), "1e-07"},
		{tensor.Scalar(true), "True"},
		{tensor.Zeros(0, 3), "[]"},
		{tensor.Arange(8).Reshape(2, 2, 2), "[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]"},
		{tensor.Arange(26), "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n 24 25]"},
		{tensor.Arange(1001), "[   0    1    2 ...  998  999 1000]"},
		{tensor.Arange(1001).Reshape(-1, 1), "[[   0]\n [   1]\n [   2]\n ...\n [ 998]\n [ 999]\n [1000]]"},
	} {
		assert.Equal(t, c.want, c.x.String())
	}
}

func TestPrintVerbs(t *testing.T) {
	x := tensor.From([]float64{1.0 / 3, -10})
	assert.Equal(t, "[  0.33 -10.00]", fmt.Sprintf("%.2f", x))
	assert.Equal(t, "[  0.33 -10.  ]", fmt.Sprintf("%.2v", x))
	assert.Equal(t, "[0f ff]", fmt.Sprintf("%02x", tensor.From([]uint8{15, 255})))
	assert.Equal(t, "3.0", fmt.Sprintf("%.1f", tensor.Scalar(3)))
}

func TestPrintsErrors(t *testing.T) {
	assert.Contains(t, (*tensor.Tensor)(nil).String(), "the tensor is nil")
	assert.Contains(t, fmt.Sprint(tensor.Zeros(-1)), "negative length")
	assert.Contains(t, fmt.Sprint(tensor.Zeros(2).Index(0, 0).Cast(tensor.Int8).OneHot(0)), "index out of range")
}

func TestPrintingDoesNotFailATrace(t *testing.T) {
	var printed string
	y, err := tensor.Compile(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		printed = fmt.Sprint(x.Exp())
		return x.Neg()
	}).Run(tensor.Ones(2))
	require.NoError(t, err)
	assert.Equal(t, "<traced float32[2]>", printed)
	assert.Equal(t, "[-1. -1.]", y.String())
}
