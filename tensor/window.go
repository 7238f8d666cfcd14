package tensor

import (
	"fmt"
	"slices"

	"github.com/weft/weft/graph"
)

// maxSetting bounds a window's size, stride, dilation and padding, so that their products cannot overflow.
const maxSetting = 1 << 30

// sweep is how a window moves along one spatial axis.
type sweep struct {
	size, stride, dilation int
	before                 int // padding
	length, count          int // of the axis, and of the windows along it
}

// reach is the distance from a window's first element to its last, both included.
func (s sweep) reach() int { return (s.size-1)*s.dilation + 1 }

// covered is the length, padding included, from the first window's start to the last one's end.
func (s sweep) covered() int { return (s.count-1)*s.stride + s.reach() }

// fit counts the windows, given the padding on both sides together.
func (s *sweep) fit(padding int) error {
	if s.length == 0 || s.reach() > s.length+padding {
		return fmt.Errorf("a window that spans %d elements does not fit a length of %d with %d of padding", s.reach(), s.length, padding)
	}
	s.count = (s.length+padding-s.reach())/s.stride + 1
	return nil
}

// windows replaces an axis of x, padded with zeros, by the windows and their elements.
func (s sweep) windows(x *graph.Node, axis int) *graph.Node {
	return x.Frame(axis, -s.before, s.covered()).Windows(axis, s.size, s.stride, s.dilation)
}

// setting is a list with one number for each spatial axis, or one for all, or none for the default.
type setting struct {
	name            string
	values          []int
	least, fallback int
}

func (s setting) at(axis int) int {
	if len(s.values) == 0 {
		return s.fallback
	}
	return s.values[axis%len(s.values)]
}

func checkSettings(dims int, settings ...setting) error {
	for _, s := range settings {
		if len(s.values) > 1 && len(s.values) != dims {
			return fmt.Errorf("the %s %v does not have one number, or one for each of %d spatial axes", s.name, s.values, dims)
		}
		if slices.ContainsFunc(s.values, func(v int) bool { return v < s.least || v > maxSetting }) {
			return fmt.Errorf("the %s %v is not between %d and %d", s.name, s.values, s.least, maxSetting)
		}
	}
	return nil
}

// newSweeps checks the settings for windows over the spatial axes of x. The caller counts the windows.
func newSweeps(x graph.Shape, sizes, strides, dilations, paddings []int) ([]sweep, error) {
	size, stride := setting{"window size", sizes, 1, 1}, setting{"stride", strides, 1, 1}
	dilation, padding := setting{"dilation", dilations, 1, 1}, setting{"padding", paddings, 0, 0}
	sweeps := make([]sweep, len(x)-2)
	for i := range sweeps {
		sweeps[i] = sweep{size: size.at(i), stride: stride.at(i), dilation: dilation.at(i), before: padding.at(i), length: x[2+i]}
	}
	return sweeps, checkSettings(len(sweeps), size, stride, dilation, padding)
}

// checkWindows refuses sweeps whose padded input or windows, over a batch with that many channels, have too many elements.
func checkWindows(batch, channels int, sweeps []sweep) error {
	padded, windows := graph.Shape{batch, channels}, graph.Shape{batch, channels}
	for _, s := range sweeps {
		padded, windows = append(padded, max(s.covered(), s.length)), append(windows, s.count, s.size)
	}
	if err := padded.Validate(); err != nil {
		return err
	}
	return windows.Validate()
}

// spatial builds an op on [batch, channels] and dims more axes. As in PyTorch, t may lack the batch axis.
func (t *Tensor) spatial(op string, dims int, f func(x *graph.Node) (*graph.Node, error), others ...*Tensor) *Tensor {
	return build(op, func() (*graph.Node, error) {
		if rank := t.Rank(); rank != dims+1 && rank != dims+2 {
			return nil, fmt.Errorf("it needs an input [batch, channels, %s], or that with no batch axis", spatialNames[dims])
		}
		y, err := f(t.node.Reshape(withRank(t.node.Shape, dims+2)))
		if err != nil {
			return nil, err
		}
		return y.Reshape(y.Shape[dims+2-t.Rank():]), nil
	}, append([]*Tensor{t}, others...)...)
}

var spatialNames = [...]string{1: "length", 2: "height, width"}
