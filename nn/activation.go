package nn

import (
	"errors"
	"math"

	"github.com/weft/weft/tensor"
)

// Activation makes a Layer of a function, such as ReLU or (*tensor.Tensor).Flatten.
type Activation func(*tensor.Tensor) *tensor.Tensor

// Forward returns f(x).
func (f Activation) Forward(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	if f == nil {
		return tensor.Fail("Activation", errors.New("the function is nil"), x)
	}
	return f(x)
}

// ReLU returns max(x, 0).
func ReLU(x *tensor.Tensor) *tensor.Tensor { return x.ReLU() }

// Sigmoid returns 1 / (1 + e⁻ˣ).
func Sigmoid(x *tensor.Tensor) *tensor.Tensor { return x.Sigmoid() }

// Tanh returns the hyperbolic tangent.
func Tanh(x *tensor.Tensor) *tensor.Tensor { return x.Tanh() }

// GELU returns x times the normal distribution function of x.
func GELU(x *tensor.Tensor) *tensor.Tensor {
	return precisely("GELU", x, func(x *tensor.Tensor) *tensor.Tensor {
		return x.MulScalar(0.5).Mul(x.MulScalar(1 / math.Sqrt2).Erf().AddScalar(1))
	})
}

// GELUTanh is the approximation of GELU that GPT-2 uses, PyTorch's approximate="tanh".
func GELUTanh(x *tensor.Tensor) *tensor.Tensor {
	const slope, cubic = math.Sqrt2 / math.SqrtPi, 0.044715 * math.Sqrt2 / math.SqrtPi
	gate := func(x *tensor.Tensor) *tensor.Tensor {
		return x.Mul(x.Mul(x).MulScalar(cubic).AddScalar(slope)).Tanh().AddScalar(1).MulScalar(0.5)
	}
	return precisely("GELUTanh", x, func(x *tensor.Tensor) *tensor.Tensor {
		// In terms of the gate alone, the gradient takes half the arithmetic.
		return x.Mul(gate(x)).WithGrad(func(g, _ *tensor.Tensor, in []*tensor.Tensor) []*tensor.Tensor {
			x, open := in[0], gate(in[0])
			steepness := x.Mul(x).MulScalar(6 * cubic).AddScalar(2 * slope)
			return []*tensor.Tensor{g.Mul(open.Add(open.Mul(one.Sub(open)).Mul(x).Mul(steepness)))}
		}, x)
	})
}

// SiLU returns x · Sigmoid(x).
func SiLU(x *tensor.Tensor) *tensor.Tensor {
	return precisely("SiLU", x, func(x *tensor.Tensor) *tensor.Tensor { return x.Mul(x.Sigmoid()) })
}

// Softplus returns log(1 + eˣ).
func Softplus(x *tensor.Tensor) *tensor.Tensor { return x.LogAddExp(zero) }

// LogSigmoid returns the logarithm of Sigmoid, accurately even where that is 0.
func LogSigmoid(x *tensor.Tensor) *tensor.Tensor {
	return precisely("LogSigmoid", x, func(x *tensor.Tensor) *tensor.Tensor { return Softplus(x.Neg()).Neg() })
}

// Mish returns x · tanh(Softplus(x)).
func Mish(x *tensor.Tensor) *tensor.Tensor {
	return precisely("Mish", x, func(x *tensor.Tensor) *tensor.Tensor { return x.Mul(Softplus(x).Tanh()) })
}

// Hardswish returns 0 up to -3, x from 3 on, and x(x+3)/6 between.
func Hardswish(x *tensor.Tensor) *tensor.Tensor {
	return precisely("Hardswish", x, func(x *tensor.Tensor) *tensor.Tensor {
		curve := x.Mul(x.MulScalar(1.0 / 6).AddScalar(0.5))
		return tensor.Where(x.LessEqualScalar(-3), zero, tensor.Where(x.LessScalar(3), curve, x))
	})
}

// LeakyReLU returns an activation that gives x above 0, and slope · x elsewhere. PyTorch's slope is 0.01.
func LeakyReLU(slope float64) Activation {
	return belowZero("LeakyReLU", func(x *tensor.Tensor) *tensor.Tensor { return x.MulScalar(slope) })
}

// ELU returns an activation that gives x above 0, and alpha · (eˣ - 1) elsewhere. PyTorch's alpha is 1.
func ELU(alpha float64) Activation {
	return belowZero("ELU", func(x *tensor.Tensor) *tensor.Tensor {
		// Clipped, or an overflow in the branch not taken would make the gradient NaN.
		return x.ClipScalar(math.Inf(-1), 0).Expm1().MulScalar(alpha)
	})
}

func belowZero(op string, f Activation) Activation {
	return func(x *tensor.Tensor) *tensor.Tensor {
		return precisely(op, x, func(x *tensor.Tensor) *tensor.Tensor { return tensor.Where(x.GreaterScalar(0), x, f(x)) })
	}
}
