package graph

import (
	"fmt"
	"slices"
)

func init() {
	define(Opaque, map[Op]definition{
		Update: {name: "update", rule: updateRule, grad: updateGrad},
		Patch:  {name: "patch", rule: validType},
	})
}

func updateRule(n *Node) error {
	x, part, start, axis := n.In[0], n.In[1], n.In[2], n.Attr[0]
	n.DType, n.Shape = x.DType, x.Shape
	fits := len(part.Shape) == len(x.Shape) && part.Shape[axis] <= x.Shape[axis] && slices.Equal(part.Shape.With(axis, x.Shape[axis]), x.Shape)
	if !fits || part.DType != x.DType || start.DType != Int64 || start.Size() != 1 {
		return fmt.Errorf("cannot put %v%v in %v%v along axis %d, from %v%v", part.DType, part.Shape, x.DType, x.Shape, axis, start.DType, start.Shape)
	}
	return nil
}

func updateGrad(g, y *Node, in []*Node, i int) *Node {
	part, axis := in[1], y.Attr[0]
	if i == 0 {
		return Make(y.Spec(), g, part.Like(0), in[2])
	}
	line := Line(len(g.Shape), axis, part.Shape[axis])
	return g.Gather(axis, add(ClampedStart(in[2], g.Shape[axis]-part.Shape[axis]).BroadcastScalar(line), Positions(line, axis)))
}

// ClampedStart limits an Update's start to [0, last].
func ClampedStart(start *Node, last int) *Node {
	return Map(Max, Map(Min, start, Fill(Int64, start.Shape, Bits(last))), start.Like(0))
}
