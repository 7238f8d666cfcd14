package tensor

import (
	"slices"

	"github.com/weft/weft/graph"
)

// convolution writes a convolution, and each of its gradients, as a Conv node.
type convolution struct {
	sweeps []sweep
	groups int
	tf32   bool
}

// forward convolves x, [batch, in, ...], with w, [out, in/groups, ...].
func (c convolution) forward(x, w *graph.Node) *graph.Node {
	shape := slices.Concat(graph.Shape{x.Shape[0], w.Shape[0]}, c.counts())
	y := graph.Fill(x.DType, shape, 0)
	if x.Size() > 0 && w.Size() > 0 {
		y = c.node(c.padded(x), c.grouped(w, 0), false).Reshape(shape)
	}
	return withGrad(y, func(g, _ *graph.Node, in []*graph.Node) []*graph.Node {
		return []*graph.Node{c.backward(g, in[1]), c.weightGrad(g, in[0], in[1].Shape)}
	}, x, w)
}

// weightGrad is the gradient for forward's weight: x convolved with g, with the batch and the channels changing places.
func (c convolution) weightGrad(g, x *graph.Node, shape graph.Shape) *graph.Node {
	grad := graph.Fill(x.DType, shape, 0)
	if x.Size() > 0 && g.Size() > 0 {
		grad = c.node(c.padded(x).SwapAxes(0, 2), c.grouped(g, 1).Permute([]int{1, 2, 0, 3, 4}), true).Reshape(shape)
	}
	return withGrad(grad, func(w, _ *graph.Node, in []*graph.Node) []*graph.Node {
		return []*graph.Node{c.forward(in[1], w), c.backward(in[0], w)}
	}, g, x)
}

func (c convolution) counts() (counts graph.Shape) {
	for _, s := range c.sweeps {
		counts = append(counts, s.count)
	}
	return counts
}

// padded returns all that the windows cover of x, as [batch, groups, channels, height, width].
func (c convolution) padded(x *graph.Node) *graph.Node {
	for i, s := range c.sweeps {
		x = x.Frame(2+i, -s.before, s.covered())
	}
	return c.grouped(x, 1)
}

// grouped splits one of x's first two axes into the groups, and gives x two spatial axes.
func (c convolution) grouped(x *graph.Node, axis int) *graph.Node {
	return x.Reshape(slices.Concat(x.Shape[:axis], graph.Shape{c.groups, x.Shape[axis] / c.groups}, x.Shape[axis+1:2], withRank(x.Shape[2:], 2)))
}

func (c convolution) node(x, w *graph.Node, weightGrad bool) *graph.Node {
	attr := []int{1, 1, 1, 1, 0, 0}
	for i, s := range c.sweeps {
		side := 2 - len(c.sweeps) + i
		attr[side], attr[2+side] = s.stride, s.dilation
		if weightGrad {
			attr[side], attr[2+side], attr[5] = s.dilation, s.stride, 1
		}
	}
	if c.tf32 && x.DType == Float32 {
		attr[4] = 1
	}
	return graph.Make(graph.Spec{Op: graph.Conv, DType: x.DType, Attr: attr}, x, w)
}

// backward is the gradient for forward's input: another convolution, with flipped filters. Places that are
// a stride apart meet the same elements of a filter, so each such phase is an output channel with a shorter filter.
func (c convolution) backward(g, w *graph.Node) *graph.Node {
	batch, out, channels := g.Shape[0], w.Shape[0]/c.groups, w.Shape[1]
	w = w.Reshape(slices.Concat(graph.Shape{c.groups, out}, w.Shape[1:]))
	reverse, starts := convolution{groups: c.groups, tf32: c.tf32}, []int(nil)
	var phases, sizes graph.Shape
	var strides, phaseAxes, sizeAxes []int
	for i, s := range c.sweeps {
		if s.dilation > 1 {
			g, s.stride = g.Spread(2+i, s.stride), 1
		}
		axis, size, count := 3+2*i, (s.size+s.stride-1)/s.stride, min(s.stride, s.size)
		w = w.Frame(axis, 0, size*count).Windows(axis, count, count, 1).Flip(axis)
		phases, sizes, phaseAxes, sizeAxes = append(phases, count), append(sizes, size), append(phaseAxes, axis+1), append(sizeAxes, axis)
		first, end := s.before/s.stride, (s.before+s.length+s.stride-1)/s.stride
		starts, strides = append(starts, s.before%s.stride), append(strides, s.stride)
		reverse.sweeps = append(reverse.sweeps, sweep{
			size: size, stride: 1, dilation: s.dilation, before: (size-1)*s.dilation - first, length: g.Shape[2+i], count: end - first,
		})
	}
	w = w.Permute(slices.Concat([]int{0, 2}, phaseAxes, []int{1}, sizeAxes))
	y := reverse.forward(g, w.Reshape(slices.Concat(graph.Shape{c.groups * channels * phases.Size(), out}, sizes)))

	order := []int{0, 1}
	for i := range phases {
		order = append(order, 2+len(phases)+i, 2+i)
	}
	y = y.Reshape(slices.Concat(graph.Shape{batch, c.groups * channels}, phases, reverse.counts())).Permute(order)
	for i, s := range c.sweeps {
		y = y.Frame(3+i, 0, strides[i])
		y = y.Reshape(without(y.Shape.With(2+i, y.Shape[2+i]*strides[i]), 3+i)).Frame(2+i, starts[i], s.length)
	}
	return y
}
