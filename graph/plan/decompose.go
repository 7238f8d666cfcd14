package plan

import (
	"slices"

	"github.com/weft/weft/graph"
)

const (
	unrolledLength  = 4  // reductions up to this long become maps
	unrolledProduct = 16 // and so do matmuls, as sums of products, up to this depth
	widestConcat    = 16
)

// decompose rewrites the nodes that no kernel does directly, or that one kernel would do slowly.
func decompose(p *graph.Program, limits Limits) *graph.Program {
	d := decomposer{limits}
	return p.Rewrite(func(old, n *graph.Node) *graph.Node {
		switch {
		case n.Op == graph.ReduceSum && sumsDeviations(old):
			return d.sumOfDeviations(n)
		case n.Op.Class() == graph.Reduction:
			return d.reduce(n.In[0], n.Op, n.Attr)
		case n.Op == graph.MatMul && d.Matmul(ProductOf(n)) == Loop:
			return d.sumOfProducts(n)
		case n.Op == graph.MatMul && d.DepthParts != nil:
			return d.splitDepth(n)
		case n.Op == graph.Scatter:
			return d.scatter(n)
		case n.Op == graph.Scan:
			return d.scan(n.In[0], n.Combiner(), n.Attr[0])
		case n.Op == graph.Sort:
			return d.sort(n.In[0], n.Attr[1])
		case n.Op == graph.Concat:
			return concatInStages(n.In, n.Attr[0])
		}
		return n
	})
}

type decomposer struct{ Limits }

// stored makes the planner keep x in memory. It survives Simplify.
func stored(x *graph.Node) *graph.Node { return graph.Make(graph.Spec{Op: graph.After}, x) }

func (d decomposer) reduce(x *graph.Node, op graph.Op, axes []int) *graph.Node {
	n := x.Reduce(op, axes...)
	lines := linesOf(x, n)
	if length := lines.Shape[1]; length <= unrolledLength {
		lines = unroll(length, n.Combiner(), func(i int) *graph.Node { return lines.Slice(1, i, 1, 1) })
	} else if lines.Shape[0] > 1 && lines.Shape[2] == 1 && d.Chunk(lines.Shape[0], length, lines.Shape[0]) < length && reducesTransposed(n) {
		lines = d.reduce(lines.SwapAxes(0, 2), op, []int{1})
	} else if chunk := d.chunkOf(n); chunk < length {
		lines = d.reduce(chunks(lines, chunk, n.Combiner()).Reduce(op, 2), op, []int{1})
	} else {
		return n
	}
	return lines.Reshape(n.Shape).Cast(n.DType)
}

func (d decomposer) chunkOf(reduction *graph.Node) int {
	space := lineSpace(reduction.In[0].Shape, reduction.Attr)
	if space.ragged() && space.Rows < 2*d.Processors {
		// The maps around it can then move in vectors, and so many short rows hide the latency of single loads.
		return space.runs[len(space.runs)-1]
	}
	if last := len(space.runs) - 1; last%2 == 0 {
		return d.Chunk(space.Rows, space.Cols, space.runs[last])
	}
	return d.Chunk(space.Rows, space.Cols, 1)
}

// linesOf widens x, and brings the axes that a reduction removes together as the middle of three.
func linesOf(x, reduction *graph.Node) *graph.Node {
	x, space := x.Cast(graph.Widened(x.DType)), lineSpace(x.Shape, reduction.Attr)
	if len(space.runs) <= 3 {
		return x.Reshape(append(slices.Clone(space.runs), 1, 1)[:3])
	}
	return x.Permute(reduction.ReducedLast()).Reshape(graph.Shape{space.Rows, space.Cols, 1})
}

func unroll(count int, combiner graph.Op, term func(i int) *graph.Node) *graph.Node {
	total := term(0)
	for i := 1; i < count; i++ {
		total = graph.Map(combiner, total, term(i))
	}
	return total
}

// chunks splits the middle of x's three axes into pieces of about that length, padding only if it must.
func chunks(x *graph.Node, about int, combiner graph.Op) *graph.Node {
	length, chunk := x.Shape[1], about
	for c := about; c > about/2 && c >= 8; c -= 8 {
		if length%c == 0 {
			chunk = c
			break
		}
	}
	count := (length + chunk - 1) / chunk
	return x.Pad(1, 0, count*chunk-length, combiner.Identity(x.DType)).Reshape(graph.Shape{x.Shape[0], count, chunk, x.Shape[2]})
}

func (d decomposer) sumOfProducts(n *graph.Node) *graph.Node {
	p, wide := ProductOf(n), graph.Widened(n.DType)
	full, depth := graph.Shape{p.Batch, p.M, p.K, p.N}, 2
	a, b := n.In[0].Cast(wide).Reshape(full.With(3, 1)), n.In[1].Cast(wide).Reshape(full.With(1, 1))
	var sums *graph.Node
	if p.K <= unrolledProduct {
		one := full.With(depth, 1)
		sums = unroll(p.K, graph.Add, func(k int) *graph.Node {
			return graph.Map(graph.Mul, a.Slice(depth, k, 1, 1).Broadcast(one), b.Slice(depth, k, 1, 1).Broadcast(one))
		})
	} else {
		// Follow the memory of the larger operand.
		if p.N >= p.M && isPermuted(n.In[1]) {
			a, b, full, depth = a.SwapAxes(2, 3), b.SwapAxes(2, 3), graph.Shape{p.Batch, p.M, p.N, p.K}, 3
		}
		sums = d.reduce(graph.Map(graph.Mul, a.Broadcast(full), b.Broadcast(full)), graph.ReduceSum, []int{depth})
	}
	return sums.Reshape(n.Shape).Cast(n.DType)
}

func isPermuted(x *graph.Node) bool {
	return x.Op == graph.Permute || x.Op == graph.Slice && x.In[0].Op == graph.Permute
}

// scan makes a long line parallel: each chunk starts from the combined totals of those before it.
func (d decomposer) scan(x *graph.Node, combiner graph.Op, axis int) *graph.Node {
	around := x.Shape.Around(axis)
	chunk := d.Chunk(around[0]*around[2], around[1], around[2])
	if chunk >= around[1] {
		return x.Scan(combiner, axis)
	}
	pieces := chunks(x.Cast(graph.Widened(x.DType)).Reshape(around), chunk, combiner)
	totals := d.scan(pieces.Reduce(graph.ReductionOf(combiner), 2), combiner, 1)
	before := totals.Delay(1, 1, combiner.Identity(pieces.DType)).Broadcast(pieces.Shape)
	whole := graph.Map(combiner, before, pieces.Scan(combiner, 2)).Reshape(around.With(1, pieces.Shape[1]*pieces.Shape[2]))
	return whole.Slice(1, 0, around[1], 1).Reshape(x.Shape).Cast(x.DType)
}

// concatInStages bounds the operands of one kernel, and the choices that each element makes.
func concatInStages(parts []*graph.Node, axis int) *graph.Node {
	spec := graph.Spec{Op: graph.Concat, Attr: []int{axis}}
	for len(parts) > widestConcat {
		var joined []*graph.Node
		for some := range slices.Chunk(parts, widestConcat) {
			joined = append(joined, stored(graph.Make(spec, some...)))
		}
		parts = joined
	}
	return graph.Make(spec, parts...)
}
