package graph

// Contract turns each product whose only use is a sum or difference into a MulAdd.
//
// Compilers must not do this on their own: a value that two kernels both compute
// could then round differently in each.
func (p *Program) Contract() *Program {
	uses := p.Uses()
	return p.Rewrite(func(old, n *Node) *Node {
		if n.Op != Add && n.Op != Sub || n.DType != Float32 && n.DType != Float64 {
			return n
		}
		for i := 1; i >= 0; i-- {
			if product := n.In[i]; product.Op == Mul && uses[old.In[i].Index] == 1 {
				subtracts := n.Op == Sub
				return Map(MulAdd, negIf(subtracts && i == 1, product.In[0]), product.In[1], negIf(subtracts && i == 0, n.In[1-i]))
			}
		}
		return n
	})
}
