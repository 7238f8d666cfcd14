package tensor

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/graph"
)

// PoolConfig has the settings of a pooling. Apart from Size, its zero value has
// PyTorch's defaults. Each list has one number for each spatial axis, or one for all.
type PoolConfig struct {
	Size     []int // of a window
	Stride   []int // Size if empty
	Padding  []int // on each side; at most half of Size
	Dilation []int // distance between a window's elements, for max pooling only; 1 if empty
	// Ceil keeps a last window that runs past the end, if it starts before the padding there.
	Ceil bool
	// ExcludePadding makes an average leave the padding out of its count.
	ExcludePadding bool
}

// MaxPool1d returns the largest element, or NaN, of each window of t, which is [batch, channels,
// length] or [channels, length]. Of equal elements, the first gets the gradient.
func (t *Tensor) MaxPool1d(c PoolConfig) *Tensor { return t.spatial("MaxPool1d", 1, c.largest) }

// MaxPool2d is MaxPool1d for [batch, channels, height, width].
func (t *Tensor) MaxPool2d(c PoolConfig) *Tensor { return t.spatial("MaxPool2d", 2, c.largest) }

// AvgPool1d returns the mean of each window of t, which is as for MaxPool1d. Integers give Float32.
func (t *Tensor) AvgPool1d(c PoolConfig) *Tensor { return t.spatial("AvgPool1d", 1, c.mean) }

// AvgPool2d is AvgPool1d for [batch, channels, height, width].
func (t *Tensor) AvgPool2d(c PoolConfig) *Tensor { return t.spatial("AvgPool2d", 2, c.mean) }

// AdaptiveMaxPool1d is MaxPool1d with windows that give an output of that length.
// For n elements, window i is from ⌊i·n/length⌋ up to ⌈(i+1)·n/length⌉.
func (t *Tensor) AdaptiveMaxPool1d(length int) *Tensor {
	return t.adaptivePool("AdaptiveMaxPool1d", pooling.largest, length)
}

// AdaptiveMaxPool2d is AdaptiveMaxPool1d for [batch, channels, height, width].
func (t *Tensor) AdaptiveMaxPool2d(height, width int) *Tensor {
	return t.adaptivePool("AdaptiveMaxPool2d", pooling.largest, height, width)
}

// AdaptiveAvgPool1d is AvgPool1d with the windows of AdaptiveMaxPool1d.
func (t *Tensor) AdaptiveAvgPool1d(length int) *Tensor {
	return t.adaptivePool("AdaptiveAvgPool1d", pooling.mean, length)
}

// AdaptiveAvgPool2d is AdaptiveAvgPool1d for [batch, channels, height, width].
func (t *Tensor) AdaptiveAvgPool2d(height, width int) *Tensor {
	return t.adaptivePool("AdaptiveAvgPool2d", pooling.mean, height, width)
}

func (c PoolConfig) largest(x *graph.Node) (*graph.Node, error) {
	return c.pool(x, pooling.largest, false)
}

func (c PoolConfig) mean(x *graph.Node) (*graph.Node, error) {
	if len(c.Dilation) > 0 {
		return nil, errors.New("only max pooling has a Dilation")
	}
	return c.pool(x, pooling.mean, !c.ExcludePadding)
}

func (c PoolConfig) pool(x *graph.Node, combine pooler, countPadding bool) (*graph.Node, error) {
	if len(c.Size) == 0 {
		return nil, errors.New("it needs the Size of a window")
	}
	if len(c.Stride) == 0 {
		c.Stride = c.Size
	}
	sweeps, err := newSweeps(x.Shape, c.Size, c.Stride, c.Dilation, c.Padding)
	if err != nil {
		return nil, err
	}
	for i := range sweeps {
		s := &sweeps[i]
		if s.before > s.size/2 {
			return nil, fmt.Errorf("the padding %d is more than half of the window size %d", s.before, s.size)
		}
		padding := 2 * s.before
		if c.Ceil {
			padding += s.stride - 1
		}
		if err := s.fit(padding); err != nil {
			return nil, err
		}
		if c.Ceil && (s.count-1)*s.stride >= s.before+s.length {
			s.count--
		}
	}
	if err := checkWindows(x.Shape[0], x.Shape[1], sweeps); err != nil {
		return nil, err
	}
	var p pooling
	for _, s := range sweeps {
		counted := s
		if countPadding {
			counted.before, counted.length = 0, s.length+2*s.before
		}
		p = append(p, poolAxis{s.windows, counted.inside()})
	}
	return combine(p, x), nil
}

// inside marks the elements of the windows that are not padding, or is nil if none are.
func (s sweep) inside() *graph.Node {
	if s.before == 0 && s.covered() <= s.length {
		return nil
	}
	return s.windows(graph.Fill(Bool, graph.Shape{s.length}, 1), 0)
}

func (t *Tensor) adaptivePool(op string, combine pooler, counts ...int) *Tensor {
	return t.spatial(op, len(counts), func(x *graph.Node) (*graph.Node, error) {
		if err := checkResize(x.Shape, counts); err != nil {
			return nil, err
		}
		var sweeps []sweep
		for i, count := range counts {
			length := x.Shape[2+i]
			s := sweep{size: length / count, stride: length / count, dilation: 1, length: length, count: count}
			if length%count != 0 {
				s.size = min(s.size+2, length) // room for the longest window
			}
			sweeps = append(sweeps, s)
		}
		if err := checkWindows(x.Shape[0], x.Shape[1], sweeps); err != nil {
			return nil, err
		}
		var p pooling
		for _, s := range sweeps {
			p = append(p, adaptiveAxis(s))
		}
		return combine(p, x), nil
	})
}

// adaptiveAxis gathers windows whose starts and lengths are uneven.
func adaptiveAxis(s sweep) poolAxis {
	if s.length%s.count == 0 {
		return poolAxis{windows: s.windows}
	}
	shape := graph.Shape{s.count, s.size}
	scaled, count := times(graph.Positions(shape, 0), float64(s.length)), graph.Fill(Int64, shape, graph.Bits(s.count))
	places := add(div(scaled, count), graph.Positions(shape, 1))
	return poolAxis{func(x *graph.Node, axis int) *graph.Node {
		return takeLine(x, axis, places).Reshape(slices.Concat(x.Shape[:axis], shape, x.Shape[axis+1:]))
	}, less(mul(places, count), plus(scaled, float64(s.length)))}
}

// pooling has the windows along each spatial axis.
type pooling []poolAxis

type poolAxis struct {
	windows func(x *graph.Node, axis int) *graph.Node
	counted *graph.Node // which of [windows, elements] count, or nil for all
}

type pooler = func(p pooling, x *graph.Node) *graph.Node

// view returns x's windows, which of their elements count, and the axes of those elements.
func (p pooling) view(x *graph.Node) (windows, counted *graph.Node, axes []int) {
	for i, a := range p {
		x, axes = a.windows(x, 2+2*i), append(axes, 3+2*i)
	}
	shape := x.Shape.With(0, 1).With(1, 1)
	counted = graph.Fill(Bool, shape, 1)
	for i, a := range p {
		if axis := axes[i]; a.counted != nil {
			plane := graph.Line(len(shape), axis, shape[axis]).With(axis-1, shape[axis-1])
			counted = where(counted, a.counted.Reshape(plane).Broadcast(shape), counted.Like(0))
		}
	}
	return x, counted, axes
}

func (p pooling) mean(x *graph.Node) *graph.Node {
	windows, counted, axes := p.view(wideFloat(x))
	sums := where(counted.Broadcast(windows.Shape), windows, windows.Like(0)).Reduce(graph.ReduceSum, axes...)
	counts := sums.Like(countAlong(windows, axes))
	if counted.Op != graph.Const {
		counts = counted.Cast(sums.DType).Reduce(graph.ReduceSum, axes...).Broadcast(sums.Shape)
	}
	return div(sums, counts).Cast(floatType(x.DType)).Reshape(without(sums.Shape, axes...))
}

func (p pooling) largest(x *graph.Node) *graph.Node {
	windows, counted, axes := p.view(x)
	shape := windows.Shape
	counted = counted.Broadcast(shape)
	peaks := where(counted, windows, graph.Fill(x.DType, shape, graph.Lowest(x.DType))).Reduce(graph.ReduceMax, axes...)
	if x.DType.IsFloat() {
		peaks = withGrad(peaks, func(g, peaks *graph.Node, in []*graph.Node) []*graph.Node {
			found := where(counted, or(equal(in[0], peaks.Broadcast(shape)), isNaN(in[0])), counted.Like(0))
			return []*graph.Node{where(firstOf(found, axes), g.Broadcast(shape), in[0].Like(0))}
		}, windows)
	}
	return peaks.Reshape(without(peaks.Shape, axes...))
}

// firstOf keeps only the first true element along axes, in row-major order.
func firstOf(found *graph.Node, axes []int) *graph.Node {
	window := withRank(nil, len(found.Shape))
	for _, axis := range axes {
		window = window.With(axis, found.Shape[axis])
	}
	positions := graph.Positions(graph.Shape{window.Size()}, 0)
	if window.Size() <= math.MaxInt32 {
		positions = positions.Cast(Int32)
	}
	positions = positions.Reshape(window).Broadcast(found.Shape)
	first := where(found, positions, positions.Like(float64(window.Size()))).Reduce(graph.ReduceMin, axes...)
	return equal(positions, first.Broadcast(found.Shape))
}
