package nn

import (
	"errors"
	"fmt"
	"math"

	"github.com/weft/weft/tensor"
)

// KVCache keeps one attention layer's keys and values from step to step. Passed
// to a compiled function by value, it lets each conversation bring its own to one plan.
type KVCache struct {
	Keys, Values *tensor.Var `nn:",buffer"` // [batch, heads, length, size]
}

// NewKVCache returns a cache of zeros with room for length positions.
func NewKVCache(d tensor.DType, batch, heads, length, size int) KVCache {
	zeros := func() *tensor.Var { return tensor.NewVar(tensor.Full(d, 0, batch, heads, length, size)) }
	return KVCache{zeros(), zeros()}
}

// Update writes k and v, which are [batch, heads, n, size], from position on, and
// returns the whole cache in their types. Attend to it with Causal and that
// position as the Offset, which hides the rest. If they do not fit, that run
// fails with [tensor.ErrIndex] and the cache is unchanged.
func (c KVCache) Update(tx *tensor.Tx, position, k, v *tensor.Tensor) (keys, values *tensor.Tensor) {
	write := func(cache *tensor.Var, part *tensor.Tensor) *tensor.Tensor {
		all := tx.Get(cache)
		if part.Rank() == 4 && all.Rank() == 4 && k.Dim(2) == v.Dim(2) &&
			part.Dim(0) == all.Dim(0) && part.Dim(1) == all.Dim(1) && part.Dim(3) == all.Dim(3) {
			all = all.UpdateAt(2, position, part)
		} else {
			all = tensor.Fail("KVCache", errors.New("the keys and values must be [batch, heads, n, size], like the cache"), k, v, all)
		}
		tx.Set(cache, all)
		return all.Cast(part.DType())
	}
	return write(c.Keys, k), write(c.Values, v)
}

// Sampler picks tokens on the device. The zero value is greedy.
type Sampler struct {
	// Temperature divides the logits. At 0 the likeliest token is picked.
	Temperature float64
	// TopK, unless it is 0, keeps only that many of the likeliest tokens.
	TopK int
	// TopP, unless it is 0, then keeps the fewest whose probabilities add up to it.
	TopP float64
}

// Sample returns an Int64 token for each row of logits, which is [..., vocabulary]. It draws from tx.Rand.
func (s Sampler) Sample(tx *tensor.Tx, logits *tensor.Tensor) *tensor.Tensor {
	count := logits.Dim(-1)
	switch {
	case !isSpread(s.Temperature) || s.TopK < 0 || !isProbability(s.TopP):
		return tensor.Fail("Sample", fmt.Errorf("it needs a Temperature and TopK of 0 or more and a TopP in [0, 1], not %+v", s), logits)
	case count == 0 || !logits.DType().IsFloat():
		return tensor.Fail("Sample", errors.New("it needs floats [..., vocabulary], with at least one token"), logits)
	case s.Temperature == 0:
		return logits.ArgMax(-1)
	}
	// With the peak at 0, even an infinite one, and the factor neither 0 nor infinite, no temperature makes a NaN.
	x := widened(logits)
	peak := x.MaxKeep(-1)
	x = tensor.Where(x.Equal(peak), zero, x.Sub(peak)).MulScalar(min(max(1/s.Temperature, 0x1p-100), 0x1p100))
	nucleus := s.TopP > 0 && s.TopP < 1
	if s.TopK > 0 && s.TopK < count {
		count = s.TopK
	} else if !nucleus {
		return tx.Rand().Categorical(x)
	}
	x, tokens := x.TopK(-1, count)
	if nucleus {
		likelier := x.Softmax(-1).CumSum(-1).Slice(-1, 0, -1).Pad(-1, 1, 0, -1)
		x = tensor.Where(likelier.LessScalar(s.TopP), x, tensor.Scalar(math.Inf(-1)))
	}
	return tokens.TakeAlong(-1, tx.Rand().Categorical(x).ExpandDims(-1)).Squeeze(-1)
}
