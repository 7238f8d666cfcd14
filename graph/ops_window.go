package graph

import (
	"fmt"
	"slices"

	"github.com/weft/weft/internal/index"
)

func init() {
	define(View, map[Op]definition{
		Window: {name: "window", rule: windowRule, source: windowSource, grad: windowGrad},
	})
}

// Windows replaces an axis with two: each place where a window fits, stride
// apart, and that window's size elements, dilation apart. At least one must fit.
func (n *Node) Windows(axis, size, stride, dilation int) *Node {
	count := (n.Shape[axis]-extent(size, dilation))/stride + 1
	shape := n.Shape.replace(axis, 1, count, size)
	// A matmul library can read these two in place.
	switch {
	case size == 1:
		return n.Slice(axis, 0, count, stride).Reshape(shape)
	case dilation == 1 && (size == stride || count == 1):
		return n.Slice(axis, 0, count*size, 1).Reshape(shape)
	}
	return Make(Spec{Op: Window, Shape: shape, Attr: []int{axis, stride, dilation}}, n)
}

// Frame returns length elements of an axis from start on, with zeros wherever that is outside n.
func (n *Node) Frame(axis, start, length int) *Node {
	first, end := max(start, 0), min(start+length, n.Shape[axis])
	if first >= end {
		return Fill(n.DType, n.Shape.With(axis, length), 0)
	}
	if end-first < n.Shape[axis] {
		n = n.Slice(axis, first, end-first, 1)
	}
	return n.Pad(axis, first-start, start+length-end, 0)
}

// Spread puts step-1 zeros between neighbours along an axis.
func (n *Node) Spread(axis, step int) *Node {
	count := n.Shape[axis]
	if step == 1 || count <= 1 {
		return n
	}
	spaced := n.Reshape(slices.Insert(n.Shape.Around(axis), 2, 1)).Pad(2, 0, step-1, 0)
	return spaced.Reshape(n.Shape.With(axis, count*step)).Slice(axis, 0, extent(count, step), 1)
}

// extent is the length that count elements take when they are step apart.
func extent(count, step int) int { return (count-1)*step + 1 }

// replace returns a copy of s with lengths in place of count axes.
func (s Shape) replace(axis, count int, lengths ...int) Shape {
	return slices.Concat(s[:axis], lengths, s[axis+count:])
}

func windowRule(n *Node) error {
	x, axis, stride, dilation := n.In[0], n.Attr[0], n.Attr[1], n.Attr[2]
	n.DType = x.DType
	count, size := n.Shape[axis], n.Shape[axis+1]
	if min(count, size, stride, dilation) < 1 || (count-1)*stride+extent(size, dilation) > x.Shape[axis] ||
		!slices.Equal(n.Shape, x.Shape.replace(axis, 1, count, size)) {
		return fmt.Errorf("windows %v with stride %d and dilation %d do not fit axis %d of %v", n.Shape, stride, dilation, axis, x.Shape)
	}
	return nil
}

func windowSource(b *index.Builder, n *Node, at index.Position, _ int) index.Position {
	axis := n.Attr[0]
	along := b.MulAdd(at[axis], n.Attr[1], b.Mul(at[axis+1], n.Attr[2]))
	return slices.Concat(at[:axis], index.Position{along}, at[axis+2:])
}

// windowGrad has each element add up its copies, so nothing is scattered. Its own gradient is the windows again.
func windowGrad(g, y *Node, in []*Node, _ int) *Node {
	spec, x := y.Spec(), in[0]
	axis, stride, dilation := y.Attr[0], y.Attr[1], y.Attr[2]
	count, size := y.Shape[axis], y.Shape[axis+1]
	lines := g.Reshape(Shape{y.Shape[:axis].Size(), count, size, y.Shape[axis+2:].Size()})
	if extent(count, stride) < extent(size, dilation) {
		// The two axes play the same part, so sum over the shorter.
		lines, stride, dilation = lines.SwapAxes(1, 2), dilation, stride
	}
	sums := overlapAdd(lines, stride, dilation).Frame(1, 0, x.Shape[axis]).Reshape(x.Shape)
	again := func(g, _ *Node, _ []*Node) ([]*Node, error) { return []*Node{Make(spec, g)}, nil }
	return Make(Spec{Op: Hook, Aux: GradFunc(again)}, sums, g)
}

// overlapAdd adds windows[:, o, k, :] into place o·stride + k·dilation of the middle of three axes.
func overlapAdd(windows *Node, stride, dilation int) *Node {
	if dilation > 1 {
		windows, stride = windows.Spread(1, stride), 1
	}
	// In blocks of stride places, a window's block q goes to block o + q·dilation.
	outer, count, inner := windows.Shape[0], windows.Shape[1], windows.Shape[3]
	depth := (windows.Shape[2] + stride - 1) / stride
	blocks := windows.Frame(2, 0, depth*stride).Reshape(Shape{outer, count, depth, stride * inner}).SwapAxes(1, 2)
	// Reading rows of one pitch with a shorter one moves each row further along than the one before.
	lag := (depth - 1) * dilation
	length, pitch := count+lag, count+2*lag
	if depth > 1 {
		rows := blocks.Frame(2, -lag, pitch).Reshape(Shape{outer, depth * pitch, stride * inner})
		blocks = rows.Frame(1, lag, depth*pitch-2*lag).Windows(1, length, pitch-dilation, 1).Reduce(ReduceSum, 1)
	}
	return blocks.Reshape(Shape{outer, length * stride, inner})
}
