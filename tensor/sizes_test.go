package tensor_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/transformer"
	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
)

var sizedGraphs = flag.Int("sized", 12, "how many random functions to run at many sizes")

type several = []*tensor.Tensor

func wave(shape ...int) *tensor.Tensor {
	values := make([]float32, tensor.Zeros(shape...).Size())
	for i := range values {
		values[i] = float32(math.Sin(float64(i*i%1013 + len(values))))
	}
	return tensor.From(values, shape...)
}

func labelsBelow(limit int, shape ...int) *tensor.Tensor {
	values := make([]int, tensor.Zeros(shape...).Size())
	for i := range values {
		values[i] = (i*i + len(values)) % limit
	}
	return tensor.From(values, shape...)
}

// agreesAtEachSize runs a step compiled and plainly, each on a model of its own, and returns how many plans the first used.
func agreesAtEachSize(t *testing.T, build func() func(*tensor.Tx, several) several, inputs []several) (plans int) {
	defer tensor.WidenOnHost()()
	var results [2][]several
	used := map[any]bool{}
	for way := range results {
		tensor.Seed(1)
		step := build()
		compiled := tensor.Compile(step)
		defer compiled.Close()
		for _, in := range inputs {
			if way == 0 {
				out, err := tensor.Run(step, in)
				require.NoError(t, err)
				results[way] = append(results[way], out)
				continue
			}
			results[way] = append(results[way], mustRun(t, compiled.Run, in))
			plan, err := compiled.PlanFor(in)
			require.NoError(t, err)
			used[plan] = true
		}
	}
	for call, outputs := range results[0] {
		for i, plain := range outputs {
			want, err := tensor.Read[float64](plain)
			require.NoError(t, err)
			got, err := tensor.Read[float64](results[1][call][i])
			require.NoError(t, err)
			require.Equal(t, plain.Shape(), results[1][call][i].Shape())
			largest := 1.0
			for _, v := range want {
				largest = max(largest, math.Abs(v))
			}
			require.InDeltaSlice(t, want, got, 2e-4*largest, "output %d for %v", i, inputs[call][0].Shape())
		}
	}
	return len(used)
}

func each(sizes []int, inputs func(size int) several) (all []several) {
	for _, size := range sizes {
		all = append(all, inputs(size))
	}
	return all
}

// Two are exact, and the rest, which include the rung itself, share one plan.
var nearSizes = []int{9, 5, 29, 32, 31, 30}

func TestTrainingSharesAPlanAmongBatchSizes(t *testing.T) {
	for name, c := range map[string]struct {
		model func() nn.Layer
		shape []int
	}{
		"perceptron": {func() nn.Layer {
			return nn.Sequential{nn.NewLinear(12, 32), nn.NewBatchNorm(32), nn.Activation(nn.GELU), nn.Dropout{P: 0.3}, nn.NewLinear(32, 5)}
		}, []int{12}},
		"convolutions": {func() nn.Layer {
			return nn.Sequential{nn.NewConv2d(2, 4, 3, 3, tensor.ConvConfig{}), nn.AdaptiveMaxPool2d{Height: 2, Width: 2}, nn.Flatten{}, nn.NewLinear(16, 5)}
		}, []int{2, 6, 6}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, 3, agreesAtEachSize(t, func() func(*tensor.Tx, several) several {
				model := c.model()
				opt := optim.NewSGD(nn.Parameters(model), 0.1)
				return func(tx *tensor.Tx, in several) several {
					tx.SetTraining(true)
					logits := model.Forward(tx, in[0])
					loss := nn.CrossEntropy(logits, in[1])
					opt.Minimize(tx, loss)
					return several{loss, logits}
				}
			}, each(nearSizes, func(n int) several { return several{wave(append([]int{n}, c.shape...)...), labelsBelow(5, n)} })))
		})
	}
}

func TestATransformerSharesAPlanAmongLengths(t *testing.T) {
	for _, llama := range []bool{false, true} {
		build := func() *transformer.Model {
			model, err := transformer.New(transformer.Config{
				Layers: 1, Length: 40, KVHeads: 1, Heads: 2, Width: 16, Hidden: 24, Vocabulary: 11, Llama: llama, Rotary: nn.NewRotary(8, 100),
			}, tensor.Float32)
			require.NoError(t, err)
			return model
		}
		assert.Equal(t, 3, agreesAtEachSize(t, func() func(*tensor.Tx, several) several {
			model := build()
			opt := optim.NewSGD(nn.Parameters(model), 0.1)
			return func(tx *tensor.Tx, in several) several {
				logits := model.Forward(tx, in[0])
				opt.Minimize(tx, nn.CrossEntropy(logits, in[0].Flip(1)))
				return several{logits}
			}
		}, each(nearSizes, func(n int) several { return several{labelsBelow(11, 3, n)} })), "training")

		// The last prompts end where the cache does, and their wide forms would pass it.
		assert.Equal(t, 3, agreesAtEachSize(t, func() func(*tensor.Tx, several) several {
			model := build()
			cache := model.NewCache(tensor.Float32, 2, 40)
			return func(tx *tensor.Tx, in several) several {
				return several{model.Next(tx, in[0], in[1], cache), tx.Get(cache[0].Values)}
			}
		}, each(nearSizes, func(n int) several { return several{labelsBelow(11, 2, n), tensor.From([]int{n % 2 * (40 - n)})} })), "prompts")
	}
}

func TestASharedPlanChecksOnlyTrueIndicesAgainstTrueBounds(t *testing.T) {
	defer tensor.WidenOnHost()()
	take := tensor.Compile(func(_ *tensor.Tx, in several) *tensor.Tensor { return in[0].Take(0, in[1].CumSum(0)) })
	for _, n := range nearSizes {
		steps := tensor.Full(tensor.Int64, 1, n).Update(0, 0, tensor.Full(tensor.Int64, 0, 1))
		assert.NoError(t, tensor.Eval(mustRun(t, take.Run, several{wave(n), steps})))
		err := tensor.Eval(mustRun(t, take.Run, several{wave(n), tensor.Full(tensor.Int64, 1, n)}))
		require.ErrorIs(t, err, tensor.ErrIndex)
		assert.ErrorContains(t, err, fmt.Sprintf("%d is not in [%d, %[1]d)", n, -n))
	}
}

func TestAFunctionThatCannotShareAPlanStillRuns(t *testing.T) {
	for name, f := range map[string]func(x *tensor.Tensor) *tensor.Tensor{
		"a loop over the rows": func(x *tensor.Tensor) *tensor.Tensor { return tensor.Stack(1, x.Unstack(0)...) },
		"a panic at other sizes": func(x *tensor.Tensor) *tensor.Tensor {
			return x.MulScalar([]float64{3: 1, 5: 2, 7: 3, 9: 4}[x.Dim(0)])
		},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, 4, agreesAtEachSize(t, func() func(*tensor.Tx, several) several {
				return func(_ *tensor.Tx, in several) several { return several{f(in[0])} }
			}, each([]int{3, 5, 9, 7}, func(n int) several { return several{wave(n, 2)} })))
		})
	}
}

// sizedMoves map an array of rank 3 to another, whatever its lengths.
var sizedMoves = []func(x *tensor.Tensor, axis int) *tensor.Tensor{
	func(x *tensor.Tensor, axis int) *tensor.Tensor { return x.SwapAxes(axis, (axis+1)%3) },
	func(x *tensor.Tensor, axis int) *tensor.Tensor {
		return x.Softmax(axis).MulScalar(float64(x.Dim(axis)))
	},
	func(x *tensor.Tensor, axis int) *tensor.Tensor { return x.Sub(x.MeanKeep(axis)).Add(x.MinKeep()) },
	func(x *tensor.Tensor, axis int) *tensor.Tensor { return x.Flip(axis).Add(x.Tanh()) },
	func(x *tensor.Tensor, axis int) *tensor.Tensor { return x.Roll(axis, 1).Mul(x.Cos()) },
	func(x *tensor.Tensor, axis int) *tensor.Tensor { return x.Pad(axis, 1, 2, float64(axis)) },
	func(x *tensor.Tensor, axis int) *tensor.Tensor {
		return x.Pad(axis, x.Dim(axis), 0, 0).SliceStep(axis, 0, tensor.End, 2)
	},
	func(x *tensor.Tensor, axis int) *tensor.Tensor {
		return tensor.Concat(axis, x, x.Slice(axis, -1, tensor.End).Sin())
	},
	func(x *tensor.Tensor, axis int) *tensor.Tensor { return x.CumSum(axis).Sin() },
	func(x *tensor.Tensor, axis int) *tensor.Tensor { return x.Sort(axis).Add(x) },
	func(x *tensor.Tensor, _ int) *tensor.Tensor { return x.Reshape(-1, 1, x.Dim(2)) },
	func(x *tensor.Tensor, _ int) *tensor.Tensor { return x.Reshape(x.Dim(0), -1, 1) },
	func(x *tensor.Tensor, _ int) *tensor.Tensor { return x.Reshape(x.Dim(2), x.Dim(0), x.Dim(1)) },
	func(x *tensor.Tensor, _ int) *tensor.Tensor {
		return x.Add(tensor.Arange(x.Size()).Reshape(x.Shape()...).RemainderScalar(7).DivScalar(7))
	},
	func(x *tensor.Tensor, _ int) *tensor.Tensor {
		return x.Add(x.MatMul(x.T().MatMul(x)).DivScalar(float64(x.Size())).Tanh())
	},
	func(x *tensor.Tensor, axis int) *tensor.Tensor {
		return x.Take(axis, tensor.Arange(x.Dim(axis)).MulScalar(3).RemainderScalar(float64(x.Dim(axis))))
	},
	func(x *tensor.Tensor, _ int) *tensor.Tensor { return x.Tril(0).Add(x.Sin()) },
	func(x *tensor.Tensor, _ int) *tensor.Tensor {
		return tensor.Attention(x, x.Pad(1, 0, 1, 1), x.Pad(1, 1, 0, 1), tensor.AttentionConfig{}).Add(x)
	},
	func(x *tensor.Tensor, axis int) *tensor.Tensor {
		return x.UpdateAt(axis, tensor.Scalar(0), x.Slice(axis, -1, tensor.End))
	},
}

func TestRandomFunctionsAgreeAtEverySize(t *testing.T) {
	shared := 0
	for seed := range uint64(*sizedGraphs) {
		r := rand.New(rand.NewPCG(seed, 9))
		var moves, axes []int
		for range 1 + r.IntN(5) {
			moves, axes = append(moves, r.IntN(len(sizedMoves))), append(axes, r.IntN(3))
		}
		varies := 1 + r.IntN(7)
		inputs := each([]int{3, 4, 19, 20}, func(n int) several {
			shape := []int{2, 3, 4}
			for axis := range shape {
				if varies>>axis&1 == 1 {
					shape[axis] = n
				}
			}
			if varies == 7 {
				shape[1] = 2 + n%7
			}
			return several{wave(shape...)}
		})
		t.Run(fmt.Sprint(seed, moves, axes, varies), func(t *testing.T) {
			plans := agreesAtEachSize(t, func() func(*tensor.Tx, several) several {
				return func(_ *tensor.Tx, in several) several {
					x := in[0].Cast(tensor.Float64)
					for i, move := range moves {
						x = sizedMoves[move](x, axes[i])
					}
					return several{x, tensor.Grad(x.Sin().Mean(), in[0])[0].MulScalar(float64(x.Size()))}
				}
			}, inputs)
			if plans < len(inputs) {
				shared++
			}
		})
	}
	t.Log(shared, "shared a plan")
	assert.Greater(t, 2*shared, *sizedGraphs)
}
