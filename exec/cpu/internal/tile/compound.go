package tile

import (
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/kernels"
)

// countUses returns, by value, how many values and stores use it.
func countUses(n *kernels.Nest) []int {
	uses := make([]int, len(n.Values))
	for _, v := range n.Values {
		for _, operand := range v.In {
			uses[operand.ID]++
		}
	}
	for _, s := range n.Stores {
		uses[s.Value.ID]++
	}
	return uses
}

// compound computes v in one step with an operand that nothing else uses, which saves a trip
// through the cache. It returns nil if there is no such primitive.
func (c *compiler) compound(v *kernels.Value) *register {
	for i, inner := range v.In {
		commutes := i == 0 || i == 1 && (v.Op == graph.Add || v.Op == graph.Mul || v.Op == graph.MulAdd)
		if !commutes || inner.Kind != kernels.Compute || c.uses[inner.ID] > 1 || inner.In[0].DType != v.DType {
			continue
		}
		primitive := c.set.Compound(v.Op, inner.Op, inner.DType)
		if primitive == nil {
			continue
		}
		var in []*register
		for _, operand := range slices.Concat(inner.In, v.In[:i], v.In[i+1:]) {
			in = append(in, c.value(operand))
		}
		// The inner op is cheaper by itself if it varies on fewer axes.
		if shapeOf(in[:len(inner.In)])&plane == shapeOf(in)&plane {
			return c.call(primitive, v.DType.Size(), vectorNs*float64(v.Op.Cost()), in)
		}
	}
	return nil
}

func shapeOf(registers []*register) (shape axes) {
	for _, r := range registers {
		shape |= r.axes
	}
	return shape
}
