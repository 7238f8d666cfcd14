package plan

import (
	"slices"

	"github.com/weft/weft/graph"
)

// raiseTanh makes one op of tanh(x) + 1, as in GELU, where the result ends up in 16 bits.
// Most of a tanh's work goes to digits near 0 that the sum then drops.
func raiseTanh(p *graph.Program) *graph.Program {
	uses, precise := p.Uses(), make([]bool, len(p.Nodes))
	for _, n := range p.Outputs {
		precise[n.Index] = true
	}
	for _, n := range slices.Backward(p.Nodes) {
		for _, operand := range n.In {
			precise[operand.Index] = precise[operand.Index] || precise[n.Index] && !n.DType.IsHalf()
		}
	}
	return p.Rewrite(func(old, n *graph.Node) *graph.Node {
		if n.Op != graph.Add || n.DType != graph.Float32 || precise[old.Index] {
			return n
		}
		for i, x := range n.In {
			if other := n.In[1-i]; x.Op == graph.Tanh && uses[old.In[i].Index] == 1 && other.Op == graph.Const && other.Bits.Float(n.DType) == 1 {
				return graph.Map(graph.TanhPlusOne, x.In[0])
			}
		}
		return n
	})
}
