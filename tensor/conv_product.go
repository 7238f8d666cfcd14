package tensor

import (
	"slices"

	"github.com/weft/weft/graph"
)

// convolution writes a convolution and its gradients as matmuls with a view of the input's windows.
type convolution struct {
	sweeps []sweep
	groups int
	tf32   bool
}

const (
	// keptPatches is the most elements of an input's windows that may stay in memory for the weight's gradient.
	keptPatches = 1 << 24
	// unrolledFilter is the largest depthwise filter that becomes a map, which fuses with its neighbours.
	unrolledFilter = 9
)

// forward convolves x, [batch, in, ...], with w, [out, in/groups, ...].
func (c convolution) forward(x, w *graph.Node) *graph.Node {
	batch, out, parts := x.Shape[0], w.Shape[0], c.parts(x, w)
	y := c.product(c.filters(w, parts), c.patches(x, parts), w)
	y = y.Reshape(graph.Shape{parts, out, batch / parts, c.counts().Size()}).SwapAxes(1, 2)
	return withGrad(y.Reshape(slices.Concat(graph.Shape{batch, out}, c.counts())), func(g, _ *graph.Node, in []*graph.Node) []*graph.Node {
		return []*graph.Node{c.backward(g, in[1]), c.weightGrad(g, in[0], in[1])}
	}, x, w)
}

func (c convolution) counts() (counts graph.Shape) {
	for _, s := range c.sweeps {
		counts = append(counts, s.count)
	}
	return counts
}

// parts returns how many products the batch is split into. One for each image needs no transposes, and
// shortens the weight gradient's sum, but leaves partial sums to store, which 16-bit floats would round.
func (c convolution) parts(x, w *graph.Node) int {
	if !x.DType.IsHalf() && (c.groups == 1 && c.counts().Size() >= w.Shape[0] || isDepthwise(w, c.groups)) {
		return max(x.Shape[0], 1)
	}
	return 1
}

func isDepthwise(w *graph.Node, groups int) bool { return w.Shape[0] == groups && w.Shape[1] == 1 }

// filters returns w as rows: [parts, groups, filters, channels·window].
func (c convolution) filters(w *graph.Node, parts int) *graph.Node {
	rows := graph.Shape{1, c.groups, w.Shape[0] / c.groups, w.Shape[1:].Size()}
	return w.Reshape(rows).Broadcast(rows.With(0, parts))
}

// patches returns x's windows as columns: [parts, groups, channels·window, images·places].
func (c convolution) patches(x *graph.Node, parts int) *graph.Node {
	images, channels := x.Shape[0]/parts, x.Shape[1]/c.groups
	x = x.Reshape(slices.Concat(graph.Shape{parts, images, c.groups, channels}, x.Shape[2:]))
	rows, columns, depth := []int{0, 2, 3}, []int{1}, channels
	for i, s := range c.sweeps {
		axis := 4 + 2*i
		x, rows, columns, depth = s.windows(x, axis), append(rows, axis+1), append(columns, axis), depth*s.size
	}
	return x.Permute(append(rows, columns...)).Reshape(graph.Shape{parts, c.groups, depth, images * c.counts().Size()})
}

// product multiplies batches of matrices. With one filter for each channel no window is used twice, so none is stored.
func (c convolution) product(a, b, w *graph.Node) *graph.Node {
	if isDepthwise(w, c.groups) {
		terms := mul(widen(a).SwapAxes(2, 3).Broadcast(b.Shape), widen(b))
		if terms.Shape[2] == 0 || terms.Shape[2] > unrolledFilter {
			return terms.Reduce(graph.ReduceSum, 2).Cast(a.DType)
		}
		sum := terms.Slice(2, 0, 1, 1)
		for k := 1; k < terms.Shape[2]; k++ {
			sum = add(sum, terms.Slice(2, k, 1, 1))
		}
		return sum.Cast(a.DType)
	}
	spec := graph.Spec{Op: graph.MatMul, Attr: exactProduct}
	if c.tf32 && a.DType == Float32 {
		spec.Attr = tf32Product
	}
	return graph.Make(spec, a, b)
}

func (c convolution) weightGrad(g, x, w *graph.Node) *graph.Node {
	parts := c.parts(x, w)
	patches := c.patches(x, parts)
	if patches.Size() > keptPatches && patches.Size() > 2*x.Size() && !isDepthwise(w, c.groups) {
		// A copy of x that waits for g makes them anew, so that a deep model does not hold every layer's at once.
		patches = c.patches(graph.Map(graph.After, x, g), parts)
	}
	return c.product(c.asProduct(g, parts), patches.SwapAxes(2, 3), w).Reduce(graph.ReduceSum, 0).Reshape(w.Shape)
}

// asProduct lays out an array like forward's result as the product that gave it.
func (c convolution) asProduct(g *graph.Node, parts int) *graph.Node {
	images, out, places := g.Shape[0]/parts, g.Shape[1], c.counts().Size()
	return g.Reshape(graph.Shape{parts, images, out, places}).SwapAxes(1, 2).Reshape(graph.Shape{parts, c.groups, out / c.groups, images * places})
}

// backward is the gradient for forward's input, in whichever of two ways may have to store less.
// 16-bit floats take the way that rounds only once.
func (c convolution) backward(g, w *graph.Node) *graph.Node {
	folded, reversed := float64(w.Shape[1]), float64(w.Shape[0]/c.groups)
	for _, s := range c.sweeps {
		folded *= float64(s.size)
		if s.dilation > 1 {
			reversed *= float64(s.size * s.stride)
		} else {
			reversed *= float64((s.size + s.stride - 1) / s.stride)
		}
	}
	if folded < reversed && !g.DType.IsHalf() && !isDepthwise(w, c.groups) {
		return c.fold(g, w)
	}
	return c.reverse(g, w)
}

// fold multiplies out the gradient of the patches, and has each element of the input add up its copies.
func (c convolution) fold(g, w *graph.Node) *graph.Node {
	parts, shape := c.parts(g, w), graph.Shape{g.Shape[0], c.groups * w.Shape[1]}
	for _, s := range c.sweeps {
		shape = append(shape, s.length)
	}
	x, columns := graph.Fill(g.DType, shape, 0), c.product(c.filters(w, parts).SwapAxes(2, 3), c.asProduct(g, parts), w)
	grads, _ := graph.Grad([]*graph.Node{c.patches(x, parts)}, []*graph.Node{columns}, []*graph.Node{x}) // views always have one
	return grads[0]
}

// reverse is another convolution, with flipped filters. Places that are a stride apart meet the
// same elements of a filter, so each such phase is an output channel with a shorter filter.
func (c convolution) reverse(g, w *graph.Node) *graph.Node {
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
