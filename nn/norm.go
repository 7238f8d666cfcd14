package nn

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/tensor"
)

// LayerNorm standardises the last axes of its input, then scales and shifts them.
type LayerNorm struct {
	Weight, Bias *tensor.Var // either may be nil
	Shape        []int       // of those axes
	Eps          float64
}

// NewLayerNorm returns a layer for last axes of that shape, with an Eps of 1e-5.
func NewLayerNorm(shape ...int) *LayerNorm {
	return &LayerNorm{filled(1, shape...), filled(0, shape...), slices.Clone(shape), 1e-5}
}

// Forward normalises x.
func (l *LayerNorm) Forward(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	if l == nil {
		return tensor.Fail("LayerNorm", errNilLayer, x)
	}
	return overLastAxes("LayerNorm", x, l.Shape, func(x *tensor.Tensor, axes []int) *tensor.Tensor {
		y, _, _ := standardize(x, axes, l.Eps)
		return affine(tx, y, l.Weight, l.Bias, l.Shape)
	})
}

// RMSNorm divides the last axes of its input by their root mean square, then scales them.
type RMSNorm struct {
	Weight *tensor.Var // may be nil
	Shape  []int       // of those axes
	Eps    float64
}

// NewRMSNorm returns a layer for last axes of that shape, whose Eps is float32's machine epsilon.
func NewRMSNorm(shape ...int) *RMSNorm {
	return &RMSNorm{filled(1, shape...), slices.Clone(shape), 0x1p-23}
}

// Forward normalises x.
func (l *RMSNorm) Forward(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	if l == nil {
		return tensor.Fail("RMSNorm", errNilLayer, x)
	}
	return overLastAxes("RMSNorm", x, l.Shape, func(x *tensor.Tensor, axes []int) *tensor.Tensor {
		return affine(tx, overDeviation(x, x.Square().MeanKeep(axes...), l.Eps), l.Weight, nil, l.Shape)
	})
}

// GroupNorm standardises groups of channels in each example, then scales and shifts each channel.
type GroupNorm struct {
	Weight, Bias *tensor.Var // [channels]; either may be nil
	Groups       int
	Eps          float64
}

// NewGroupNorm returns a layer with an Eps of 1e-5. groups must divide channels.
func NewGroupNorm(groups, channels int) *GroupNorm {
	return &GroupNorm{filled(1, channels), filled(0, channels), groups, 1e-5}
}

// Forward normalises x, which is [batch, channels, ...].
func (l *GroupNorm) Forward(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	if l == nil {
		return tensor.Fail("GroupNorm", errNilLayer, x)
	}
	if x.Rank() < 2 || l.Groups < 1 || x.Dim(1)%l.Groups != 0 {
		return tensor.Fail("GroupNorm", fmt.Errorf("it needs [batch, channels, ...], with channels that divide into %d groups", l.Groups), x)
	}
	return precisely("GroupNorm", x, func(x *tensor.Tensor) *tensor.Tensor {
		y, _, _ := standardize(x.Reshape(x.Dim(0), l.Groups, x.Size()/max(x.Dim(0), 1)/l.Groups), []int{2}, l.Eps)
		return affine(tx, y.Reshape(x.Shape()...), l.Weight, l.Bias, channelShape(x))
	})
}

// BatchNorm standardises each channel, then scales and shifts it. In training mode
// it uses the batch's statistics and updates running ones, which it uses otherwise.
type BatchNorm struct {
	Weight, Bias            *tensor.Var // [channels]; either may be nil
	RunningMean, RunningVar *tensor.Var `nn:",buffer"`
	NumBatchesTracked       *tensor.Var `nn:",buffer"`
	Eps                     float64
	Momentum                float64 // each batch's share in the running statistics
}

// NewBatchNorm returns a layer with an Eps of 1e-5 and a Momentum of 0.1. It
// stands for PyTorch's BatchNorm1d, BatchNorm2d and BatchNorm3d.
func NewBatchNorm(channels int) *BatchNorm {
	return &BatchNorm{
		Weight: filled(1, channels), Bias: filled(0, channels), RunningMean: filled(0, channels), RunningVar: filled(1, channels),
		NumBatchesTracked: tensor.NewVar(tensor.Full(tensor.Int64, 0)), Eps: 1e-5, Momentum: 0.1,
	}
}

// Forward normalises x, which is [batch, channels, ...].
func (l *BatchNorm) Forward(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	if l == nil {
		return tensor.Fail("BatchNorm", errNilLayer, x)
	}
	if mean := tx.Get(l.RunningMean); x.Rank() < 2 || mean.Err() != nil || x.Dim(1) != mean.Size() {
		return tensor.Fail("BatchNorm", fmt.Errorf("it needs [batch, %d, ...]", mean.Size()), x, mean)
	}
	return precisely("BatchNorm", x, func(x *tensor.Tensor) *tensor.Tensor {
		shape := channelShape(x)
		if tx.Training() {
			return affine(tx, l.train(tx, x), l.Weight, l.Bias, shape)
		}
		y := overDeviation(x.Sub(shaped(tx, l.RunningMean, x, shape)), shaped(tx, l.RunningVar, x, shape), l.Eps)
		return affine(tx, y, l.Weight, l.Bias, shape)
	})
}

func (l *BatchNorm) train(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	count := float64(x.Size() / max(x.Dim(1), 1))
	if count < 2 {
		return tensor.Fail("BatchNorm", errors.New("training needs more than one value in each channel"), x)
	}
	if !isProbability(l.Momentum) {
		return tensor.Fail("BatchNorm", fmt.Errorf("the momentum %v is not in [0, 1]", l.Momentum), x)
	}
	axes := append(lastAxes(x.Rank()-2), 0)
	y, mean, variance := standardize(x, axes, l.Eps)
	track := func(v *tensor.Var, seen *tensor.Tensor) {
		tx.Set(v, widened(tx.Get(v)).MulScalar(1-l.Momentum).Add(seen.Detach().Flatten().MulScalar(l.Momentum)).Cast(v.DType()))
	}
	track(l.RunningMean, mean)
	track(l.RunningVar, variance.MulScalar(count/(count-1)))
	if l.NumBatchesTracked != nil {
		tx.Set(l.NumBatchesTracked, tx.Get(l.NumBatchesTracked).Add(one))
	}
	// Both of these means come from one pass over the batch. Those of the derived gradient would take two.
	return y.WithGrad(func(g, y *tensor.Tensor, in []*tensor.Tensor) []*tensor.Tensor {
		_, _, variance := standardize(in[0], axes, l.Eps)
		return []*tensor.Tensor{overDeviation(g.Sub(g.MeanKeep(axes...)).Sub(y.Mul(g.Mul(y).MeanKeep(axes...))), variance, l.Eps)}
	}, x)
}

func filled(value float64, shape ...int) *tensor.Var {
	return tensor.NewVar(tensor.Full(tensor.Float32, value, shape...))
}

func overLastAxes(op string, x *tensor.Tensor, shape []int, f func(x *tensor.Tensor, axes []int) *tensor.Tensor) *tensor.Tensor {
	if len(shape) == 0 {
		return tensor.Fail(op, errors.New("the layer's Shape is empty"), x)
	}
	if x.Rank() < len(shape) || !slices.Equal(x.Shape()[x.Rank()-len(shape):], shape) {
		return tensor.Fail(op, fmt.Errorf("the last axes must have the shape %v", shape), x)
	}
	return precisely(op, x, func(x *tensor.Tensor) *tensor.Tensor { return f(x, lastAxes(len(shape))) })
}

func lastAxes(count int) []int {
	axes := make([]int, count)
	for i := range axes {
		axes[i] = i - count
	}
	return axes
}

// channelShape is how a value for each channel broadcasts against x.
func channelShape(x *tensor.Tensor) []int {
	return append([]int{x.Dim(1)}, slices.Repeat([]int{1}, x.Rank()-2)...)
}

func standardize(x *tensor.Tensor, axes []int, eps float64) (y, mean, variance *tensor.Tensor) {
	mean = x.MeanKeep(axes...)
	centered := x.Sub(mean)
	variance = centered.Square().MeanKeep(axes...)
	return overDeviation(centered, variance, eps), mean, variance
}

func overDeviation(x, variance *tensor.Tensor, eps float64) *tensor.Tensor {
	if !isSpread(eps) {
		return tensor.Fail("norm", fmt.Errorf("the layer's Eps is %v, not 0 or more", eps), x)
	}
	return x.Mul(variance.AddScalar(eps).Rsqrt())
}

func affine(tx *tensor.Tx, x *tensor.Tensor, weight, bias *tensor.Var, shape []int) *tensor.Tensor {
	if weight != nil {
		x = x.Mul(shaped(tx, weight, x, shape))
	}
	if bias != nil {
		x = x.Add(shaped(tx, bias, x, shape))
	}
	return x
}

// shaped returns v's value in a shape, with like's type.
func shaped(tx *tensor.Tx, v *tensor.Var, like *tensor.Tensor, shape []int) *tensor.Tensor {
	return tx.Get(v).Cast(like.DType()).Reshape(shape...)
}
