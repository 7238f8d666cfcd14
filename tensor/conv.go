package tensor

import (
	"errors"
	"fmt"

	"github.com/weft/weft/graph"
)

// ConvConfig has the settings of a convolution. Its zero value has PyTorch's
// defaults. Each list has one number for each spatial axis, or one for all.
type ConvConfig struct {
	Stride   []int // 1 if empty
	Padding  []int // zeros on each side
	Dilation []int // distance between a filter's elements; 1 if empty
	// Groups splits the input and output channels into so many separate convolutions; 1 if 0.
	Groups int
	// Same pads so that the output is as large as the input. It needs a stride of 1 and no Padding.
	Same bool
	// OutputPadding lengthens the end of a transposed convolution's output, by less than the stride or the dilation.
	OutputPadding []int
}

// Conv1d slides the filters in weight, [out, in/groups, size], along t, which is
// [batch, in, length] or [in, length]. As in PyTorch, they are not flipped.
func (t *Tensor) Conv1d(weight *Tensor, c ConvConfig) *Tensor {
	return t.convolve("Conv1d", 1, weight, c, convolution.direct)
}

// Conv2d is Conv1d for [batch, in, height, width] and a weight [out, in/groups, height, width].
func (t *Tensor) Conv2d(weight *Tensor, c ConvConfig) *Tensor {
	return t.convolve("Conv2d", 2, weight, c, convolution.direct)
}

// ConvTranspose1d is the gradient of Conv1d for its input, so weight is [in, out/groups, size].
// The output's length is (length-1)·stride - 2·padding + (size-1)·dilation + output padding + 1.
func (t *Tensor) ConvTranspose1d(weight *Tensor, c ConvConfig) *Tensor {
	return t.convolve("ConvTranspose1d", 1, weight, c, convolution.transposed)
}

// ConvTranspose2d is ConvTranspose1d for [batch, in, height, width] and a weight [in, out/groups, height, width].
func (t *Tensor) ConvTranspose2d(weight *Tensor, c ConvConfig) *Tensor {
	return t.convolve("ConvTranspose2d", 2, weight, c, convolution.transposed)
}

type convolver = func(c convolution, x, w *graph.Node, config ConvConfig) (*graph.Node, error)

func (t *Tensor) convolve(op string, dims int, weight *Tensor, config ConvConfig, f convolver) *Tensor {
	return t.spatial(op, dims, func(x *graph.Node) (*graph.Node, error) {
		w, groups := weight.node, max(config.Groups, 1)
		if len(w.Shape) != dims+2 {
			return nil, fmt.Errorf("it needs a weight with two axes of channels and then [%s]", spatialNames[dims])
		}
		if config.Groups < 0 || config.Groups > maxSetting || w.Shape[0]%groups != 0 {
			return nil, fmt.Errorf("the weight's %d filters cannot make %d groups", w.Shape[0], config.Groups)
		}
		d, err := floating.workingType([]*Tensor{t, weight})
		if err != nil {
			return nil, err
		}
		sweeps, err := newSweeps(x.Shape, w.Shape[2:], config.Stride, config.Dilation, config.Padding)
		if err != nil {
			return nil, err
		}
		return f(convolution{sweeps, groups, allowsTF32(t, weight)}, x.Cast(d), w.Cast(d), config)
	}, weight)
}

func (c convolution) direct(x, w *graph.Node, config ConvConfig) (*graph.Node, error) {
	if x.Shape[1]%c.groups != 0 || x.Shape[1]/c.groups != w.Shape[1] {
		return nil, fmt.Errorf("the input has %d channels, but the weight takes %d in each of %d groups", x.Shape[1], w.Shape[1], c.groups)
	}
	if len(config.OutputPadding) > 0 {
		return nil, errors.New("only a transposed convolution has OutputPadding")
	}
	for i := range c.sweeps {
		s := &c.sweeps[i]
		padding := 2 * s.before
		if config.Same {
			if padding != 0 || s.stride != 1 {
				return nil, errors.New("with Same, the stride must be 1 and there can be no Padding")
			}
			padding, s.before = s.reach()-1, (s.reach()-1)/2
		}
		if err := s.fit(padding); err != nil {
			return nil, err
		}
	}
	if err := checkWindows(x.Shape[0], max(x.Shape[1], w.Shape[0]), c.sweeps); err != nil {
		return nil, err
	}
	return c.forward(x, w), nil
}

func (c convolution) transposed(x, w *graph.Node, config ConvConfig) (*graph.Node, error) {
	if x.Shape[1] != w.Shape[0] {
		return nil, fmt.Errorf("the input has %d channels, but the weight takes %d", x.Shape[1], w.Shape[0])
	}
	if config.Same {
		return nil, errors.New("a transposed convolution cannot have Same")
	}
	extra := setting{"output padding", config.OutputPadding, 0, 0}
	if err := checkSettings(len(c.sweeps), extra); err != nil {
		return nil, err
	}
	if err := (graph.Shape{c.groups, w.Shape[1]}).Validate(); err != nil {
		return nil, err
	}
	// The sweeps become those of the convolution that this one is the gradient of.
	for i := range c.sweeps {
		s := &c.sweeps[i]
		if extra.at(i) >= max(s.stride, s.dilation) {
			return nil, fmt.Errorf("the output padding %d is not below the stride %d or the dilation %d", extra.at(i), s.stride, s.dilation)
		}
		if err := (graph.Shape{s.length, s.stride}).Validate(); err != nil {
			return nil, err
		}
		s.count = s.length
		if s.length = s.covered() - 2*s.before + extra.at(i); s.count == 0 || s.length < 1 {
			return nil, fmt.Errorf("a length of %d with a padding of %d leaves no output", s.count, s.before)
		}
	}
	if err := checkWindows(x.Shape[0], max(x.Shape[1], c.groups*w.Shape[1]), c.sweeps); err != nil {
		return nil, err
	}
	return c.backward(x, w), nil
}
