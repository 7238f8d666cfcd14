package oracle

import (
	"iter"
	"slices"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
)

type array = []graph.Bits

func evaluate(n *graph.Node, out array, in []array, b *exec.Bindings) {
	if len(out) == 0 {
		return
	}
	switch n.Op.Class() {
	case graph.Leaf:
		for i := range out {
			out[i] = leaf(n, i, b)
		}
	case graph.Pointwise:
		var x [3]graph.Bits
		for i := range out {
			for j := range in {
				x[j] = in[j][i]
			}
			out[i] = n.Op.Apply(n.In[len(in)-1].DType, n.DType, x[0], x[1], x[2])
		}
	case graph.Marker:
		copy(out, in[0])
	case graph.View:
		for i, at := range positions(n.Shape) {
			out[i] = view(n, in, i, at)
		}
	case graph.Reduction:
		combine(n, out, in[0], func(at []int) int { return offset(n.Shape, at) })
	case graph.Opaque:
		opaque(n, out, in)
	}
}

func leaf(n *graph.Node, i int, b *exec.Bindings) graph.Bits {
	switch n.Op {
	case graph.Input:
		if given := b.Inputs[n.Attr[0]].Host; i < len(given)/n.DType.Size() {
			return graph.Load(n.DType, given, i)
		}
		return graph.Highest(n.DType) // a widened program does not use it
	case graph.Scalar:
		return b.Scalars[n.Attr[0]]
	case graph.Iota:
		return graph.Bits(i)
	}
	return n.Bits
}

// positions yields each offset in a shape with its position, which the caller may change.
func positions(shape graph.Shape) iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		at := make([]int, len(shape))
		for i := range shape.Size() {
			for rest, axis := i, len(shape)-1; axis >= 0; axis-- {
				rest, at[axis] = rest/shape[axis], rest%shape[axis]
			}
			if !yield(i, at) {
				return
			}
		}
	}
}

// offset ignores the position along axes of length 1.
func offset(shape graph.Shape, at []int) (i int) {
	for axis, length := range shape {
		if length > 1 {
			i = i*length + at[axis]
		}
	}
	return i
}

func view(n *graph.Node, in []array, i int, at []int) graph.Bits {
	operand := 0
	switch n.Op {
	case graph.Reshape:
		return in[0][i]
	case graph.Permute:
		for axis, position := range slices.Clone(at) {
			at[n.Attr[axis]] = position
		}
	case graph.Slice:
		for axis := range at {
			at[axis] = n.Attr[2*axis] + at[axis]*n.Attr[2*axis+1]
		}
	case graph.Pad:
		for axis := range at {
			if at[axis] -= n.Attr[axis]; at[axis] < 0 || at[axis] >= n.In[0].Shape[axis] {
				return 0
			}
		}
	case graph.Concat:
		for axis := n.Attr[0]; at[axis] >= n.In[operand].Shape[axis]; operand++ {
			at[axis] -= n.In[operand].Shape[axis]
		}
	case graph.Window:
		axis := n.Attr[0]
		at = slices.Replace(slices.Clone(at), axis, axis+2, at[axis]*n.Attr[1]+at[axis+1]*n.Attr[2])
	case graph.Gather:
		at[n.Attr[0]] = indexAt(n, in, at, n.In[0].Shape)
	}
	return in[operand][offset(n.In[operand].Shape, at)]
}

// indexAt returns a Gather's or Scatter's index, clamped to fit the shape it points into.
func indexAt(n *graph.Node, in []array, at []int, into graph.Shape) int {
	return int(min(max(int64(in[1][offset(n.In[1].Shape, at)]), 0), int64(into[n.Attr[0]]-1)))
}

// accumulator is the type that n combines elements in.
func accumulator(n *graph.Node) graph.DType {
	if n.DType.IsFloat() {
		return graph.Float64
	}
	return n.DType
}

// combine folds each element of n's first operand into the element of out that target names.
func combine(n *graph.Node, out, x array, target func(at []int) int) {
	op, wide := n.Combiner(), accumulator(n)
	for i := range out {
		out[i] = op.Identity(wide)
	}
	for i, at := range positions(n.In[0].Shape) {
		total := &out[target(at)]
		*total = op.Apply(wide, wide, *total, graph.Convert(x[i], n.DType, wide), 0)
	}
	for i, total := range out {
		out[i] = graph.Convert(total, wide, n.DType)
	}
}

func opaque(n *graph.Node, out array, in []array) {
	switch n.Op {
	case graph.Scatter:
		combine(n, out, in[0], func(at []int) int {
			at[n.Attr[0]] = indexAt(n, in, at, n.Shape)
			return offset(n.Shape, at)
		})
	case graph.Update:
		update(n, out, in)
	case graph.Scan:
		scan(n, out, in[0])
	case graph.Sort:
		length := n.Shape[len(n.Shape)-1]
		for i, key := range in[0] {
			out[i] = key<<32 | graph.Bits(i%length)
		}
		for row := range slices.Chunk(out, length) {
			slices.Sort(row)
		}
	case graph.Attention, graph.AttentionGrad:
		attention(n, out, in)
	case graph.Conv:
		convolve(n, out, in)
	case graph.MatMul:
		if d := n.DType; d.IsFloat() {
			matMul(n, out, in, func(v graph.Bits) float64 { return v.Float(d) }, graph.FromFloat)
		} else {
			matMul(n, out, in, func(v graph.Bits) int64 { return v.Int(d) }, graph.FromInt)
		}
	default:
		panic("weft: internal error: the oracle does not know " + n.Op.String())
	}
}

func update(n *graph.Node, out array, in []array) {
	if copy(out, in[0]); len(in) > 3 && in[3][0] == 0 {
		return
	}
	part, axis := n.In[1].Shape, n.Attr[0]
	start := int(min(max(int64(in[2][0]), 0), int64(n.Shape[axis]-part[axis])))
	for i, at := range positions(part) {
		at[axis] += start
		out[offset(n.Shape, at)] = in[1][i]
	}
}

func scan(n *graph.Node, out, x array) {
	op, wide, shape := n.Combiner(), accumulator(n), n.Shape.Around(n.Attr[0])
	for _, line := range positions(graph.Shape{shape[0], shape[2]}) {
		total := op.Identity(wide)
		for j := range shape[1] {
			i := offset(shape, []int{line[0], j, line[1]})
			total = op.Apply(wide, wide, total, graph.Convert(x[i], n.DType, wide), 0)
			out[i] = graph.Convert(total, wide, n.DType)
		}
	}
}

func matMul[T int64 | float64](n *graph.Node, out array, in []array, widen func(graph.Bits) T, narrow func(graph.DType, T) graph.Bits) {
	var operands [2][]T
	for i := range operands {
		for _, v := range in[i] {
			operands[i] = append(operands[i], widen(v))
		}
	}
	rank := len(n.Shape)
	rows, depth, cols := n.Shape[rank-2], n.In[0].Shape[rank-1], n.Shape[rank-1]
	sums := make([]T, cols)
	for row := range len(out) / cols {
		clear(sums)
		for k := range depth {
			a, b := operands[0][row*depth+k], operands[1][(row/rows*depth+k)*cols:]
			for col := range sums {
				sums[col] += a * b[col]
			}
		}
		for col, sum := range sums {
			out[row*cols+col] = narrow(n.DType, sum)
		}
	}
}
