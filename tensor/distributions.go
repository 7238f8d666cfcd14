package tensor

import (
	"errors"
	"fmt"
	"math"

	"github.com/weft/weft/graph"
)

// Uniform is [Rand.Uniform] for the default generator. Inside a step, use tx.Rand instead, here and below.
func Uniform(shape ...int) *Tensor { return defaultRand.Uniform(shape...) }

// UniformOf is [Rand.UniformOf] for the default generator.
func UniformOf(d DType, shape ...int) *Tensor { return defaultRand.UniformOf(d, shape...) }

// Normal is [Rand.Normal] for the default generator.
func Normal(shape ...int) *Tensor { return defaultRand.Normal(shape...) }

// NormalOf is [Rand.NormalOf] for the default generator.
func NormalOf(d DType, shape ...int) *Tensor { return defaultRand.NormalOf(d, shape...) }

// Integers is [Rand.Integers] for the default generator.
func Integers(low, high int64, shape ...int) *Tensor {
	return defaultRand.Integers(low, high, shape...)
}

// Bernoulli is [Rand.Bernoulli] for the default generator.
func Bernoulli(p float64, shape ...int) *Tensor { return defaultRand.Bernoulli(p, shape...) }

// Categorical is [Rand.Categorical] for the default generator.
func Categorical(logits *Tensor) *Tensor { return defaultRand.Categorical(logits) }

// Permutation is [Rand.Permutation] for the default generator.
func Permutation(n int) *Tensor { return defaultRand.Permutation(n) }

// Uniform draws Float32 values from [0, 1), the same on every device.
func (r *Rand) Uniform(shape ...int) *Tensor { return r.floats("Uniform", Float32, shape, uniform) }

// UniformOf is Uniform for any float type.
func (r *Rand) UniformOf(d DType, shape ...int) *Tensor {
	return r.floats("UniformOf", d, shape, uniform)
}

// Normal draws Float32 values with mean 0 and variance 1. Devices may differ in their rounding.
func (r *Rand) Normal(shape ...int) *Tensor { return r.floats("Normal", Float32, shape, normal) }

// NormalOf is Normal for any float type.
func (r *Rand) NormalOf(d DType, shape ...int) *Tensor { return r.floats("NormalOf", d, shape, normal) }

// Integers draws Int64 values from [low, high), the same on every device.
func (r *Rand) Integers(low, high int64, shape ...int) *Tensor {
	if low >= high {
		return fail("Integers", fmt.Errorf("the range [%d, %d) is empty", low, high))
	}
	return r.draw("Integers", shape, func(bits *graph.Node) *graph.Node {
		count := graph.Bits(high - low)
		return add(uniformBelow(bits, count).Cast(Int64), spread(Int64, bits.Shape, graph.Bits(low)))
	})
}

// Bernoulli draws Bool values that are true with probability p, the same on every
// device. For probabilities held in a tensor, use Uniform(shape...).Less(p).
func (r *Rand) Bernoulli(p float64, shape ...int) *Tensor {
	if math.IsNaN(p) || p < 0 || p > 1 {
		return fail("Bernoulli", fmt.Errorf("the probability %v is not in [0, 1]", p))
	}
	return r.draw("Bernoulli", shape, func(bits *graph.Node) *graph.Node {
		return less(topBits(bits, 63), spread(Uint64, bits.Shape, graph.Bits(p*0x1p63)))
	})
}

// Categorical draws a position on the last axis of logits for each row, as Int64,
// with the probabilities logits.Softmax(-1). For several draws, broadcast logits first.
func (r *Rand) Categorical(logits *Tensor) *Tensor {
	if logits.Dim(-1) == 0 {
		return Fail("Categorical", errors.New("the logits need a last axis with at least one class"), logits)
	}
	bits := r.bits("Categorical", logits.shape())
	if bits.err != nil {
		return bits
	}
	return build("Categorical", func() (*graph.Node, error) {
		// The Gumbel-max trick. The noise is largest, and matters most, where u is finest.
		x, axis := wideFloat(logits.node), logits.Rank()-1
		u := positiveFraction(bits.node, 64, x.DType)
		wait := neg(log1p(neg(minimum(u, u.Like(1-0x1p-24)))))
		winner, err := positionOf(largest)(sub(lessPeak(x, axis), log(wait)), []int{axis})
		return winner.Reshape(x.Shape[:axis]), err
	}, logits, bits)
}

// Permutation returns 0, 1, ..., n-1 in a random order, as Int64, the same on every device.
func (r *Rand) Permutation(n int) *Tensor {
	if err := sortable(n); err != nil {
		return fail("Permutation", err)
	}
	return r.draw("Permutation", []int{n}, argSortKeys)
}

func (r *Rand) draw(op string, shape []int, f unaryFunc) *Tensor {
	t := r.bits(op, shape)
	if t.err != nil {
		return t
	}
	return t.wrap(f(t.node))
}

func (r *Rand) floats(op string, d DType, shape []int, f func(bits *graph.Node, d DType) *graph.Node) *Tensor {
	if !d.IsFloat() {
		return fail(op, errNotFloat(d))
	}
	return r.draw(op, shape, func(bits *graph.Node) *graph.Node { return f(bits, d).Cast(d) })
}

func topBits(bits *graph.Node, count int) *graph.Node {
	if count == 64 {
		return bits
	}
	top := shr(bits, bits.Like(float64(64-count)))
	if count <= 32 {
		return top.Cast(Uint32)
	}
	return top
}

// moreBits derives another random word from each of bits.
func moreBits(bits *graph.Node) *graph.Node {
	return graph.Map(graph.Random, bits, bits.Like(0), bits.Like(0))
}

var significantBits = [...]int{F16: 11, BF16: 8, Float32: 24, Float64: 53}

// uniform uses only as many bits as d holds, so nothing rounds, least of all up to 1.
func uniform(bits *graph.Node, d DType) *graph.Node {
	count := significantBits[d]
	return times(topBits(bits, count).Cast(graph.Widened(d)), math.Ldexp(1, -count))
}

// positiveFraction turns the top count bits into a float in (0, 1].
func positiveFraction(bits *graph.Node, count int, d DType) *graph.Node {
	return times(plus(topBits(bits, count).Cast(d), 0.5), math.Ldexp(1, -count))
}

// normal is the Box-Muller transform.
func normal(bits *graph.Node, d DType) *graph.Node {
	var u, turn *graph.Node
	if d == Float64 {
		u, turn = positiveFraction(bits, 64, d), uniform(moreBits(bits), d)
	} else {
		u, turn = positiveFraction(bits, 32, Float32), times(bits.Cast(Uint32).Cast(Float32), 0x1p-32)
	}
	return mul(sqrt(times(log(u), -2)), cos(times(turn, 2*math.Pi)))
}

// uniformBelow returns integers in [0, count) whose probabilities differ by at most one part in 2³².
func uniformBelow(bits *graph.Node, count graph.Bits) *graph.Node {
	n := spread(Uint64, bits.Shape, count)
	if count <= 1<<32 {
		return mod(bits, n)
	}
	// The whole part of n times a fraction of 128 bits.
	middle := mul(bits, n)
	carry := less(add(middle, mulHigh(moreBits(bits), n)), middle)
	return add(mulHigh(bits, n), carry.Cast(Uint64))
}

// mulHigh returns the upper half of the 128-bit product of uint64s.
func mulHigh(a, b *graph.Node) *graph.Node {
	inner := add(mul(highHalf(a), lowHalf(b)), highHalf(mul(lowHalf(a), lowHalf(b))))
	outer := add(mul(lowHalf(a), highHalf(b)), lowHalf(inner))
	return add(mul(highHalf(a), highHalf(b)), add(highHalf(inner), highHalf(outer)))
}

func highHalf(x *graph.Node) *graph.Node { return shr(x, x.Like(32)) }
func lowHalf(x *graph.Node) *graph.Node  { return and(x, x.Like(math.MaxUint32)) }
