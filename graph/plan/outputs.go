package plan

import "github.com/weft/weft/graph"

// separateOutputs gives each output a computed node of its own. A copy made here
// costs one more store, since it fuses with what it copies.
func separateOutputs(p *graph.Program, limits Limits) *graph.Program {
	claimed := map[*graph.Node]bool{}
	return p.MapOutputs(func(i int, n *graph.Node) *graph.Node {
		n = unreshaped(n)
		_, overwrites := p.Overwrites[i]
		copied := limits.WriteOnlyBytes
		if n.Op == graph.MatMul && limits.Matmul(ProductOf(n)) == Library {
			copied = max(copied, limits.LibraryOutputBytes)
		}
		if claimed[n] || n.Op == graph.Patch && n.Attr[1] != i || n.Op.Class() == graph.Leaf || !overwrites && n.Bytes() <= copied {
			return copyOf(n)
		}
		claimed[n] = true
		return n
	})
}

func copyOf(n *graph.Node) *graph.Node { return graph.Map(graph.Detach, n) }
