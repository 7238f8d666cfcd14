package graph

import "math"

// Within reports whether x holds positions that a reduction has picked, as ArgMax does, from at most high.
// It looks back only a little way, and not past a node that has lost its operands. A bare Iota does not
// count: one that outgrew its table would change the graph, and so stop sizes from sharing a plan.
func Within(x *Node, high int) bool {
	liveGraph.Lock()
	defer liveGraph.Unlock()
	const depth = 12
	// No Cast changes a value that fits an int32.
	return high > 0 && within(x, min(high, math.MaxInt32), depth, false)
}

func within(x *Node, high, depth int, picked bool) bool {
	switch {
	case depth == 0 || x.DType != Int32 && x.DType != Int64:
		return false
	case x.Op == Const:
		return picked && x.Bits < Bits(high)
	case x.Op == Iota:
		return picked && x.Size() <= high
	case len(x.In) == 0:
		return false
	}
	switch x.Op {
	case ReduceMin, ReduceMax:
		return within(x.In[0], high, depth-1, true)
	case Cast, Detach, Reshape, Permute, Broadcast, Slice:
		return within(x.In[0], high, depth-1, picked)
	case Where:
		return within(x.In[1], high, depth-1, picked) && within(x.In[2], high, depth-1, picked)
	}
	return false
}
