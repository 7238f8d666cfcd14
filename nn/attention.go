package nn

import (
	"slices"

	"github.com/weft/weft/tensor"
)

// AttentionConfig holds the options of [Attention]. They all combine, and the zero value has none.
type AttentionConfig struct {
	// Causal lets query i see only keys 0 to Offset+i.
	Causal bool
	// Offset is the position of the first query among the keys: one integer, or nil for 0.
	Offset *tensor.Tensor
	// Mask is true where a query may see a key. It broadcasts to [..., heads, queries, keys].
	Mask *tensor.Tensor
	// Bias is added to the scaled scores, and broadcasts as Mask does.
	Bias *tensor.Tensor
	// Scale multiplies the scores. If it is 0, they are divided by the square root of the head size.
	Scale float64
	// Dropout is the probability of zeroing each weight in training mode.
	Dropout float64
}

// Attention is [tensor.Attention] in the precision of tx, and with dropout in
// training mode. Outside a step tx may be nil.
func Attention(tx *tensor.Tx, q, k, v *tensor.Tensor, c AttentionConfig) *tensor.Tensor {
	q, k, v = tx.Autocast(q), tx.Autocast(k), tx.Autocast(v)
	config := tensor.AttentionConfig{Causal: c.Causal, Offset: c.Offset, Mask: c.Mask, Bias: c.Bias, Scale: c.Scale}
	y := tensor.Attention(q, k, v, config)
	if c.Dropout == 0 || !isProbability(c.Dropout) || !tx.Training() || y.Err() != nil {
		return Dropout{c.Dropout}.Forward(tx, y) // which at most refuses the probability
	}
	config.Keep = keptWeights(tx, c.Dropout, y.Shape()[:y.Rank()-1], k.Dim(-2))
	return tensor.Attention(q, k, v, config)
}

// keptWeights returns dropout's factor for each key of each row. Kernels work that out again
// wherever they need it, so it is a cheap hash of one draw for the row and one for the key.
func keptWeights(tx *tensor.Tx, p float64, rows []int, keys int) *tensor.Tensor {
	if p == 1 {
		return tensor.Scalar(0.0)
	}
	draw := func(shape ...int) *tensor.Tensor { return tx.Rand().Integers(0, 1<<32, shape...).Cast(tensor.Uint32) }
	// The multipliers are those of MurmurHash3's finalizer.
	x := draw(append(rows, 1)...).BitwiseXor(draw(keys)).Mul(tensor.Scalar[uint32](0x85ebca6b))
	x = x.BitwiseXor(x.ShiftRight(tensor.Scalar[uint32](15))).Mul(tensor.Scalar[uint32](0xc2b2ae35))
	return tensor.Where(x.Less(tensor.Scalar(uint32(p*(1<<32)))), zero, tensor.Scalar(1/(1-p)))
}

// reshapeLast gives a shape to the last count axes of x.
func reshapeLast(x *tensor.Tensor, count int, shape ...int) *tensor.Tensor {
	return x.Reshape(append(x.Shape()[:max(x.Rank()-count, 0)], shape...)...)
}

func broadcastsTo(from, to []int) bool {
	joint, err := tensor.BroadcastShapes(from, to)
	return err == nil && slices.Equal(joint, to)
}
