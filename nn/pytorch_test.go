package nn_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

type tensors = []*tensor.Tensor

// twin is our side of a case in testdata/layers.py.
type twin struct {
	model   any
	forward func(tx *tensor.Tx, in tensors) *tensor.Tensor
}

func layer(l nn.Layer) twin {
	return twin{l, func(tx *tensor.Tx, in tensors) *tensor.Tensor { return l.Forward(tx, in[0]) }}
}

func activation(f nn.Activation) twin { return layer(f) }

func loss(f func(x, y *tensor.Tensor, options ...nn.LossOption) *tensor.Tensor, options ...nn.LossOption) twin {
	return twin{struct{}{}, func(_ *tensor.Tx, in tensors) *tensor.Tensor { return f(in[0], in[1], options...) }}
}

func joined(ts ...*tensor.Tensor) *tensor.Tensor {
	for i, t := range ts {
		ts[i] = t.Flatten()
	}
	return tensor.Concat(0, ts...)
}

func lstmTwin(config nn.RecurrentConfig) twin {
	l := nn.NewLSTM(3, 2, config)
	return twin{l, func(tx *tensor.Tx, in tensors) *tensor.Tensor {
		in = append(slices.Clip(in), nil, nil)
		return joined(l.Continue(tx, in[0], in[1], in[2]))
	}}
}

func gruTwin(config nn.RecurrentConfig) twin {
	g := nn.NewGRU(3, 2, config)
	return twin{g, func(tx *tensor.Tx, in tensors) *tensor.Tensor {
		in = append(slices.Clip(in), nil)
		return joined(g.Continue(tx, in[0], in[1]))
	}}
}

func twins() map[string]twin {
	unbiased, plane, image := nn.NewLinear(4, 3), nn.NewLayerNorm(3, 5), nn.NewBatchNorm(3)
	unbiased.Bias, plane.Bias, plane.Eps, image.Momentum = nil, nil, 0.1, 0.3
	weights := tensor.From([]float32{0.5, 1, 2, 4})
	return map[string]twin{
		"linear":           layer(nn.NewLinear(4, 3)),
		"linear_vector":    layer(unbiased),
		"embedding":        layer(nn.NewEmbedding(5, 3)),
		"embedding_padded": layer(nn.NewPaddedEmbedding(5, 3, 4)),
		"layer_norm":       layer(nn.NewLayerNorm(5)),
		"layer_norm_2d":    layer(plane),
		"rms_norm":         layer(nn.NewRMSNorm(5)),
		"batch_norm":       layer(nn.NewBatchNorm(3)),
		"batch_norm_2d":    layer(image),
		"batch_norm_eval":  layer(nn.NewBatchNorm(3)),
		"group_norm":       layer(nn.NewGroupNorm(2, 6)),
		"sequential":       layer(nn.Sequential{nn.NewLinear(3, 4), nn.Activation(nn.ReLU), nn.Dropout{}, nn.NewLayerNorm(4)}),
		"lstm":             lstmTwin(nn.RecurrentConfig{}),
		"lstm_deep":        lstmTwin(nn.RecurrentConfig{Layers: 2, BatchFirst: true, Bidirectional: true}),
		"gru":              gruTwin(nn.RecurrentConfig{NoBias: true}),
		"gru_deep":         gruTwin(nn.RecurrentConfig{Layers: 2, Bidirectional: true}),

		"relu": activation(nn.ReLU), "leaky_relu": activation(nn.LeakyReLU(0.01)), "elu": activation(nn.ELU(1)),
		"gelu": activation(nn.GELU), "gelu_tanh": activation(nn.GELUTanh), "silu": activation(nn.SiLU),
		"mish": activation(nn.Mish), "softplus": activation(nn.Softplus), "sigmoid": activation(nn.Sigmoid),
		"logsigmoid": activation(nn.LogSigmoid), "tanh": activation(nn.Tanh), "hardswish": activation(nn.Hardswish),

		"cross_entropy":          loss(nn.CrossEntropy),
		"cross_entropy_masked":   loss(nn.CrossEntropy),
		"cross_entropy_smooth":   loss(nn.CrossEntropy, nn.LabelSmoothing(0.1), nn.IgnoreIndex(1)),
		"cross_entropy_weighted": loss(nn.CrossEntropy, nn.LabelSmoothing(0.2), nn.ClassWeights(weights)),
		"cross_entropy_sum":      loss(nn.CrossEntropy, nn.Summed()),
		"cross_entropy_each":     loss(nn.CrossEntropy, nn.Unreduced()),
		"cross_entropy_soft":     loss(nn.CrossEntropy, nn.LabelSmoothing(0.1), nn.ClassWeights(weights)),
		"nll":                    loss(nn.NLL, nn.ClassWeights(weights)),
		"mse":                    loss(nn.MSE),
		"l1":                     loss(nn.L1, nn.Summed()),
		"huber": loss(func(x, y *tensor.Tensor, _ ...nn.LossOption) *tensor.Tensor {
			return nn.Huber(x, y, 1.5, nn.Unreduced())
		}),
		"smooth_l1":           loss(func(x, y *tensor.Tensor, _ ...nn.LossOption) *tensor.Tensor { return nn.SmoothL1(x, y, 0.5) }),
		"bce":                 loss(nn.BCE),
		"bce_logits":          loss(nn.BCEWithLogits),
		"bce_logits_weighted": loss(nn.BCEWithLogits, nn.PositiveWeights(weights)),
		"kl_div":              loss(nn.KLDiv, nn.Summed()),
	}
}

func under(all map[string]*tensor.Tensor, prefix string) map[string]*tensor.Tensor {
	found := map[string]*tensor.Tensor{}
	for name, t := range all {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			found[rest] = t
		}
	}
	return found
}

func values(t *testing.T, x *tensor.Tensor) []float64 {
	t.Helper()
	v, err := tensor.Read[float64](x)
	require.NoError(t, err)
	return v
}

func assertClose(t *testing.T, want, got *tensor.Tensor, what string) {
	t.Helper()
	require.NoError(t, got.Err(), what)
	require.Equal(t, fmt.Sprint(want.Shape()), fmt.Sprint(got.Shape()), what)
	require.Equal(t, want.DType(), got.DType(), what)
	actual := values(t, got)
	for i, v := range values(t, want) {
		assert.InDelta(t, v, actual[i], 1e-5*max(1, math.Abs(v)), "%s[%d]", what, i)
	}
}

func TestValuesGradientsAndNamesMatchPyTorch(t *testing.T) {
	cases := twins()
	maps.Copy(cases, imageTwins())
	matchPyTorch(t, "testdata/pytorch.safetensors", cases)
}

func matchPyTorch(t *testing.T, path string, cases map[string]twin) {
	all, _, err := tensorio.ReadSafetensors(path)
	require.NoError(t, err)
	for key := range all {
		name, _, _ := strings.Cut(key, "/")
		require.Contains(t, cases, name)
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			want, state := under(all, name+"/"), nn.State(c.model)
			require.NoError(t, tensorio.Assign(state, under(want, "state/")))
			var inputs tensors
			for i := range len(under(want, "in/")) {
				inputs = append(inputs, want[fmt.Sprint("in/", i)])
			}
			leaves := slices.Sorted(maps.Keys(under(want, "grad/")))
			got, err := tensor.Compile(func(tx *tensor.Tx, in tensors) tensors {
				tx.SetTraining(!strings.HasSuffix(name, "_eval"))
				var xs tensors
				for _, leaf := range leaves {
					if v, ok := state[leaf]; ok {
						xs = append(xs, tx.Get(v))
					} else {
						xs = append(xs, in[leaf[len("in")]-'0'])
					}
				}
				y := c.forward(tx, in)
				return append(tensors{y}, tensor.VJP(y, want["cotangent"], xs...)...)
			}).Run(inputs)
			require.NoError(t, err)

			assertClose(t, want["y"], got[0], "y")
			for i, leaf := range leaves {
				assertClose(t, want["grad/"+leaf], got[i+1], "gradient of "+leaf)
			}
			buffers := under(want, "after/")
			for key, after := range buffers {
				assertClose(t, after, state[key].Snapshot(), key)
			}
			assert.Len(t, nn.Parameters(c.model), len(state)-len(buffers))
		})
	}
}
