package graph

import "slices"

// IsAfterthought reports whether x is a view, made after y, of something that y's gradient reaches.
// y then changes with x's elements, though no gradient can pass through x.
func IsAfterthought(x, y *Node) bool {
	if x.ID <= y.ID || x.Op.Class() != View {
		return false
	}
	viewed := viewedBy(x)
	if len(viewed) == 0 {
		return false
	}
	var w walk
	w.from([]*Node{y}, asMade, func(n *Node) bool { return n.ID <= viewed[len(viewed)-1].ID })
	reached := w.sources(w.roots)
	return slices.ContainsFunc(viewed, func(n *Node) bool {
		p, walked := w.find(n)
		return walked && reached[p]
	})
}

// viewedBy returns the first operands along a chain of views, the oldest last.
func viewedBy(x *Node) (viewed []*Node) {
	liveGraph.Lock()
	defer liveGraph.Unlock()
	for x.Op.Class() == View && len(x.In) > 0 {
		x = x.In[0]
		viewed = append(viewed, x)
	}
	return viewed
}
