package conformance

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

var decodings = flag.Int("decodings", 5, "how many random steps of decoding to check")

// decoding writes a few new keys and values into caches, and attends to what is filled.
type decoding struct {
	DType                                                   tensor.DType
	Batch, KVHeads, Group, Queries, Length, Size, ValueSize int
	Masked, Biased                                          bool
}

func randomDecoding(r *rand.Rand) decoding {
	one := func(among ...int) int { return among[r.IntN(len(among))] }
	d := decoding{
		DType: []tensor.DType{tensor.BF16, tensor.F16, tensor.Float32}[r.IntN(3)], Batch: one(1, 1, 3, 40), KVHeads: one(1, 2), Group: one(1, 2, 3, 4),
		Queries: one(1, 1, 1, 2, 4), Length: one(4+r.IntN(60), 4+r.IntN(600), 1100+r.IntN(3000)), Size: one(8, 32, 64, 80, 128, 1+r.IntN(12)),
		Masked: r.IntN(4) == 0, Biased: r.IntN(4) == 0,
	}
	if d.ValueSize = one(d.Size, d.Size, 16); d.Batch > 3 {
		d.Length, d.Group = min(d.Length, 150), 4
	}
	return d
}

// want computes the attention with plain loops.
func (d decoding) want(q, k, v, bias []float64, position int) (y []float64) {
	for row := range d.Batch * d.KVHeads * d.Group * d.Queries {
		first, sums, total := row/(d.Group*d.Queries)*d.Length, make([]float64, d.ValueSize), 0.0
		for key := range position + row%d.Queries + 1 {
			score := 0.0
			for i := range d.Size {
				score += q[row*d.Size+i] * k[(first+key)*d.Size+i] / math.Sqrt(float64(d.Size))
			}
			if d.Biased {
				score += bias[key]
			}
			if d.Masked && bias[key] < 0 {
				continue
			}
			total += math.Exp(score)
			for i := range sums {
				sums[i] += math.Exp(score) * v[(first+key)*d.ValueSize+i]
			}
		}
		for _, sum := range sums {
			y = append(y, sum/max(total, 1e-300))
		}
	}
	return y
}

func (d decoding) check(t *testing.T, r *rand.Rand) {
	noise := func(shape ...int) ([]float64, *tensor.Tensor) {
		values := make([]float64, tensor.Zeros(shape...).Size())
		for i := range values {
			values[i] = math.Round(16*r.NormFloat64()) / 16
		}
		x := tensor.From(values, shape...).Cast(d.DType)
		require.NoError(t, tensor.Eval(x))
		return values, x
	}
	var caches [2][]float64
	var vars [2]*tensor.Var
	sizes := [2]int{d.Size, d.ValueSize}
	for i, size := range sizes {
		values, x := noise(d.Batch, d.KVHeads, d.Length, size)
		caches[i], vars[i] = values, tensor.NewVar(x)
	}
	biases, bias := noise(d.Length)
	step := tensor.Compile(func(tx *tensor.Tx, in tensors) *tensor.Tensor {
		c := tensor.AttentionConfig{Causal: true, Offset: in[3]}
		if d.Masked {
			c.Mask = bias.GreaterEqualScalar(0)
		}
		if d.Biased {
			c.Bias = bias
		}
		for i, cache := range vars {
			tx.Set(cache, tx.Get(cache).UpdateAt(2, in[3], in[i]))
		}
		return tensor.Attention(in[2], tx.Get(vars[0]), tx.Get(vars[1]), c)
	})
	last := d.Length - d.Queries
	for _, position := range []int{0, r.IntN(last + 1), last} {
		var in tensors
		for i, size := range sizes {
			values, part := noise(d.Batch, d.KVHeads, d.Queries, size)
			for head, rows := range slices.Collect(slices.Chunk(values, d.Queries*size)) {
				copy(caches[i][(head*d.Length+position)*size:], rows)
			}
			in = append(in, part)
		}
		queries, q := noise(d.Batch, d.KVHeads*d.Group, d.Queries, d.Size)
		y, err := step.Run(append(in, q, tensor.From([]int{position})))
		require.NoError(t, err)
		got, err := tensor.Read[float64](y)
		require.NoError(t, err)
		epsilon := map[tensor.DType]float64{tensor.BF16: 0x1p-8, tensor.F16: 0x1p-11, tensor.Float32: 0x1p-20}[d.DType]
		require.InDeltaSlice(t, d.want(queries, caches[0], caches[1], biases, position), got, 8*epsilon, "%+v at %d", d, position)
	}
	_, err := tensor.Read[float64](must(step.Run(tensors{
		tensor.Full(d.DType, 9, d.Batch, d.KVHeads, d.Queries, d.Size), tensor.Full(d.DType, 9, d.Batch, d.KVHeads, d.Queries, d.ValueSize),
		tensor.Full(d.DType, 9, d.Batch, d.KVHeads*d.Group, d.Queries, d.Size), tensor.From([]int{last + 1}),
	})))
	require.ErrorIs(t, err, tensor.ErrIndex)
	for i, cache := range vars {
		got, err := tensor.Read[float64](cache.Snapshot())
		require.NoError(t, err)
		assert.True(t, slices.Equal(caches[i], got), "cache %d of %+v", i, d)
	}
}

// must turns a step's error into that of its result.
func must(y *tensor.Tensor, err error) *tensor.Tensor {
	if err != nil {
		return tensor.Fail("Run", err)
	}
	return y
}

func TestDecodingWithHeadsOfOneElement(t *testing.T) {
	decoding{DType: tensor.Float32, Batch: 1, KVHeads: 2, Group: 1, Queries: 1, Length: 300, Size: 1, ValueSize: 1}.check(t, rand.New(rand.NewPCG(1, 2)))
}

func TestDecodingAgreesWithPlainLoops(t *testing.T) {
	for seed := range uint64(*decodings) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 2))
			randomDecoding(r).check(t, r)
		})
	}
}
