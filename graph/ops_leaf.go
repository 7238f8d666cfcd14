package graph

import "fmt"

// GradFunc is the Aux of a Hook. Given the gradient g of the hook y, it returns
// one for each of in, the operands after the first, or nil for zero.
type GradFunc func(g, y *Node, in []*Node) ([]*Node, error)

func init() {
	define(Leaf, map[Op]definition{
		Input:  {name: "input", rule: validType},
		Const:  {name: "const", rule: validType},
		Scalar: {name: "scalar", rule: validType},
		Iota:   {name: "iota", rule: func(n *Node) error { n.DType = Int64; return nil }},
	})
	define(Marker, map[Op]definition{
		Detach: {name: "detach", rule: likeFirst},
		Hook:   {name: "hook", rule: likeFirst},
		Check: {name: "check", rule: func(n *Node) error {
			if d := n.In[0].DType; d != Int64 {
				return fmt.Errorf("needs int64 indices, not %v", d)
			}
			return likeFirst(n)
		}},
		After: {name: "after", rule: likeFirst, grad: passThrough},
	})
}

func likeFirst(n *Node) error { return alike(n, n.In[:1], anything) }

// differentiable reports whether a gradient can pass from n to its operand i.
func (n *Node) differentiable(operand *Node, i int) bool {
	switch {
	case !n.DType.IsFloat() || !operand.DType.IsFloat():
		return false
	case n.Op == Hook:
		return i > 0
	case n.Op == After:
		return i == 0
	}
	return n.Op == Custom || definitions[n.Op].grad != nil
}
