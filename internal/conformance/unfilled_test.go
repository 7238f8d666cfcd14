package conformance

import (
	"flag"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

var unfilled = flag.Int("unfilled", 3, "how many partly filled caches to check")

func TestAttentionDoesNotReadTheUnfilledPartOfACache(t *testing.T) {
	device, count := defaultDevice(t), *unfilled
	if device.Describe() == oracle(t).Describe() {
		t.Skip("the oracle multiplies every value by its weight")
	}
	cpu, err := tensor.OpenDevice("cpu")
	require.NoError(t, err)
	if device == cpu {
		count *= 8 // since it has nothing to compile
	}
	r := rand.New(rand.NewPCG(1, 2))
	for i := range count {
		d := randomDecoding(r)
		d.Batch, d.Length = min(d.Batch, 2), 150+d.Length%300
		if i%2 == 0 { // a prompt
			d.Queries, d.Size, d.Masked, d.Biased = 5+r.IntN(90), min(d.Size, 32), i%8 == 6, false
		}
		if i%8 == 2 { // for the matrix units
			d.DType, d.Size, d.ValueSize = tensor.BF16, 32, 16
		} else if i%7 == 0 {
			d.DType = tensor.Float64
		}
		position := r.IntN(d.Length - d.Queries)
		// noise has NaN from some position on, and is stored with its positions along any axis.
		noise := func(filled int, shape ...int) ([]float64, *tensor.Tensor) {
			values := make([]float64, tensor.Zeros(shape...).Size())
			for j := range values {
				if values[j] = math.Round(16*r.NormFloat64()) / 16; j/shape[3]%shape[2] >= filled {
					values[j] = math.NaN()
				}
			}
			axis := 1 + r.IntN(3)
			x := tensor.From(values, shape...).To(cpu).Cast(d.DType).SwapAxes(axis, 2)
			require.NoError(t, tensor.Eval(x))
			return values, x.To(device).SwapAxes(axis, 2)
		}
		queries, q := noise(d.Queries, d.Batch, d.KVHeads*d.Group, d.Queries, d.Size)
		keys, k := noise(position+d.Queries, d.Batch, d.KVHeads, d.Length, d.Size)
		values, v := noise(position+d.Queries, d.Batch, d.KVHeads, d.Length, d.ValueSize)
		biases, bias := noise(1, 1, 1, 1, d.Length)
		c := tensor.AttentionConfig{Causal: true, Offset: tensor.From([]int{position})}
		if d.Masked {
			c.Mask = bias.GreaterEqualScalar(0)
		}
		if d.Biased {
			c.Bias = bias
		}
		got, err := tensor.Read[float64](tensor.Attention(q, k, v, c))
		require.NoError(t, err)
		epsilon := map[tensor.DType]float64{tensor.BF16: 0x1p-8, tensor.F16: 0x1p-11, tensor.Float32: 0x1p-20, tensor.Float64: 0x1p-49}[d.DType]
		require.InDeltaSlice(t, d.want(queries, keys, values, biases, position), got, 8*epsilon, "%+v at %d", d, position)
	}
}
