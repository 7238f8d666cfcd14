package tensor_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
)

// The lengths that a function derives from these may be 1 where those of its shared plan are not.
var edgeSizes = []int{9, 7, 2, 3, 5, 1, 6}

func TestOpsAgreeAtTheSmallestSizes(t *testing.T) {
	type T = *tensor.Tensor
	cpu, err := tensor.OpenDevice("cpu") // widening is alike on every device, and these are hundreds of plans
	require.NoError(t, err)
	causal := tensor.AttentionConfig{Causal: true}
	// x is [2, length, 3].
	for name, f := range map[string]func(r *tensor.Rand, x T) T{
		"causal attention": func(_ *tensor.Rand, x T) T { return tensor.Attention(x, x.Sin(), x.Cos(), causal) },
		"attention with an offset": func(_ *tensor.Rand, x T) T {
			return tensor.Attention(x, x.Pad(1, 1, 0, 1), x.Pad(1, 0, 1, 2), tensor.AttentionConfig{Causal: true, Offset: tensor.Scalar(1)})
		},
		"attention to a cache with NaN past the queries": func(_ *tensor.Rand, x T) T {
			cache := tensor.Full(x.DType(), math.NaN(), 2, 24, 3).To(cpu).UpdateAt(1, tensor.Scalar(0), x)
			return tensor.Attention(x, cache, cache, tensor.AttentionConfig{Causal: true, Offset: tensor.Scalar(0)}).IsNaN().Cast(x.DType()).Add(x)
		},
		"attention with a bias": func(_ *tensor.Rand, x T) T {
			return tensor.Attention(x, x, x, tensor.AttentionConfig{Bias: x.MatMul(x.T()).Abs().Log()})
		},
		"convolution": func(_ *tensor.Rand, x T) T {
			return x.T().Conv1d(wave(2, 3, 3).Cast(x.DType()), tensor.ConvConfig{Padding: []int{1}, Stride: []int{2}})
		},
		"transposed convolution": func(_ *tensor.Rand, x T) T {
			return x.T().ConvTranspose1d(wave(3, 2, 3).Cast(x.DType()), tensor.ConvConfig{Stride: []int{2}})
		},
		"max pooling": func(_ *tensor.Rand, x T) T {
			return x.T().MaxPool1d(tensor.PoolConfig{Size: []int{3}, Stride: []int{2}, Padding: []int{1}, Ceil: true})
		},
		"average pooling": func(_ *tensor.Rand, x T) T {
			return x.T().AvgPool1d(tensor.PoolConfig{Size: []int{3}, Stride: []int{1}, Padding: []int{1}, ExcludePadding: true})
		},
		"adaptive pooling": func(_ *tensor.Rand, x T) T { return x.T().AdaptiveAvgPool1d(2).Add(x.T().AdaptiveMaxPool1d(2)) },
		"upsampling":       func(_ *tensor.Rand, x T) T { return x.T().UpsampleLinear(5).Add(x.T().UpsampleNearest(5)) },
		"extremes":         func(_ *tensor.Rand, x T) T { return x.Take(1, x.ArgMax(1).Add(x.ArgMin(1)).FloorDivScalar(2)) },
		"largest": func(_ *tensor.Rand, x T) T {
			values, indices := x.TopK(1, 1)
			return values.Add(indices)
		},
		"order with NaN": func(_ *tensor.Rand, x T) T {
			return x.TakeAlong(1, x.Log().ArgSortDescending(1)).Add(x.Log().ArgSort(1))
		},
		"search": func(_ *tensor.Rand, x T) T {
			return x.Add(x.Flatten().Sort(0).SearchSorted(x.Sin())).Add(x.IsIn(x.Index(2, 0)))
		},
		"products": func(_ *tensor.Rand, x T) T { return x.CumProd(1).Add(x.ProdKeep(1)) },
		"moments":  func(_ *tensor.Rand, x T) T { return x.Variance(0, 0, 1).Add(x.LogSumExp(0, 1)) },
		"logic": func(_ *tensor.Rand, x T) T {
			return x.Mul(x.GreaterScalar(-0.9).AllKeep(1)).Add(x.ReLU().CountNonzero())
		},
		"repeats":    func(_ *tensor.Rand, x T) T { return x.Repeat(1, 2).Mul(x.Tile(1, 2, 1)) },
		"difference": func(_ *tensor.Rand, x T) T { return x.Diff(1).Pad(1, 1, 0, 1).Mul(x) },
		"diagonal":   func(_ *tensor.Rand, x T) T { return x.MatMul(x.T()).Add(tensor.Eye(x.Dim(1))).Diagonal(0) },
		"scatter": func(_ *tensor.Rand, x T) T {
			half := tensor.Arange(x.Dim(1)).FloorDivScalar(2)
			return x.Put(1, half, x.Sin()).PutAdd(1, half, x.Cos())
		},
		"positions": func(_ *tensor.Rand, x T) T { return x.T().Mul(tensor.Linspace(x.DType(), 1, 2, x.Dim(1))) },
		"draws": func(r *tensor.Rand, x T) T {
			return x.Take(1, r.Permutation(x.Dim(1))).Mul(r.Normal(x.Shape()...)).Take(1, r.Categorical(x.Index(2, 0)))
		},
		"infinities beyond the end": func(_ *tensor.Rand, x T) T {
			y := x.Abs().Pad(1, 1, 0, 1).Reciprocal().MinimumScalar(math.Inf(1))
			return y.T().MatMul(y).Tanh().Add(y.Log().SumKeep(1))
		},
		"loss": func(_ *tensor.Rand, x T) T {
			return nn.CrossEntropy(x.T(), tensor.Full(tensor.Int64, float64(x.Dim(1)-1), 2, 3), nn.LabelSmoothing(0.1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			agreesAtEachSize(t, func() func(*tensor.Tx, several) several {
				return func(tx *tensor.Tx, in several) several {
					y := f(tx.Rand(), in[0].Slice(1, 1, tensor.End).Cast(tensor.Float64))
					return several{y, tensor.Grad(y.Sin().Sum(), in[0])[0]}
				}
			}, each(edgeSizes, func(n int) several { return several{wave(2, max(n, 2), 3).To(cpu)} }))
		})
	}
}

func TestAStepThatComputesNothingRunsAtEverySize(t *testing.T) {
	for _, f := range []func(*tensor.Tx, several) several{
		func(*tensor.Tx, several) several { return nil },
		func(_ *tensor.Tx, in several) several { return several{in[0], in[0]} },
		func(_ *tensor.Tx, in several) several { return several{in[0].Slice(0, 0, 0), in[0].Sum(0)} },
	} {
		agreesAtEachSize(t, func() func(*tensor.Tx, several) several { return f },
			each(append(edgeSizes, 0), func(n int) several { return several{wave(n, 2)} }))
	}
}

// A shared plan's result has more memory than elements.
func TestASharedPlansResultIsLikeAnyOther(t *testing.T) {
	defer tensor.WidenOnHost()()
	oracle, err := tensor.OpenDevice("oracle")
	require.NoError(t, err)
	negate := tensor.Compile(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return x.Neg() })
	for _, n := range edgeSizes {
		want, err := tensor.Read[float32](wave(n, 2).Neg())
		require.NoError(t, err)
		y := mustRun(t, negate.Run, wave(n, 2))

		for stride := 2; stride < 6; stride++ {
			got, spaced := slices.Repeat([]float32{7}, n*stride), slices.Repeat([]float32{7}, n*stride)
			for row := range n {
				copy(spaced[row*stride:], want[2*row:2*row+2])
			}
			require.NoError(t, tensor.ReadStrided(got, stride, y))
			assert.Equal(t, spaced, got, "%d rows that are %d apart", n, stride)
		}

		v := tensor.NewVar(y)
		before := v.Snapshot()
		require.NoError(t, tensor.Do(func(tx *tensor.Tx) { tx.Set(v, tx.Get(v).UpdateAt(0, tensor.Scalar(n-1), tensor.Zeros(1, 2))) }))
		for _, same := range (several{y, before, y.To(y.Device()).To(oracle).MulScalar(1)}) {
			got, err := tensor.Read[float32](same)
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
		got, err := tensor.Read[float32](v.Snapshot())
		require.NoError(t, err)
		assert.Equal(t, append(want[:2*n-2], 0, 0), got)
	}
}

func TestSizesStillShareAPlanAfterALayerIsThawed(t *testing.T) {
	defer tensor.WidenOnHost()()
	model := nn.Sequential{nn.NewLinear(3, 4), nn.NewLinear(4, 2)}
	opt := optim.NewSGD(nn.Parameters(model), 0.1)
	step := tensor.Compile(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		loss := model.Forward(tx, x).Square().Mean()
		opt.Minimize(tx, loss)
		return loss
	})
	nn.Freeze(model[0])
	for _, n := range nearSizes {
		mustRun(t, step.Run, wave(n, 3))
	}
	nn.Unfreeze(model[0])
	used := map[any]bool{}
	for _, n := range nearSizes[2:] {
		plan, err := step.PlanFor(wave(n, 3))
		require.NoError(t, err)
		used[plan] = true
	}
	assert.Len(t, used, 1)
}

func TestASharedPlanStaysSmallWhereWorkGrowsFasterThanTheLength(t *testing.T) {
	defer tensor.WidenOnHost()()
	cpu, err := tensor.OpenDevice("cpu")
	require.NoError(t, err)
	require.NoError(t, cpu.SetMemoryLimit(cpu.Stats().BytesInUse+8<<20))
	defer func() { assert.NoError(t, cpu.SetMemoryLimit(0)) }()
	for _, sizes := range [][]int{{3, 4, 5, 9}, {3, 4, 1, 9}, {3, 4, 0, 9}} {
		triples := tensor.Compile(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
			return x.Reshape(x.Size(), 1, 1).Mul(x.ExpandDims(1)).Mul(x)
		})
		for _, n := range sizes {
			mustRun(t, triples.Run, wave(n).To(cpu)).Free()
		}
	}
}
