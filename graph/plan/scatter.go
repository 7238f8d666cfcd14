package plan

import "github.com/weft/weft/graph"

// A Scatter compares every index with every place, instead of sorting, up to this many pairs.
const denseScatterPairs = 1 << 22

// scatter needs no atomics, so its result is the same on every run.
func (d decomposer) scatter(n *graph.Node) *graph.Node {
	x, indices, axis := n.In[0], n.In[1], n.Attr[0]
	count, places := x.Shape[axis], n.Shape[axis]
	indices = graph.Map(graph.Max, graph.Map(graph.Min, indices, indices.Like(float64(places-1))), indices.Like(0))
	if count <= unrolledLength || x.Size() <= denseScatterPairs/places {
		around := x.Shape.Around(axis)
		full := graph.Shape{around[0], places, count, around[2]}
		spread := func(y *graph.Node) *graph.Node { return y.Broadcast(x.Shape).Reshape(full.With(1, 1)).Broadcast(full) }
		hit := graph.Map(graph.Equal, spread(indices), graph.Positions(full, 1))
		terms := graph.Map(graph.Where, hit, spread(x), graph.Fill(x.DType, full, n.Combiner().Identity(x.DType)))
		return d.reduce(terms, graph.ReductionOf(n.Combiner()), []int{2}).Reshape(n.Shape)
	}
	last := len(x.Shape) - 1
	keys := d.sort(graph.SortKeys(indices.SwapAxes(axis, last))).SwapAxes(axis, last)
	order, sorted := keys.Cast(graph.Uint32).Cast(graph.Int64), graph.Map(graph.Shr, keys, keys.Like(32)).Cast(graph.Int64)
	starts := graph.SearchSorted(sorted, graph.Positions(indices.Shape.With(axis, places+1), axis), axis,
		func(element, value *graph.Node) *graph.Node { return graph.Map(graph.Less, element, value) })
	return graph.Make(graph.Spec{Op: graph.Segment, Attr: n.Attr}, x.Gather(axis, order), stored(starts))
}
