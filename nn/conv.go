package nn

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/tensor"
)

// Conv is a convolution, or a transposed one, in as many dimensions as its Weight has after the first two.
type Conv struct {
	Weight *tensor.Var // [out, in/groups, ...], or if Transposed [in, out/groups, ...]
	Bias   *tensor.Var // [out], or nil for none
	tensor.ConvConfig
	Transposed bool
}

// NewConv1d returns a layer for [batch, in, length]. As in PyTorch, its weights and bias are
// uniform within ±1/√n, where n is the size of Weight without its first axis.
func NewConv1d(in, out, size int, c tensor.ConvConfig) *Conv {
	return newConv("NewConv1d", c, false, in, out, size)
}

// NewConv2d is NewConv1d for [batch, in, height, width], with filters of that height and width.
func NewConv2d(in, out, height, width int, c tensor.ConvConfig) *Conv {
	return newConv("NewConv2d", c, false, in, out, height, width)
}

// NewConvTranspose1d is NewConv1d for [tensor.Tensor.ConvTranspose1d].
func NewConvTranspose1d(in, out, size int, c tensor.ConvConfig) *Conv {
	return newConv("NewConvTranspose1d", c, true, in, out, size)
}

// NewConvTranspose2d is NewConv2d for [tensor.Tensor.ConvTranspose2d].
func NewConvTranspose2d(in, out, height, width int, c tensor.ConvConfig) *Conv {
	return newConv("NewConvTranspose2d", c, true, in, out, height, width)
}

func newConv(op string, c tensor.ConvConfig, transposed bool, in, out int, size ...int) *Conv {
	groups := max(c.Groups, 1)
	if c.Groups < 0 || min(in, out, slices.Min(size)) < 1 || in%groups != 0 || out%groups != 0 {
		cause := fmt.Errorf("it needs a positive size, and positive channels that %d groups divide, not %v, %d and %d", groups, size, in, out)
		return &Conv{Weight: badVar(op, cause)}
	}
	shape := append([]int{out, in / groups}, size...)
	if transposed {
		shape[0], shape[1] = in, out/groups
	}
	fanIn := 1
	for _, length := range shape[1:] {
		fanIn *= length
	}
	return &Conv{tensor.NewVar(fanInUniform(fanIn, shape...)), tensor.NewVar(fanInUniform(fanIn, out)), c, transposed}
}

// Forward convolves x, which may lack the batch axis.
func (c *Conv) Forward(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	if c == nil {
		return tensor.Fail("Conv", errNilLayer, x)
	}
	w := tx.Get(c.Weight)
	if !x.DType().IsFloat() || w.Rank() != 3 && w.Rank() != 4 {
		return tensor.Fail("Conv", errors.New("it needs floats, and a weight of rank 3 or 4"), x, w)
	}
	x = tx.Autocast(x)
	convolve := [2]func(*tensor.Tensor, tensor.ConvConfig) *tensor.Tensor{x.Conv1d, x.Conv2d}
	if c.Transposed {
		convolve[0], convolve[1] = x.ConvTranspose1d, x.ConvTranspose2d
	}
	y := convolve[w.Rank()-3](w.Cast(x.DType()), c.ConvConfig)
	if c.Bias == nil {
		return y
	}
	bias := tx.Get(c.Bias).Reshape([]int{-1, 1, 1}[:w.Rank()-1]...)
	if y.Rank() == w.Rank() {
		// Its gradient then sums over the batch first: many short sums, not one long one for each channel.
		bias = bias.BroadcastTo(y.Shape()[1:]...).BroadcastTo(y.Shape()...)
	}
	return y.Add(bias.Cast(y.DType()))
}
