package graph

import (
	"fmt"
	"slices"
)

func init() {
	define(Opaque, map[Op]definition{Conv: {name: "conv", rule: convRule}})
}

// The loops of a convolution: first the four over one group's result, and then the three that it sums over.
const (
	ConvImage = iota
	ConvFilter
	ConvRow
	ConvCol
	ConvChannel
	ConvFilterRow
	ConvFilterCol
	ConvLoops
)

// Convolution is the size of a Conv node. Its result is [images, groups, filters, rows, columns].
type Convolution struct {
	DType            DType // of the operands
	Groups           int
	Loops            [ConvLoops]int
	Stride, Dilation [2]int
	TF32             bool
	// WeightGrad marks the gradient of a weight, whose images are the input's channels, whose channels are the
	// batch, and whose filters are the output's gradient. Its result is [groups, filters, images, rows, columns].
	WeightGrad bool
}

// ConvolutionOf returns the size of a Conv node.
func ConvolutionOf(n *Node) Convolution {
	x, w, y := n.In[0].Shape, n.In[1].Shape, n.Shape
	return Convolution{
		n.In[0].DType, w[0], [...]int{x[0], w[1], y[3], y[4], w[2], w[3], w[4]}, [2]int(n.Attr[:2]), [2]int(n.Attr[2:4]), n.Attr[4] == 1, n.Attr[5] == 1,
	}
}

// Span returns how many rows (side 0) or columns (side 1) of the input lie under that many of the result's and of a filter's.
func (c Convolution) Span(side, results, taps int) int {
	return (results-1)*c.Stride[side] + extent(taps, c.Dilation[side])
}

// Places returns the number of results for each image and filter.
func (c Convolution) Places() int { return c.Loops[ConvRow] * c.Loops[ConvCol] }

// Taps returns the number of a filter's elements for each channel.
func (c Convolution) Taps() int { return c.Loops[ConvFilterRow] * c.Loops[ConvFilterCol] }

// Depthwise reports whether no window of the input is used twice, so that a matmul would gain nothing.
func (c Convolution) Depthwise() bool {
	if c.WeightGrad {
		return c.Loops[ConvFilter] == 1 && c.Loops[ConvImage] == 1
	}
	return c.Loops[ConvFilter] == 1 && c.Loops[ConvChannel] == 1
}

func convRule(n *Node) error {
	x, w := n.In[0], n.In[1]
	if x.DType != w.DType || !x.DType.IsFloat() || n.DType != x.DType && n.DType != Widened(x.DType) {
		return fmt.Errorf("cannot convolve %v with %v to give %v", x.DType, w.DType, n.DType)
	}
	if len(x.Shape) != 5 || len(w.Shape) != 5 || x.Shape[1] != w.Shape[0] || x.Shape[2] != w.Shape[2] {
		return fmt.Errorf("the groups or channels of %v and %v differ", x.Shape, w.Shape)
	}
	if n.Shape = (Shape{x.Shape[0], w.Shape[0], w.Shape[1]}); n.Attr[5] == 1 {
		n.Shape = Shape{w.Shape[0], w.Shape[1], x.Shape[0]}
	}
	for side := range 2 {
		stride, spare := n.Attr[side], x.Shape[3+side]-extent(w.Shape[3+side], n.Attr[2+side])
		if spare < 0 || spare%stride != 0 {
			return fmt.Errorf("filters %v with strides and dilations %v do not cover %v", w.Shape, n.Attr[:4], x.Shape)
		}
		n.Shape = append(n.Shape, spare/stride+1)
	}
	return nil
}

// AsProducts writes a Conv node as matmuls with a view of its input's windows.
func (n *Node) AsProducts() *Node {
	c, x, w := ConvolutionOf(n), n.In[0], n.In[1]
	images, filters, channels := c.Loops[ConvImage], c.Loops[ConvFilter], c.Loops[ConvChannel]
	for side := range 2 {
		x = x.Windows(3+2*side, w.Shape[3+side], c.Stride[side], c.Dilation[side])
	}
	const image, group, channel, row, filterRow, col, filterCol = 0, 1, 2, 3, 4, 5, 6

	if c.WeightGrad {
		parts := c.parts(channels, c.Taps())
		depth := channels / parts * c.Taps()
		x = x.Permute([]int{channel, group, image, row, col, filterRow, filterCol}).Reshape(Shape{parts, channels / parts, c.Groups, images * c.Places(), c.Taps()})
		x = x.Permute([]int{0, 2, 3, 1, 4}).Reshape(Shape{parts, c.Groups, images * c.Places(), depth})
		w = w.Reshape(Shape{c.Groups, filters, parts, depth}).Permute([]int{2, 0, 1, 3})
		return c.product(w, x.SwapAxes(2, 3)).Reduce(ReduceSum, 0).Reshape(n.Shape)
	}
	parts := c.parts(images, c.Places())
	x = x.Reshape(x.Shape.replace(image, 1, parts, images/parts))
	x = x.Permute([]int{0, 1 + group, 1 + channel, 1 + filterRow, 1 + filterCol, 1 + image, 1 + row, 1 + col})
	rows := Shape{1, c.Groups, filters, channels * c.Taps()}
	y := c.product(w.Reshape(rows).Broadcast(rows.With(0, parts)), x.Reshape(Shape{parts, c.Groups, rows[3], images / parts * c.Places()}))
	return y.Reshape(Shape{parts, c.Groups * filters, images / parts, c.Places()}).SwapAxes(1, 2).Reshape(n.Shape)
}

// parts returns how many products a batch is split into. One for each item needs no transposes, and
// shortens a weight gradient's sum, but leaves partial sums to store, which 16-bit floats would round.
// Libraries are slow with 16-bit rows that are not whole vectors.
func (c Convolution) parts(batch, area int) int {
	const vector = 8
	if c.DType.IsHalf() && (c.WeightGrad || area%vector != 0 && !c.Depthwise()) {
		return 1
	}
	if c.Groups == 1 && area >= c.Loops[ConvFilter] || c.Depthwise() {
		return batch
	}
	return 1
}

func (c Convolution) product(a, b *Node) *Node {
	// unrolledFilter is the largest depthwise filter that becomes a map, which fuses with its neighbours.
	const unrolledFilter = 9
	if !c.Depthwise() {
		exactness := []int{0}
		if c.TF32 {
			exactness[0] = 1
		}
		return Make(Spec{Op: MatMul, Attr: exactness}, a, b)
	}
	wide := Widened(c.DType)
	terms := mul(a.Cast(wide).SwapAxes(2, 3).Broadcast(b.Shape), b.Cast(wide))
	if terms.Shape[2] > unrolledFilter {
		return terms.Reduce(ReduceSum, 2).Cast(c.DType)
	}
	sum := terms.Slice(2, 0, 1, 1)
	for k := 1; k < terms.Shape[2]; k++ {
		sum = add(sum, terms.Slice(2, k, 1, 1))
	}
	return sum.Cast(c.DType)
}

// InParts splits the channels of a Conv node, and the rows of its filters, into so many parts, which become
// groups. Their results are not rounded to 16 bits. rows must divide evenly.
func (n *Node) InParts(channels, rows int) *Node {
	c, x, w := ConvolutionOf(n), n.In[0], n.In[1]
	each, taps := (c.Loops[ConvChannel]+channels-1)/channels, c.Loops[ConvFilterRow]/rows
	x, w = x.Frame(2, 0, channels*each), w.Frame(2, 0, channels*each)
	x = x.Windows(3, c.Span(0, c.Loops[ConvRow], taps), taps*c.Dilation[0], 1)
	x = x.Reshape(x.Shape.replace(2, 1, channels, each)).SwapAxes(3, 4)
	w = w.Reshape(w.Shape.replace(2, 2, channels, each, rows, taps)).Permute([]int{0, 2, 4, 1, 3, 5, 6})
	spec, groups := n.Spec(), c.Groups*channels*rows
	spec.DType = Widened(c.DType)
	return Make(spec, x.Reshape(x.Shape.replace(1, 3, groups)), w.Reshape(w.Shape.replace(0, 3, groups)))
}

// ReplaceConvolutions returns p, simplified, with what replace makes of each Conv node. If there are none, that is p itself.
func (p *Program) ReplaceConvolutions(replace func(*Node) *Node) *Program {
	if !slices.ContainsFunc(p.Nodes, func(n *Node) bool { return n.Op == Conv }) {
		return p
	}
	return p.Rewrite(func(_, n *Node) *Node {
		if n.Op == Conv {
			return replace(n)
		}
		return n
	}).Simplify()
}
