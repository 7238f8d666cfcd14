package plan

import (
	"slices"

	"github.com/weft/weft/graph"
)

// splitProducts gives each of the equal pieces that a matrix-vector product is cut into a product
// of its own. What combines the pieces, such as a gate, can then be in the same kernel.
func splitProducts(p *graph.Program, limits Limits) *graph.Program {
	uses, pieces := p.Uses(), map[*graph.Node][]int{}
	for _, n := range p.Nodes {
		if start, ok := flatStart(n); ok && start%n.Size() == 0 && n.In[0].Size() == 2*n.Size() {
			pieces[n.In[0]] = append(pieces[n.In[0]], start)
		}
	}
	// follows is whether a node is a matrix-vector product, or maps one that nothing else uses.
	const mostMaps = 8
	var follows func(n *graph.Node, maps int) bool
	follows = func(n *graph.Node, maps int) bool {
		if n.Op == graph.MatMul {
			return n.Size() == ProductOf(n).N && limits.Matmul(ProductOf(n)) == Loop
		}
		return isFlatMap(n) && maps < mostMaps && uses[n.In[0].Index] == 1 && follows(n.In[0], maps+1)
	}
	if len(pieces) == 0 || !limits.SharedVectors {
		return p
	}
	return p.Rewrite(func(old, n *graph.Node) *graph.Node {
		if start, ok := flatStart(old); ok && len(pieces[old.In[0]]) == uses[old.In[0].Index] && follows(old.In[0], 0) {
			return piece(n.In[0], start, n.Size()).Reshape(n.Shape)
		}
		return n
	})
}

func isFlatMap(n *graph.Node) bool { return n.Op == graph.Reshape || n.Op.Class() == graph.Pointwise }

// flatStart returns where a Slice starts, if it takes consecutive elements.
func flatStart(n *graph.Node) (start int, ok bool) {
	if n.Op != graph.Slice {
		return 0, false
	}
	x := n.In[0]
	axis := slices.IndexFunc(x.Shape, func(length int) bool { return length > 1 })
	if axis < 0 || n.Attr[2*axis+1] != 1 || !slices.Equal(n.Shape[axis+1:], x.Shape[axis+1:]) || slices.Min(n.Attr) < 0 {
		return 0, false
	}
	return n.Attr[2*axis] * x.Shape[axis+1:].Size(), true
}

// piece computes count consecutive elements of a product, or of the maps after it, as a vector.
func piece(n *graph.Node, start, count int) *graph.Node {
	switch last := len(n.Shape) - 1; n.Op {
	case graph.MatMul:
		return graph.Make(n.Spec(), n.In[0], n.In[1].Slice(last, start, count, 1)).Reshape(graph.Shape{count})
	case graph.Reshape:
		return piece(n.In[0], start, count)
	}
	in := []*graph.Node{piece(n.In[0], start, count)}
	for _, other := range n.In[1:] {
		in = append(in, other.Reshape(graph.Shape{other.Size()}).Slice(0, start, count, 1))
	}
	return graph.Make(n.Spec(), in...)
}
