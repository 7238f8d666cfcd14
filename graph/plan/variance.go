package plan

import (
	"math"
	"slices"

	"github.com/weft/weft/graph"
)

// sumsDeviations reports whether a sum is that of the squared deviations of some array from its own mean.
func sumsDeviations(n *graph.Node) bool {
	squares := n.In[0]
	if squares.Op != graph.Mul || squares.In[0] != squares.In[1] || squares.In[0].Op != graph.Sub || !n.DType.IsFloat() || n.DType.IsHalf() {
		return false
	}
	x, mean := squares.In[0].In[0], squares.In[0].In[1]
	if mean.Op != graph.Broadcast || mean.In[0].Op != graph.Div {
		return false
	}
	sum, count := mean.In[0].In[0], mean.In[0].In[1]
	return sum.Op == graph.ReduceSum && sum.In[0] == x && slices.Equal(sum.Attr, n.Attr) &&
		count.Op == graph.Const && count.Bits == graph.FromInt(n.DType, int64(x.Size()/n.Size()))
}

func (d decomposer) sumOfDeviations(n *graph.Node) *graph.Node {
	difference, chunk := n.In[0].In[0], d.chunkOf(n)
	lines := linesOf(difference.In[0], n)
	if chunk >= lines.Shape[1] {
		return d.reduce(n.In[0], n.Op, n.Attr)
	}
	return d.reduce(chunkedDeviations(lines, difference.In[1].In[0], chunk), n.Op, []int{1}).Reshape(n.Shape)
}

// chunkedDeviations returns each chunk's sum of squared deviations from mean,
// without needing mean until the chunks have been read. The mean and the variance
// of a long line then take one pass. Measuring from the chunk's own mean first
// keeps the accuracy of two.
func chunkedDeviations(lines, mean *graph.Node, about int) *graph.Node {
	apply := graph.Map
	x := chunks(lines, about, graph.Add)
	length, chunk := lines.Shape[1], x.Shape[2]
	sums := x.Reduce(graph.ReduceSum, 2)
	count := sums.Like(float64(chunk))
	if length%chunk != 0 {
		number := graph.Positions(sums.Shape, 1)
		count = apply(graph.Where, apply(graph.Less, number, number.Like(float64(length/chunk))), count, sums.Like(float64(length%chunk)))
	}
	centre := apply(graph.Div, sums, count)
	d := apply(graph.Sub, x, centre.Broadcast(x.Shape))
	if length%chunk != 0 {
		d = apply(graph.Where, chunks(graph.Fill(graph.Bool, lines.Shape, 1), about, graph.Add), d, d.Like(0))
	}
	residual, squares := d.Reduce(graph.ReduceSum, 2), apply(graph.Mul, d, d).Reduce(graph.ReduceSum, 2)
	shift := apply(graph.Sub, centre, mean.Reshape(sums.Shape.With(1, 1)).Broadcast(sums.Shape))
	moved := apply(graph.Mul, shift, apply(graph.Add, apply(graph.Add, residual, residual), apply(graph.Mul, count, shift)))
	return apply(graph.Where, apply(graph.Equal, squares, squares.Like(math.Inf(1))), squares, apply(graph.Add, squares, moved))
}
