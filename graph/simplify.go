package graph

import (
	"encoding/binary"
	"fmt"
	"slices"
)

// Simplify removes markers, shares common subexpressions, folds constants and
// merges views. No rule changes a NaN, an infinity or the sign of a zero.
func (p *Program) Simplify() *Program {
	s, uses := simplifier{shared: make(map[string]*Node, len(p.Nodes))}, p.Uses()
	return p.Rewrite(func(old, n *Node) *Node {
		if n.Op == Permute && old.In[0].Op == MatMul && n.In[0].Op == MatMul && uses[old.In[0].Index] == 1 && swapsLastAxes(n) {
			// Computing the transpose directly lets what follows fuse with the product.
			product, transpose := n.In[0], n.Spec()
			return s.make(product.Spec(), s.make(transpose, product.In[1]), s.make(transpose, product.In[0]))
		}
		return s.simplify(n)
	})
}

func swapsLastAxes(n *Node) bool {
	rank := len(n.Attr)
	return n.Attr[rank-2] == rank-1 && n.Attr[rank-1] == rank-2 && slices.IsSorted(n.Attr[:rank-2])
}

type simplifier struct {
	shared map[string]*Node
	key    []byte
}

func (s *simplifier) make(spec Spec, in ...*Node) *Node { return s.simplify(Make(spec, in...)) }

func (s *simplifier) fill(like *Node, v Bits) *Node {
	return s.share(Fill(like.DType, like.Shape, v))
}

func (s *simplifier) resize(op Op, x *Node, shape Shape) *Node {
	return s.make(Spec{Op: op, Shape: shape}, x)
}

// simplify returns what n, whose operands are simplified, is replaced by.
func (s *simplifier) simplify(n *Node) *Node {
	var simpler *Node
	switch class := n.Op.Class(); {
	case n.Size() == 0:
		simpler = s.fill(n, 0)
	case class == Marker && (n.Op != After || n.In[0].Op == Const):
		simpler = n.In[0]
	case class == Pointwise:
		simpler = s.pointwise(n)
	case class == View:
		simpler = s.view(n)
	case class == Reduction && n.In[0].Size() == n.Size(), n.Op == Scan && n.Shape[n.Attr[0]] == 1:
		simpler = n.In[0]
	case (class == Reduction || n.Op == Scatter) && n.In[0].Size() == 0:
		simpler = s.fill(n, n.Combiner().Identity(n.DType))
	case n.Op == Update && n.In[1].Size() == 0:
		simpler = n.In[0]
	case n.Op == MatMul && n.In[0].Size() == 0:
		simpler = s.fill(n, 0)
	}
	if simpler != nil {
		return simpler
	}
	return s.share(n)
}

// share returns the first node seen that equals n.
func (s *simplifier) share(n *Node) *Node {
	key := append(s.key[:0], byte(n.Op), byte(n.DType), byte(len(n.Shape)))
	key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(n.Bits)), uint64(len(n.Attr)))
	for _, numbers := range [][]int{n.Shape, n.Attr} {
		for _, v := range numbers {
			key = binary.AppendVarint(key, int64(v))
		}
	}
	for _, operand := range n.In {
		key = binary.AppendUvarint(key, operand.ID)
	}
	if n.Op == Custom {
		key = fmt.Appendf(key, "%#v", n.Aux)
	}
	s.key = key
	if first, ok := s.shared[string(key)]; ok {
		return first
	}
	s.shared[string(key)] = n
	return n
}

func (n *Node) is(v int64) bool { return n.Op == Const && n.Bits == FromInt(n.DType, v) }

func (s *simplifier) pointwise(n *Node) *Node {
	x := n.In
	switch {
	case !slices.ContainsFunc(x, func(operand *Node) bool { return operand.Op != Const }):
		var v [3]Bits
		for i, operand := range x {
			v[i] = operand.Bits
		}
		return s.fill(n, n.Op.Apply(x[len(x)-1].DType, n.DType, v[0], v[1], v[2]))
	case (n.Op == Mul || n.Op == Div) && x[1].is(1), n.Op == Sub && x[1].is(0), n.Op == Add && x[1].is(0) && !n.DType.IsFloat(),
		(n.Op == Cast || n.Op == Bitcast) && x[0].DType == n.DType:
		return x[0]
	case n.Op == Mul && x[0].is(1), n.Op == Add && x[0].is(0) && !n.DType.IsFloat(), n.Op == Where && (x[0].is(1) || x[1] == x[2]):
		return x[1]
	case n.Op == Where && x[0].is(0):
		return x[2]
	case n.Op == Neg && x[0].Op == Neg:
		return x[0].In[0]
	}
	return s.beforeBroadcast(n)
}

// beforeBroadcast computes n on fewer elements, if all its operands repeat along some axis.
func (s *simplifier) beforeBroadcast(n *Node) *Node {
	if slices.ContainsFunc(n.In, func(x *Node) bool { return x.Op != Const && x.Op != Broadcast }) {
		return nil
	}
	small := Shape(slices.Repeat([]int{1}, len(n.Shape)))
	for _, x := range n.In {
		if x.Op == Broadcast {
			for axis, length := range x.In[0].Shape {
				small[axis] = max(small[axis], length)
			}
		}
	}
	if small.Size() == n.Size() {
		return nil
	}
	operands := make([]*Node, len(n.In))
	for i, x := range n.In {
		if x.Op == Const {
			operands[i] = s.share(Fill(x.DType, small, x.Bits))
		} else {
			operands[i] = s.resize(Broadcast, x.In[0], small)
		}
	}
	return s.resize(Broadcast, s.make(n.Spec(), operands...), n.Shape)
}

func (s *simplifier) view(n *Node) *Node {
	x := n.In[0]
	same := slices.Equal(x.Shape, n.Shape)
	switch n.Op {
	case Concat:
		isEmpty := func(x *Node) bool { return x.Size() == 0 }
		if slices.ContainsFunc(n.In, isEmpty) {
			return s.make(n.Spec(), slices.DeleteFunc(slices.Clone(n.In), isEmpty)...)
		}
		if same {
			return x
		}
		return nil
	case Pad:
		if x.Size() == 0 || x.Op == Const && x.Bits == 0 {
			return s.fill(n, 0)
		}
		if same {
			return x
		}
		return nil
	}
	switch {
	case x.Op == Const:
		return s.fill(n, x.Bits)
	case n.Op == Gather:
		return nil
	case same && (n.Op == Reshape || n.Op == Broadcast):
		return x
	case n.Op == x.Op && (n.Op == Reshape || n.Op == Broadcast):
		return s.resize(n.Op, x.In[0], n.Shape)
	case x.Op == Broadcast && x.In[0].Size() == 1:
		return s.resize(Broadcast, s.resize(Reshape, x.In[0], slices.Repeat([]int{1}, len(n.Shape))), n.Shape)
	case n.Op == Permute && x.Op == Permute:
		axes := make([]int, len(n.Attr))
		for i, axis := range n.Attr {
			axes[i] = x.Attr[axis]
		}
		return s.make(Spec{Op: Permute, Attr: axes}, x.In[0])
	case n.Op == Permute && slices.IsSorted(slices.DeleteFunc(slices.Clone(n.Attr), func(axis int) bool { return x.Shape[axis] == 1 })):
		return s.resize(Reshape, x, n.Shape)
	case n.Op == Slice && same && !slices.ContainsFunc(n.Attr, func(v int) bool { return v < 0 }):
		return x
	}
	return nil
}
