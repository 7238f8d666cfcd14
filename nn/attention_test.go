package nn_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
)

type attentionOptions = nn.AttentionConfig

func TestAttentionMatchesPyTorch(t *testing.T) {
	attention := func(config func(in tensors) attentionOptions) twin {
		return twin{struct{}{}, func(tx *tensor.Tx, in tensors) *tensor.Tensor {
			return nn.Attention(tx, in[0], in[1], in[2], config(in))
		}}
	}
	fixed := func(c attentionOptions) twin { return attention(func(tensors) attentionOptions { return c }) }
	rotary := func(r nn.Rotary) twin {
		return twin{struct{}{}, func(_ *tensor.Tx, in tensors) *tensor.Tensor { return r.Apply(in[0], in[1]) }}
	}
	own := nn.NewMultiHeadAttention(6, 2, nn.MultiHeadConfig{})
	first := nn.NewMultiHeadAttention(6, 3, nn.MultiHeadConfig{BatchFirst: true})
	other := nn.NewMultiHeadAttention(6, 2, nn.MultiHeadConfig{NoBias: true, KeyWidth: 4, ValueWidth: 5})
	matchPyTorch(t, "testdata/attention.safetensors", map[string]twin{
		"plain":              fixed(attentionOptions{}),
		"matrices":           fixed(attentionOptions{Scale: 3}),
		"shared_batch":       fixed(attentionOptions{}),
		"causal":             fixed(attentionOptions{Causal: true}),
		"causal_one_kv_head": fixed(attentionOptions{Causal: true}),
		"masked":             attention(func(in tensors) attentionOptions { return attentionOptions{Mask: in[3]} }),
		"biased":             attention(func(in tensors) attentionOptions { return attentionOptions{Bias: in[3]} }),
		"everything": attention(func(in tensors) attentionOptions {
			return attentionOptions{Causal: true, Bias: in[3], Mask: in[4], Offset: in[5]}
		}),
		"self": layer(own),
		"self_unbatched": {own, func(tx *tensor.Tx, in tensors) *tensor.Tensor {
			return own.Attend(tx, in[0], in[0], in[0], attentionOptions{Causal: true})
		}},
		"cross": {first, func(tx *tensor.Tx, in tensors) *tensor.Tensor {
			return first.Attend(tx, in[0], in[1], in[2], attentionOptions{Mask: in[3].LogicalNot().Reshape(2, 1, 1, 5)})
		}},
		"cross_widths": {other, func(tx *tensor.Tx, in tensors) *tensor.Tensor {
			return other.Attend(tx, in[0], in[1], in[2], attentionOptions{})
		}},
		"rotary":        rotary(nn.NewRotary(8, 100)),
		"rotary_part":   rotary(nn.Rotary{Frequencies: nn.NewRotary(8, 100).Frequencies, Interleaved: true}),
		"rotary_llama3": rotary(nn.NewRotary(8, 100).Llama3(8, 1, 4, 64)),
	})
}

func TestAttentionDropsWeightsOnlyInTraining(t *testing.T) {
	tensor.Seed(1)
	step := tensor.Compile(func(tx *tensor.Tx, training bool) *tensor.Tensor {
		tx.SetTraining(training)
		return nn.Attention(tx, tensor.Zeros(64, 2), tensor.Zeros(16, 2), tensor.Eye(16), attentionOptions{Dropout: 0.75})
	})
	weights := func(training bool) *tensor.Tensor {
		y, err := step.Run(training)
		require.NoError(t, err)
		return y
	}
	assert.Equal(t, []float64{1.0 / 16}, values(t, weights(false).Unique()))
	dropped := weights(true)
	assert.Equal(t, []float64{0, 0.25}, values(t, dropped.Unique()))
	assert.InDelta(t, 0.75, values(t, dropped.EqualScalar(0).Mean())[0], 0.05)
	assert.NotEqual(t, values(t, dropped), values(t, weights(true)))
}

func TestAttentionDropsWeightsIndependently(t *testing.T) {
	const size = 256
	tensor.Seed(3)
	out, err := tensor.Run(func(tx *tensor.Tx, v *tensor.Tensor) tensors {
		tx.SetTraining(true)
		y := nn.Attention(tx, tensor.Zeros(size, 2), tensor.Zeros(size, 2), v, attentionOptions{Dropout: 0.5})
		return tensors{y, tensor.VJP(y, v, v)[0]}
	}, tensor.Eye(size))
	require.NoError(t, err)
	assertClose(t, out[0].T(), out[1], "the gradient drops the same weights")
	// Independent signs give each product of two rows a variance of 1, but a row's part times a key's part would give 256.
	signs := out[0].MulScalar(size).SubScalar(1)
	for _, x := range (tensors{signs, signs.T()}) {
		products := x.MatMul(x.T()).Triu(1).DivScalar(math.Sqrt(size))
		assert.InDelta(t, 1, values(t, products.Square().Sum())[0]/(size*(size-1)/2), 0.05)
		assert.Less(t, values(t, products.Abs().Max())[0], 5.5)
	}
}

func TestAttentionAtTheEdges(t *testing.T) {
	none := nn.Attention(nil, tensor.Ones(2, 1, 3), tensor.Ones(1, 0, 3), tensor.Ones(1, 0, 2), attentionOptions{Causal: true})
	assertClose(t, tensor.Zeros(2, 1, 2), none, "no keys")
	large := tensor.Full(tensor.F16, 40, 2, 64)
	assertClose(t, large, nn.Attention(nil, large, large, large, attentionOptions{}), "products beyond F16's range")
}

func TestMixedPrecisionKeepsFloat32Weights(t *testing.T) {
	model := nn.Sequential{nn.NewLayerNorm(8), nn.NewMultiHeadAttention(8, 2, nn.MultiHeadConfig{}), nn.NewLinear(8, 3)}
	x := tensor.Normal(5, 2, 8)
	results := func(d tensor.DType) tensors {
		out, err := tensor.Run(func(tx *tensor.Tx, x *tensor.Tensor) tensors {
			tx.SetPrecision(d)
			y := model.Forward(tx, x)
			return append(optim.Gradients(tx, y.Square().Sum(), nn.Parameters(model)), y)
		}, x)
		require.NoError(t, err)
		assert.Equal(t, tensor.Float32, out[0].DType())
		assert.Equal(t, d, out[len(out)-1].DType())
		return out
	}
	want := results(tensor.Float32)
	for d, tolerance := range map[tensor.DType]float64{tensor.BF16: 0x1p-5, tensor.F16: 0x1p-8} {
		for i, got := range results(d) {
			assert.InDeltaSlice(t, values(t, want[i]), values(t, got), tolerance*values(t, want[i].Abs().Max())[0], "%v, result %d", d, i)
		}
	}
}

func TestEachCacheIsItsOwnAndSurvivesAnOverrun(t *testing.T) {
	type input struct {
		Cache       nn.KVCache
		Position, X *tensor.Tensor
	}
	step := tensor.Compile(func(tx *tensor.Tx, in input) *tensor.Tensor {
		keys, _ := in.Cache.Update(tx, in.Position, in.X, in.X.Neg())
		return keys
	})
	write := func(c nn.KVCache, position int, x ...float32) ([]float32, error) {
		keys, err := step.Run(input{c, tensor.Scalar(position), tensor.From(x, 1, 1, -1, 1)})
		if err != nil {
			return nil, err
		}
		return tensor.Read[float32](keys)
	}
	a, b := nn.NewKVCache(tensor.BF16, 1, 1, 3, 1), nn.NewKVCache(tensor.BF16, 1, 1, 3, 1)
	_, err := write(a, 0, 1, 2)
	require.NoError(t, err)
	_, err = write(b, 1, 7, 8)
	require.NoError(t, err)
	_, err = write(a, 2, 5, 6)
	require.ErrorIs(t, err, tensor.ErrIndex)
	keys, err := write(a, 2, 3)
	require.NoError(t, err)
	assert.Equal(t, []float32{1, 2, 3}, keys)
	assert.Equal(t, []float64{0, -7, -8}, values(t, b.Values.Snapshot()))
}

func TestSamplersDrawWithTheRightFrequencies(t *testing.T) {
	tensor.Seed(2)
	logits := tensor.From([]float32{0.2, 0, 0.4, 0.1, 0.3}).Log().BroadcastTo(4000, 5)
	for sampler, want := range map[nn.Sampler][]float64{
		{}:                                    {0, 0, 1, 0, 0},
		{Temperature: 1e-300}:                 {0, 0, 1, 0, 0},
		{Temperature: 1, TopP: 1e-300}:        {0, 0, 1, 0, 0},
		{Temperature: 1, TopK: 9, TopP: 1}:    {0.2, 0, 0.4, 0.1, 0.3},
		{Temperature: 1, TopK: 1, TopP: 0.5}:  {0, 0, 1, 0, 0},
		{Temperature: 1e300}:                  {0.25, 0, 0.25, 0.25, 0.25},
		{Temperature: 0.5}:                    {4. / 30, 0, 16. / 30, 1. / 30, 9. / 30},
		{Temperature: 1, TopK: 2}:             {0, 0, 4. / 7, 0, 3. / 7},
		{Temperature: 1, TopP: 0.75}:          {2. / 9, 0, 4. / 9, 0, 3. / 9},
		{Temperature: 1, TopK: 3, TopP: 0.75}: {0, 0, 4. / 7, 0, 3. / 7},
	} {
		tokens, err := tensor.Compile(sampler.Sample).Run(logits)
		require.NoError(t, err)
		for i, share := range values(t, tokens.OneHot(5).Mean(0)) {
			assert.InDelta(t, want[i], share, 5*math.Sqrt(want[i]*(1-want[i])/4000), "%+v, token %d", sampler, i)
		}
	}
}

func TestSamplersPickAnInfiniteLogit(t *testing.T) {
	logits := tensor.From([]float32{0, 1, 1e5, 2}).Cast(tensor.F16).BroadcastTo(8, 4)
	for _, sampler := range []nn.Sampler{{}, {Temperature: 1}, {Temperature: 2, TopK: 3, TopP: 0.9}} {
		tokens, err := tensor.Run(sampler.Sample, logits)
		require.NoError(t, err)
		assert.Equal(t, []float64{2}, values(t, tokens.Unique()), "%+v", sampler)
	}
}

func TestAttentionRefusesBadArguments(t *testing.T) {
	x, cache := tensor.Ones(1, 2, 3, 4), nn.NewKVCache(tensor.Float32, 2, 2, 8, 4)
	with := func(c attentionOptions) func(*tensor.Tx) *tensor.Tensor {
		return func(tx *tensor.Tx) *tensor.Tensor { return nn.Attention(tx, x, x, x, c) }
	}
	against := func(k, v *tensor.Tensor) func(*tensor.Tx) *tensor.Tensor {
		return func(tx *tensor.Tx) *tensor.Tensor { return nn.Attention(tx, x, k, v, attentionOptions{}) }
	}
	through := func(l nn.Layer) func(*tensor.Tx) *tensor.Tensor {
		return func(tx *tensor.Tx) *tensor.Tensor { return l.Forward(tx, x.Index(0, 0)) }
	}
	turning := func(r nn.Rotary, positions int) func(*tensor.Tx) *tensor.Tensor {
		return func(*tensor.Tx) *tensor.Tensor { return r.Apply(x, tensor.Arange(positions)) }
	}
	for message, f := range map[string]func(*tensor.Tx) *tensor.Tensor{
		"is nil":              against(nil, x),
		"of one type":         against(x, x.Cast(tensor.BF16)),
		"differ only":         against(x, x.Slice(2, 0, 2)),
		"cannot share 3":      against(tensor.Ones(1, 3, 3, 4), tensor.Ones(1, 3, 3, 4)),
		"needs Causal":        with(attentionOptions{Offset: tensor.Scalar(1)}),
		"one integer":         with(attentionOptions{Causal: true, Offset: tensor.Scalar(1.5)}),
		"must be Bool":        with(attentionOptions{Mask: tensor.Ones(3, 3)}),
		"does not broadcast":  with(attentionOptions{Bias: tensor.Ones(2, 2, 3, 3)}),
		"Scale cannot be NaN": with(attentionOptions{Scale: math.NaN()}),
		"not in [0, 1]":       with(attentionOptions{Dropout: 2}),
		"into 3 heads":        through(nn.NewMultiHeadAttention(4, 3, nn.MultiHeadConfig{})),
		"[..., in]":           through(nn.NewMultiHeadAttention(6, 3, nn.MultiHeadConfig{})),
		"was not made by":     through(&nn.MultiHeadAttention{OutProj: nn.NewLinear(4, 4)}),
		"use NewRotary":       turning(nn.Rotary{}, 3),
		"an even size":        turning(nn.NewRotary(3, 10), 3),
		"twice as long":       turning(nn.NewRotary(6, 10), 3),
		"positions must":      turning(nn.NewRotary(4, 10), 4),
		"low below high":      turning(nn.NewRotary(4, 10).Llama3(8, 4, 4, 64), 3),
		"TopP in":             func(tx *tensor.Tx) *tensor.Tensor { return nn.Sampler{TopP: 2}.Sample(tx, x) },
		"BF16 or F16":         func(tx *tensor.Tx) *tensor.Tensor { tx.SetPrecision(tensor.Int8); return x },
		"like the cache":      func(tx *tensor.Tx) *tensor.Tensor { cache.Update(tx, tensor.Scalar(0), x, x); return x },
	} {
		assert.ErrorContains(t, tensor.Do(func(tx *tensor.Tx) { tx.Fail(f(tx).Err()) }), message)
	}
}
