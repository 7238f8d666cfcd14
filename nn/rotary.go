package nn

import (
	"errors"
	"fmt"
	"math"

	"github.com/weft/weft/tensor"
)

// Rotary encodes positions by turning pairs of a query's or key's elements.
type Rotary struct {
	// Frequencies is a vector of the angle, in radians, by which each pair turns
	// from one position to the next. Dividing it stretches the context.
	Frequencies *tensor.Tensor
	// Interleaved pairs neighbours, as Meta's Llama and GGUF files do. Otherwise
	// the first half pairs with the second, as in Hugging Face's Llama.
	Interleaved bool
}

// NewRotary turns the first size elements of each head. Pair i has the frequency base^(-2i/size).
func NewRotary(size int, base float64) Rotary {
	if size < 2 || size%2 != 0 || base == 0 || !isSpread(base) {
		return Rotary{Frequencies: tensor.Fail("NewRotary", fmt.Errorf("it needs an even size and a base above 0, not %d and %v", size, base))}
	}
	exponents := tensor.Arange(size / 2).Cast(tensor.Float64).MulScalar(-2 / float64(size))
	return Rotary{Frequencies: exponents.MulScalar(math.Log(base)).Exp().Cast(tensor.Float32)}
}

// Llama3 returns r with Llama 3's scaling. Pairs that turn fewer than low times in
// originalLength positions slow down by factor, those that turn more than high
// times stay as they are, and the rest are blended. Llama 3.1 has 8, 1, 4 and 8192.
func (r Rotary) Llama3(factor, low, high float64, originalLength int) Rotary {
	if valid := factor > 0 && low < high && originalLength > 0; !valid {
		r.Frequencies = tensor.Fail("Llama3", fmt.Errorf(
			"it needs a factor and a length above 0, and low below high, not %v, %d, %v and %v", factor, originalLength, low, high))
		return r
	}
	turns := r.Frequencies.MulScalar(float64(originalLength) / (2 * math.Pi))
	kept := turns.SubScalar(low).DivScalar(high-low).ClipScalar(0, 1)
	r.Frequencies = r.Frequencies.Mul(kept.Add(one.Sub(kept).DivScalar(factor)))
	return r
}

// Apply turns x, which is [..., length, size]. positions broadcasts to x's shape
// less its last axis, so it is usually [length]. Elements beyond the pairs are unchanged.
func (r Rotary) Apply(x, positions *tensor.Tensor) *tensor.Tensor {
	pairs := r.Frequencies.Size()
	switch {
	case r.Frequencies == nil:
		return tensor.Fail("Rotary", errors.New("it has no Frequencies; use NewRotary"), x)
	case r.Frequencies.Rank() != 1 || x.Rank() == 0 || x.Dim(-1) < 2*pairs:
		return tensor.Fail("Rotary", errors.New("it needs a vector of frequencies, and a last axis at least twice as long"), x, r.Frequencies)
	case !broadcastsTo(positions.Shape(), x.Shape()[:x.Rank()-1]):
		return tensor.Fail("Rotary", errors.New("the positions must broadcast to the axes before the last"), x, positions)
	}
	return precisely("Rotary", x, func(x *tensor.Tensor) *tensor.Tensor {
		d, axis, split := x.DType(), -2, []int{2, pairs}
		if r.Interleaved {
			axis, split = -1, []int{pairs, 2}
		}
		angles := positions.Cast(d).ExpandDims(-1).Mul(r.Frequencies.Cast(d)).ExpandDims(axis)
		signs := tensor.ArangeStep(d, -1, 2, 2).ExpandDims(0).SwapAxes(-1, axis)
		paired := reshapeLast(x.Slice(-1, 0, 2*pairs), 1, split...)
		turned := reshapeLast(paired.Mul(angles.Cos()).Add(paired.Flip(axis).Mul(angles.Sin().Mul(signs))), 2, 2*pairs)
		if x.Dim(-1) == 2*pairs {
			return turned
		}
		return tensor.Concat(-1, turned, x.Slice(-1, 2*pairs, tensor.End))
	})
}
