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

var attentions = flag.Int("attentions", 4, "how many random attentions to check")

// fillingJobs is how many blocks of queries an H100 needs to use its attention kernels on float32.
const fillingJobs = 66

// attentionTrial is an attention of a type that a GPU may have kernels for.
type attentionTrial struct {
	DType                                                 tensor.DType
	Batch, KVHeads, Group, Queries, Keys, Size, ValueSize int
	Causal, Masked, Biased, Drops                         bool
	Offset                                                int
	// Packed makes q, k and v parts of one array [batch, length, heads, size], and Computed has the kernel work them out.
	Packed, Computed bool
	// Frozen has a bit for each of q, k and v that needs no gradient.
	Frozen int
	// Lift is added to every score, which changes nothing.
	Lift float64
}

func randomAttention(seed uint64) attentionTrial {
	r := rand.New(rand.NewPCG(seed, 0))
	one := func(among ...int) int { return among[r.IntN(len(among))] }
	chance := func(in int) bool { return r.IntN(in) == 0 }
	length := func() int { return one(64, 128, 256, 1+r.IntN(64), 1+r.IntN(330), 1+r.IntN(330)) }
	size := func() int { return one(32, 64, 128, 8+8*r.IntN(16)) }
	a := attentionTrial{
		DType: []tensor.DType{tensor.BF16, tensor.F16}[r.IntN(2)], Batch: one(1, 2), KVHeads: one(1, 2, 3), Group: one(1, 1, 2, 3),
		Queries: length(), Keys: length(), Size: size(), ValueSize: size(),
		Causal: !chance(3), Masked: chance(4), Biased: chance(4), Drops: chance(5), Packed: chance(3), Computed: chance(4),
		Frozen: one(0, 0, 0, 7, r.IntN(8)),
	}
	if a.Frozen == 7 && chance(2) {
		a.Size, a.ValueSize = 2*size(), 2*size()
	}
	if a.Packed {
		a.Keys, a.ValueSize = a.Queries, a.Size
	} else if a.Causal {
		a.Offset = one(0, a.Keys-a.Queries, r.IntN(a.Keys+a.Queries)-a.Queries)
	}
	if seed%8 > 4 {
		a.DType, a.Batch = tensor.Float32, 1+fillingJobs/(a.KVHeads*a.Group*((a.Queries+127)/128))
	}
	return a
}

// results computes the attention and its gradients on a device, in type d, from values that a.DType holds.
func (a attentionTrial) results(cpu, device *tensor.Device, d tensor.DType) []*tensor.Tensor {
	r, heads := rand.New(rand.NewPCG(1, 1)), a.KVHeads*a.Group
	noise := func(shape ...int) *tensor.Tensor {
		values := make([]float32, tensor.Zeros(shape...).Size())
		for i := range values {
			x := r.NormFloat64()
			if a.DType != tensor.Float32 {
				x = math.Round(32*x) / 32
			}
			values[i] = float32(x)
		}
		return tensor.From(values, shape...).To(cpu).Cast(d).To(device)
	}
	in := []*tensor.Tensor{noise(a.Batch, heads, a.Queries, a.Size), noise(a.Batch, a.KVHeads, a.Keys, a.Size), noise(a.Batch, a.KVHeads, a.Keys, a.ValueSize)}
	var leaves []*tensor.Tensor
	for i, x := range in {
		if a.Frozen>>i&1 == 0 {
			leaves = append(leaves, x)
		}
	}
	if a.Packed {
		leaves = []*tensor.Tensor{noise(a.Batch, a.Queries, heads+2*a.KVHeads, a.Size)}
		in = leaves[0].SwapAxes(1, 2).Split(1, heads, a.KVHeads, a.KVHeads)
	}
	if a.Computed {
		in = []*tensor.Tensor{in[0].Neg(), in[1].Flip(-1), in[2].MulScalar(0.5)}
	}
	c := tensor.AttentionConfig{Causal: a.Causal}
	if a.Offset != 0 {
		c.Offset = tensor.From([]int{a.Offset}).To(device)
	}
	if a.Masked {
		c.Mask = noise(a.Batch, 1, a.Queries, a.Keys).Add(noise(a.Queries, 1).MulScalar(2)).GreaterScalar(-1)
	}
	if a.Biased {
		c.Bias = noise(heads, 1, a.Keys).Cast(tensor.Float32).AddScalar(a.Lift)
	}
	if a.Drops {
		c.Keep = noise(a.Batch, heads, a.Queries, a.Keys).GreaterScalar(0).Cast(d).MulScalar(2)
	}
	y := tensor.Attention(in[0], in[1], in[2], c)
	if a.Packed {
		y = y.SwapAxes(1, 2)
	}
	g := noise(y.Shape()...)
	if a.Computed {
		g = tensor.OnesLike(y)
	}
	return append([]*tensor.Tensor{y}, tensor.VJP(y, g, leaves...)...)
}

func (a attentionTrial) check(t *testing.T) {
	read := func(ts []*tensor.Tensor) (all [][]float64) {
		require.NoError(t, tensor.Eval(ts...))
		for _, x := range ts {
			values, err := tensor.Read[float64](x)
			require.NoError(t, err)
			all = append(all, values)
		}
		return all
	}
	cpu, err := tensor.OpenDevice("cpu")
	require.NoError(t, err)
	want, got := read(a.results(cpu, cpu, tensor.Float64)), read(a.results(cpu, defaultDevice(t), a.DType))
	epsilon := map[tensor.DType]float64{tensor.BF16: 0x1p-8, tensor.F16: 0x1p-11, tensor.Float32: 0x1p-20}[a.DType]
	for i := range want {
		// Rounding errors are those of terms of about 1, even where the terms cancel.
		squares, errors, largest, worst := 0.01*float64(len(want[i])), 0.0, 1.0, 0.0
		for j, v := range want[i] {
			off := math.Abs(got[i][j] - v)
			squares, errors, largest, worst = squares+v*v, errors+off*off, max(largest, math.Abs(v)), max(worst, off)
		}
		assert.Less(t, math.Sqrt(errors/squares), 2*epsilon, "the whole of result %d of %+v", i, a)
		assert.Less(t, worst/largest, 4*epsilon, "the worst element of result %d of %+v", i, a)
	}
	assert.True(t, assert.ObjectsAreEqual(got, read(a.results(cpu, defaultDevice(t), a.DType))), "a second run differs for %+v", a)
}

func TestAttentionAgreesWithFloat64(t *testing.T) {
	trials := []attentionTrial{
		{DType: tensor.BF16, Batch: 1, KVHeads: 2, Group: 1, Queries: 384, Keys: 384, Size: 64, ValueSize: 64, Causal: true, Packed: true},
		{DType: tensor.BF16, Batch: 2, KVHeads: 2, Group: 1, Queries: 64, Keys: 64, Size: 32, ValueSize: 32, Causal: true, Packed: true},
		{DType: tensor.F16, Batch: 1, KVHeads: 1, Group: 2, Queries: 200, Keys: 512, Size: 128, ValueSize: 128, Causal: true, Offset: 30, Frozen: 7},
		{DType: tensor.BF16, Batch: 1, KVHeads: 1, Group: 1, Queries: 150, Keys: 150, Size: 16, ValueSize: 16, Biased: true, Lift: 8192},
		// These two have more jobs than a large card has processors.
		{DType: tensor.F16, Batch: 7, KVHeads: 10, Group: 1, Queries: 130, Keys: 130, Size: 8, ValueSize: 8, Causal: true},
		{DType: tensor.BF16, Batch: 5, KVHeads: 9, Group: 1, Queries: 140, Keys: 140, Size: 40, ValueSize: 8, Causal: true},
		{DType: tensor.BF16, Batch: 1, KVHeads: 1, Group: 2, Queries: 70, Keys: 300, Size: 256, ValueSize: 256, Frozen: 7},
		{DType: tensor.Float32, Batch: fillingJobs, KVHeads: 1, Group: 1, Queries: 70, Keys: 63, Size: 8, ValueSize: 16, Causal: true},
	}
	for seed := range uint64(*attentions) {
		trials = append(trials, randomAttention(seed))
	}
	for i, a := range trials {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			a.check(t)
		})
	}
}

func TestAttentionPassesOnAnInfiniteValue(t *testing.T) {
	const queries, keys, size = 70, 63, 8
	q, k := tensor.NewRand(1).Normal(fillingJobs, queries, size), tensor.NewRand(2).Normal(fillingJobs, keys, size)
	values := slices.Repeat([]float32{1}, keys*size)
	values[5*size+3] = float32(math.Inf(1))
	v := tensor.From(values, 1, keys, size).Add(tensor.Zeros(fillingJobs, 1, 1))
	for i, y := range read[float64](t, tensor.Attention(q, k, v, tensor.AttentionConfig{})) {
		if i%size == 3 {
			require.Equal(t, math.Inf(1), y)
		} else {
			require.InDelta(t, 1, y, 2e-6)
		}
	}
}

// Scores this large are thousands apart, so the backward pass must find each to the last bit.
func TestAttentionRecomputesHugeScoresAlike(t *testing.T) {
	const queries, keys, size = 70, 63, 16
	r := tensor.NewRand(1)
	q, k, v := r.Normal(fillingJobs, queries, size).MulScalar(1e5), r.Normal(fillingJobs, keys, size).MulScalar(1e5), r.Normal(fillingJobs, keys, size)
	require.NoError(t, tensor.Eval(q, k, v))
	weights := tensor.Grad(tensor.Attention(q, k, v, tensor.AttentionConfig{}).Sum(), v)[0].Sum(1)
	for _, total := range read[float64](t, weights) {
		require.InDelta(t, queries, total, 1e-3)
	}
}
