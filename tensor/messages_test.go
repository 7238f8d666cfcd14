package tensor_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

func TestOpErrorsNameTheOpAndTheCause(t *testing.T) {
	x, v, bytes := tensor.Ones(2, 3), tensor.Ones(4), tensor.Arange(3).Cast(tensor.Uint8)
	ids, mask := tensor.Arange(2), x.Cast(tensor.Bool)
	for want, got := range map[string]*tensor.Tensor{
		"Add(float32 [2 3], float32 [4]): shapes [2 3] and [4] do not broadcast": x.Add(v),

		"no type holds both int64 and uint64":       ids.Add(ids.Cast(tensor.Uint64)),
		"uint8 cannot hold 256":                     bytes.AddScalar(256),
		"uint8 cannot hold -1":                      bytes.Mul(tensor.Scalar(-1)),
		"uint8 cannot hold 0.5":                     bytes.Pad(0, 1, 1, 0.5),
		"int8 cannot hold 190":                      tensor.ArangeStep(tensor.Int8, 0, 200, 10),
		"it needs numbers, not bool":                mask.Sub(mask),
		"it needs integers, not float32":            x.BitwiseAnd(x),
		"integers have no negative powers":          ids.PowScalar(-1),
		"the condition must be bool":                tensor.Where(x, x, x),
		"DType(99) is not an element type":          x.Cast(99),
		"cannot reinterpret float32 as int8":        x.Bitcast(tensor.Int8),
		"Zeros: shape [2 -1] has a negative length": tensor.Zeros(2, -1),
		"has more than the limit":                   tensor.Ones(math.MaxInt/2+1, 4),
		"cannot count from 0 to 1 in steps of 0":    tensor.ArangeStep(tensor.Float32, 0, 1, 0),
		"6 elements do not fit shape [4 -1]":        x.Reshape(4, -1),
		"axis 2 is out of range for rank 2":         x.Softmax(2),
		"axis 1 is given twice":                     x.Sum(1, -1),
		"axis 1 is empty":                           tensor.Zeros(2, 0).ArgMax(1),
		"axis 0 has length 2, not 1":                x.Squeeze(0),
		"it needs all 2 axes, not 1":                x.Permute(0),
		"shape [2 3] does not broadcast to [3]":     x.BroadcastTo(3),
		"the step cannot be 0":                      x.SliceStep(0, 0, 2, 0),
		"index out of range: -3 is not in [-2, 2)":  x.Index(0, -3),
		"into lengths [1 1]":                        x.Split(1, 1, 1)[1],
		"does not divide into 2 equal parts":        x.Chunk(1, 2)[1],
		"Concat: it needs at least one tensor":      tensor.Concat(0),
		"tensor 1 has shape [4]":                    tensor.Stack(0, x, v),
		"indices must be integers, not float32":     x.Take(0, v),
		"cannot write float32 elements among int64": ids.Put(0, ids, tensor.Scalar(0.5)),
		"the offset must have one element":          x.SliceAt(0, ids, 1),
		"3 columns but the right has 4 rows":        x.MatMul(v),
		"cannot take 5 elements from axis 0":        v.SliceAt(0, tensor.Scalar(0), 5),
		"it names 2 operands, but there are 1":      tensor.Einsum("ij,jk", x),
		"it names 3 axes of operand 0, which has 2": tensor.Einsum("ijk", x),
		"a diagonal needs axes of one length":       tensor.Einsum("ii", x),
		"'k' is repeated, or in no operand":         tensor.Einsum("ij->k", x),
		"operand 1: axis 0 has length 4":            tensor.Einsum("ij,j", x, v),
		"a count is negative":                       ids.RepeatEach(0, tensor.From([]int{3, -1})),
		"add up to more than the limit":             tensor.Ones(3).RepeatEach(0, tensor.From([]int64{math.MaxInt64, math.MaxInt64, 4})),
		"the probability 1.5 is not in [0, 1]":      tensor.Bernoulli(1.5),
		"the range [3, 3) is empty":                 tensor.Integers(3, 3),
	} {
		assert.ErrorContains(t, got.Err(), want)
		assert.ErrorContains(t, got.Exp().Err(), "messages_test.go:", want)
	}
}

func TestIndicesOutOfRangeFailTheRun(t *testing.T) {
	x, one := tensor.Ones(3), tensor.Scalar(1.0)
	at := func(i int) *tensor.Tensor { return tensor.From([]int{i}) }
	for want, got := range map[string]*tensor.Tensor{
		"Take: index out of range: 3 is not in [-3, 3)":   x.Take(0, at(3)),
		"TakeAlong: index out of range: -4":               x.TakeAlong(0, at(-4)),
		"Put: index out of range":                         x.Put(0, tensor.From([]uint64{math.MaxUint64}), one),
		"ScatterAdd: index out of range: 5":               x.ScatterAdd(0, at(5), one),
		"OneHot: index out of range: -1 is not in [0, 3)": at(-1).OneHot(3),
		"BinCount: index out of range: -1":                at(-1).BinCount(3),
		"SliceAt: index out of range: 2 is not in [0, 2)": x.SliceAt(0, at(2), 2),
		"UpdateAt: index out of range: -1":                x.UpdateAt(0, at(-1), one),
	} {
		require.NoError(t, got.Err(), want)
		err := tensor.Eval(got)
		assert.ErrorIs(t, err, tensor.ErrIndex, want)
		assert.ErrorContains(t, err, want)
	}
}
