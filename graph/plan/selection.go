package plan

import (
	"math"
	"math/bits"
	"slices"

	"github.com/weft/weft/graph"
)

// selectFirst finds sorts of which only the first few positions are wanted, as in TopK, and sorts only their candidates.
func selectFirst(p *graph.Program, limits Limits) *graph.Program {
	if !slices.ContainsFunc(p.Nodes, func(n *graph.Node) bool { return n.Op == graph.Sort }) {
		return p
	}
	uses := p.Uses()
	return p.Rewrite(func(old, n *graph.Node) *graph.Node {
		if n.Op != graph.Slice {
			return n
		}
		// between is the casts and transposes from the slice back to the sort.
		var between []*graph.Node
		for was, x := old.In[0], n.In[0]; was.Op == x.Op && uses[was.Index] == 1; was, x = was.In[0], x.In[0] {
			if x.Op == graph.Sort {
				return limits.shortened(n, between, x)
			}
			if x.Op != graph.Cast && x.Op != graph.Permute {
				break
			}
			between = append(between, x)
		}
		return n
	})
}

// shortened returns a slice of a sort's positions, with no more of the sort than reaches it. between leads from the one to the other.
func (l Limits) shortened(slice *graph.Node, between []*graph.Node, sort *graph.Node) *graph.Node {
	if len(between) == 0 || between[len(between)-1].DType != graph.Uint32 {
		return slice // it has the keys too
	}
	last := len(sort.Shape) - 1
	axis, length := last, sort.Shape[last]
	for _, x := range slices.Backward(between) {
		if x.Op == graph.Permute {
			axis = slices.Index(x.Attr, axis)
		}
	}
	start, step := slice.Attr[2*axis], slice.Attr[2*axis+1]
	wanted := max(start, start+(slice.Shape[axis]-1)*step) + 1
	if slice.Size() == 0 || !l.selects(sort.Size()/length, length, wanted) {
		return slice
	}
	keys := sort.In[0].Reshape(graph.Shape{sort.Size() / length, length})
	x := smallest(keys, sort.Attr[1], wanted).Reshape(sort.Shape.With(last, wanted))
	for _, step := range slices.Backward(between) {
		if step.Op == graph.Cast {
			x = x.Cast(step.DType)
		} else {
			x = x.Permute(step.Attr)
		}
	}
	return graph.Make(slice.Spec(), x)
}

// selects reports whether smallest, with its several kernels, is quicker than sorting the rows whole.
func (l Limits) selects(rows, length, wanted int) bool {
	const leastShare, shortest, manyKeys = 64, 256, 1 << 21
	return length >= max(leastShare*wanted, shortest) && (l.SortTile == nil || rows*length >= manyKeys || l.SortTile(rows, length) < length)
}

// smallest returns the first positions in the stable order of each row of keys, which have so many bits.
// They must lie in as many runs of the row: those whose least keys come first.
func smallest(keys *graph.Node, keyBits, count int) *graph.Node {
	first := func(keys *graph.Node, bits int) *graph.Node {
		_, order := graph.SplitSorted(graph.Make(graph.Spec{Op: graph.Sort, Attr: []int{0, bits}}, keys))
		return order.Slice(1, 0, count, 1)
	}
	rows, length := keys.Shape[0], keys.Shape[1]
	run := 1 << math.Ilogb(math.Sqrt(float64(length/count)))
	runs := (length + run - 1) / run
	keys = keys.Pad(1, 0, runs*run-length, 1<<keyBits-1)
	chosen := first(keys.Reshape(graph.Shape{rows, runs, run}).Reduce(graph.ReduceMin, 2).Reshape(graph.Shape{rows, runs}), keyBits)
	// In the row's own order, so that equal keys keep theirs.
	chosen = chosen.Gather(1, first(chosen.Cast(graph.Uint32), bits.Len(uint(runs))))
	each := graph.Shape{rows, count, run}
	starts := graph.Map(graph.Mul, chosen, chosen.Like(float64(run))).Reshape(each.With(2, 1)).Broadcast(each)
	places := graph.Map(graph.Add, starts, graph.Positions(each, 2)).Reshape(graph.Shape{rows, count * run})
	return places.Gather(1, first(keys.Gather(1, places), keyBits))
}
