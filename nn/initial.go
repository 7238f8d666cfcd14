package nn

import (
	"fmt"
	"math"

	"github.com/weft/weft/tensor"
)

// Uniform draws from [low, high). Like the other initialisers it returns a lazy
// Float32 tensor for [tensor.NewVar], from the generator that [tensor.Seed] restarts.
func Uniform(low, high float64, shape ...int) *tensor.Tensor {
	if !isSpread(high - low) {
		return tensor.Fail("Uniform", fmt.Errorf("cannot draw from [%v, %v)", low, high))
	}
	return tensor.Uniform(shape...).MulScalar(high - low).AddScalar(low)
}

// Normal draws from a normal distribution with mean 0.
func Normal(std float64, shape ...int) *tensor.Tensor {
	if !isSpread(std) {
		return tensor.Fail("Normal", fmt.Errorf("the standard deviation cannot be %v", std))
	}
	return tensor.Normal(shape...).MulScalar(std)
}

// XavierUniform draws a weight [out, in, ...] with variance gain² · 2 / (fan in + fan out).
func XavierUniform(gain float64, shape ...int) *tensor.Tensor {
	return scaled("XavierUniform", uniformWithStd, gain, 0.5, shape)
}

// XavierNormal is XavierUniform with a normal distribution.
func XavierNormal(gain float64, shape ...int) *tensor.Tensor {
	return scaled("XavierNormal", Normal, gain, 0.5, shape)
}

// KaimingUniform draws a weight [out, in, ...] with variance gain² / fan in. The gain for ReLU is √2.
func KaimingUniform(gain float64, shape ...int) *tensor.Tensor {
	return scaled("KaimingUniform", uniformWithStd, gain, 0, shape)
}

// KaimingNormal is KaimingUniform with a normal distribution.
func KaimingNormal(gain float64, shape ...int) *tensor.Tensor {
	return scaled("KaimingNormal", Normal, gain, 0, shape)
}

// scaled draws with variance gain² over a weighted mean of the two fans.
func scaled(op string, draw func(float64, ...int) *tensor.Tensor, gain, outShare float64, shape []int) *tensor.Tensor {
	if len(shape) < 2 || !isSpread(gain) {
		return tensor.Fail(op, fmt.Errorf("it needs a gain of 0 or more and a shape [out, in, ...], not %v and %v", gain, shape))
	}
	fan := outShare*float64(shape[0]) + (1-outShare)*float64(shape[1])
	for _, length := range shape[2:] {
		fan *= float64(length)
	}
	return draw(gain/math.Sqrt(max(fan, 1)), shape...)
}

func uniformWithStd(std float64, shape ...int) *tensor.Tensor {
	return Uniform(-math.Sqrt(3)*std, math.Sqrt(3)*std, shape...)
}

// fanInUniform is how PyTorch's linear and recurrent layers start.
func fanInUniform(fanIn int, shape ...int) *tensor.Tensor {
	bound := 1 / math.Sqrt(float64(max(fanIn, 1)))
	return Uniform(-bound, bound, shape...)
}

func isSpread(v float64) bool { return v >= 0 && !math.IsInf(v, 1) }
