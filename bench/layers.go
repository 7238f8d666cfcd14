package main

import (
	"math"
	"slices"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

// layerPass is a layer's output and, given the output's gradient, those of its inputs and parameters.
// The reference is textbook formulas in float32 array ops, with no attention, convolution or norm of Weft's.
type layerPass struct {
	inputs     []*tensor.Tensor
	parameters []*tensor.Var
	cotangent  *tensor.Tensor
	forward    func(tx *tensor.Tx, in []*tensor.Tensor) *tensor.Tensor
	plain      func(leaves []*tensor.Tensor) *tensor.Tensor // takes the inputs and then the parameters
	separate   bool                                         // whether the batch's items never meet, so that only the last is checked
	kinked     bool                                         // whether it has ReLUs
}

func (p layerPass) job(w workload, via string) (*job, error) {
	arguments := append([]*tensor.Tensor{p.cotangent}, p.inputs...)
	run := runner(via, func(tx *tensor.Tx, in []*tensor.Tensor) []*tensor.Tensor {
		tx.SetTraining(true)
		tx.SetPrecision(w.dtype())
		y, leaves := p.forward(tx, in[1:]), slices.Clone(in[1:])
		for _, v := range p.parameters {
			leaves = append(leaves, tx.Get(v))
		}
		return append([]*tensor.Tensor{y}, tensor.VJP(y, in[0], leaves...)...)
	})
	return &job{
		step: func() (*tensor.Tensor, error) {
			results, err := run(arguments)
			if err != nil {
				return nil, err
			}
			for _, t := range results[1:] {
				drop(t)
			}
			return results[0], nil
		},
		check: func() error {
			results, err := run(arguments)
			if err != nil {
				return err
			}
			return p.check(results, tolerances[w.dtype()])
		},
	}, tensor.Eval(arguments...)
}

func (p layerPass) check(results []*tensor.Tensor, tolerance float64) error {
	checked := func(ts ...*tensor.Tensor) (parts []*tensor.Tensor) {
		for _, t := range ts {
			if p.separate {
				t = t.Slice(0, -1, tensor.End)
			}
			parts = append(parts, t.Cast(tensor.Float32))
		}
		return parts
	}
	leaves := append(checked(p.inputs...), tensor.Snapshot(p.parameters...)...)
	y := p.plain(leaves)
	got, want := checked(results...), append([]*tensor.Tensor{y}, tensor.VJP(y, checked(p.cotangent)[0], leaves...)...)
	if err := tensor.Eval(want...); err != nil {
		return err
	}
	if err := compareWhole("output", got[:1], want[:1], tolerance); err != nil {
		return err
	}
	if p.kinked {
		// An error of ε takes about that share of the ReLUs past zero, which moves a gradient by √ε.
		tolerance = math.Sqrt(tolerance)
	}
	return compareWhole("gradient", got[1:], want[1:], tolerance)
}

// attention is causal. Sizes are the batch, the heads, the length and the head size.
func attention(w workload, via string) (*job, error) {
	noise := func() *tensor.Tensor { return tensor.NormalOf(w.dtype(), w.Sizes...) }
	length, size := w.Sizes[2], w.Sizes[3]
	return layerPass{
		inputs: []*tensor.Tensor{noise(), noise(), noise()}, cotangent: noise(), separate: true,
		forward: func(tx *tensor.Tx, in []*tensor.Tensor) *tensor.Tensor {
			return nn.Attention(tx, in[0], in[1], in[2], nn.AttentionConfig{Causal: true})
		},
		plain: func(in []*tensor.Tensor) *tensor.Tensor {
			future := tensor.Full(tensor.Float32, math.Inf(-1), length, length).Triu(1)
			return in[0].MatMul(in[1].T()).DivScalar(math.Sqrt(float64(size))).Add(future).Softmax(-1).MatMul(in[2])
		},
	}.job(w, via)
}

// convolution has no bias, and is padded by half its filter. Sizes are the batch, the side of an image, the
// channels in, the side of a filter, the stride and the channels out. With no channels out it is depthwise.
func convolution(w workload, via string) (*job, error) {
	batch, side, in, filter, stride := w.Sizes[0], w.Sizes[1], w.Sizes[2], w.Sizes[3], w.Sizes[4]
	out, groups, places := in, in, (side+filter/2*2-filter)/stride+1
	if len(w.Sizes) > 5 {
		out, groups = w.Sizes[5], 1
	}
	layer := unbiasedConv(in, out, filter, stride, groups)
	return layerPass{
		inputs: []*tensor.Tensor{tensor.NormalOf(w.dtype(), batch, in, side, side)}, parameters: nn.Parameters(layer),
		cotangent: tensor.NormalOf(w.dtype(), batch, out, places, places),
		forward:   func(tx *tensor.Tx, in []*tensor.Tensor) *tensor.Tensor { return layer.Forward(tx, in[0]) },
		plain:     func(in []*tensor.Tensor) *tensor.Tensor { return plainConv(in[0], in[1], stride) },
	}.job(w, via)
}

func unbiasedConv(in, out, filter, stride, groups int) *nn.Conv {
	layer := nn.NewConv2d(in, out, filter, filter, tensor.ConvConfig{Stride: []int{stride}, Padding: []int{filter / 2}, Groups: groups})
	layer.Bias = nil
	return layer
}

// plainConv multiplies the weights by shifted copies of x, which it takes along one axis and then the other.
func plainConv(x, weight *tensor.Tensor, stride int) *tensor.Tensor {
	filter, groups := weight.Dim(-1), x.Dim(1)/weight.Dim(1)
	for i, axis := range []int{-2, -1} {
		x = x.Pad(axis, filter/2, filter/2, 0)
		shifted := make([]*tensor.Tensor, filter)
		for k := range shifted {
			shifted[k] = x.SliceStep(axis, k, x.Dim(axis)-filter+k+1, stride)
		}
		x = tensor.Stack(2+i, shifted...)
	}
	batch, side := x.Dim(0), x.Dim(-1)
	y := weight.Reshape(groups, weight.Dim(0)/groups, -1).MatMul(x.Reshape(batch, groups, -1, side*side))
	return y.Reshape(batch, -1, side, side)
}

// resnetBlock is ResNet's basic block in training. Sizes are the batch, the side of an image and the channels.
func resnetBlock(w workload, via string) (*job, error) {
	channels := w.Sizes[2]
	branch := nn.Sequential{
		unbiasedConv(channels, channels, 3, 1, 1), nn.NewBatchNorm(channels), nn.Activation(nn.ReLU),
		unbiasedConv(channels, channels, 3, 1, 1), nn.NewBatchNorm(channels),
	}
	noise := func() *tensor.Tensor { return tensor.NormalOf(w.dtype(), w.Sizes[0], channels, w.Sizes[1], w.Sizes[1]) }
	normalized := func(x *tensor.Tensor, p []*tensor.Tensor) *tensor.Tensor {
		x = plainConv(x, p[0], 1)
		x = x.Sub(x.MeanKeep(0, 2, 3))
		return x.Div(x.Square().MeanKeep(0, 2, 3).AddScalar(1e-5).Sqrt()).Mul(p[1].Reshape(-1, 1, 1)).Add(p[2].Reshape(-1, 1, 1))
	}
	return layerPass{
		inputs: []*tensor.Tensor{noise()}, parameters: nn.Parameters(branch), cotangent: noise(), kinked: true,
		forward: func(tx *tensor.Tx, in []*tensor.Tensor) *tensor.Tensor {
			return nn.ReLU(branch.Forward(tx, in[0]).Add(in[0]))
		},
		plain: func(in []*tensor.Tensor) *tensor.Tensor {
			return normalized(normalized(in[0], in[1:]).MaximumScalar(0), in[4:]).Add(in[0]).MaximumScalar(0)
		},
	}.job(w, via)
}
