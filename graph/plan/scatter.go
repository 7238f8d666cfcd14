package plan

import (
	"math/bits"

	"github.com/weft/weft/graph"
)

const (
	// A Scatter compares every index with every place, instead of sorting, up to this many pairs.
	denseScatterPairs = 1 << 22
	// A thread takes at most this many terms of a segment before chunks are worth their launch.
	longestSegment = 256
	// Threads share segments when there are fewer than this many.
	manySegments = 1 << 17
)

// scatter needs no atomics, so its result is the same on every run.
func (d decomposer) scatter(n *graph.Node) *graph.Node {
	x, indices, axis := n.In[0], n.In[1], n.Attr[0]
	count, places := x.Shape[axis], n.Shape[axis]
	if min(count, places) <= unrolledLength || x.Size() <= denseScatterPairs/places {
		return d.denseScatter(n, clamped(indices, places))
	}
	sorted, order, starts := d.sortIndices(indices, axis, places)
	spec, terms := graph.Spec{Op: graph.Segment, Attr: n.Attr}, x.Gather(axis, order).Cast(graph.Widened(x.DType))
	operands := []*graph.Node{terms, starts.Slice(axis, 0, places, 1), starts.Slice(axis, 1, places, 1)}
	if sharers := min(max(manySegments/n.Size(), 1), 16); d.SortTile != nil && count > longestSegment*sharers {
		// Chunks of about the square root leave no segment more than a few times that many terms.
		spec.Attr = []int{axis, n.Attr[1], (bits.Len(uint(count)) - 1) / 2}
		operands = append(operands, chunkTotals(spec, terms, sorted))
	}
	return graph.Make(spec, operands...).Cast(n.DType)
}

func clamped(indices *graph.Node, places int) *graph.Node {
	return graph.Map(graph.Max, graph.Map(graph.Min, indices, indices.Like(float64(places-1))), indices.Like(0))
}

// sortIndices also finds where each place's run starts. It works on a matrix whatever
// the rank, so that Scatters with the same indices, such as a sum and a count, share all this.
func (d decomposer) sortIndices(indices *graph.Node, axis, places int) (sorted, order, starts *graph.Node) {
	last, count := len(indices.Shape)-1, indices.Shape[axis]
	lines, rows := indices.SwapAxes(axis, last), indices.Size()/count
	keys := clamped(lines.Reshape(graph.Shape{rows, count}), places).Cast(graph.Uint32)
	sorted, order = graph.SplitSorted(d.sort(keys, min(32, bits.Len(uint(places-1)))))
	starts = stored(graph.SearchSorted(sorted, graph.Positions(graph.Shape{rows, places + 1}, 1), 1,
		func(element, value *graph.Node) *graph.Node { return graph.Map(graph.Less, element, value) }))
	back := func(x *graph.Node) *graph.Node {
		return x.Reshape(lines.Shape.With(last, x.Shape[1])).SwapAxes(axis, last)
	}
	return back(sorted), back(order), back(starts)
}

func (d decomposer) denseScatter(n, indices *graph.Node) *graph.Node {
	x, axis := n.In[0], n.Attr[0]
	around := x.Shape.Around(axis)
	full := graph.Shape{around[0], n.Shape[axis], around[1], around[2]}
	spread := func(y *graph.Node) *graph.Node { return y.Broadcast(x.Shape).Reshape(full.With(1, 1)).Broadcast(full) }
	hit := graph.Map(graph.Equal, spread(indices), graph.Positions(full, 1))
	terms := graph.Map(graph.Where, hit, spread(x), graph.Fill(x.DType, full, n.Combiner().Identity(x.DType)))
	return d.reduce(terms, graph.ReductionOf(n.Combiner()), []int{2}).Reshape(n.Shape)
}

// chunkTotals combines the terms of each chunk that goes wholly to one place, and skips the others.
func chunkTotals(segment graph.Spec, terms, sorted *graph.Node) *graph.Node {
	axis, chunk := segment.Attr[0], 1<<segment.Attr[2]
	chunks := sorted.Shape[axis] / chunk
	whole := graph.Map(graph.Equal, sorted.Slice(axis, 0, chunks, chunk), sorted.Slice(axis, chunk-1, chunks, chunk))
	length := graph.Fill(graph.Int64, whole.Shape, graph.Bits(chunk))
	starts := graph.Map(graph.Mul, graph.Positions(whole.Shape, axis), length)
	return graph.Make(segment, terms, starts, graph.Map(graph.Where, whole, graph.Map(graph.Add, starts, length), starts))
}

// SegmentChunk returns a Segment's fourth operand, if it has one. That holds the combined
// terms of each aligned chunk, of length 1<<shift, that lies within a segment.
func SegmentChunk(n *graph.Node) (totals *graph.Node, shift int) {
	if len(n.In) < 4 {
		return nil, 0
	}
	return n.In[3], n.Attr[2]
}
