package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/internal/index"
)

func init() {
	define(View, map[Op]definition{
		Reshape: {name: "reshape", rule: reshapeRule, source: reshapeSource,
			grad: func(g, _ *Node, in []*Node, _ int) *Node { return g.Reshape(in[0].Shape) }},
		Permute: {name: "permute", rule: permuteRule, source: permuteSource,
			grad: func(g, y *Node, _ []*Node, _ int) *Node { return g.Permute(inverse(y.Attr)) }},
		Broadcast: {name: "broadcast", rule: broadcastRule, source: broadcastSource, grad: broadcastGrad},
		Slice:     {name: "slice", rule: sliceRule, source: sliceSource, grad: sliceGrad},
		Pad:       {name: "pad", cost: 2, rule: padRule, source: padSource, grad: padGrad},
		Concat:    {name: "concat", cost: 2, rule: concatRule, source: concatSource, grad: concatGrad},
		Gather:    {name: "gather", cost: 4, rule: gatherRule, source: broadcastSource, grad: gatherGrad},
	})
}

// Source returns the position in operand i that the view n takes its element at
// from. For Pad and Concat it may lie outside the operand. For Gather's first
// operand, the caller replaces the gathered axis with the index's value.
func (n *Node) Source(b *index.Builder, at index.Position, i int) index.Position {
	return definitions[n.Op].source(b, n, at, i)
}

func reshapeRule(n *Node) error {
	n.DType = n.In[0].DType
	if n.Shape.Size() != n.In[0].Size() {
		return fmt.Errorf("cannot reshape %d elements to %v", n.In[0].Size(), n.Shape)
	}
	return nil
}

// reshapeSource mixes only the axes that really merge or split, which keeps the arithmetic simple.
func reshapeSource(b *index.Builder, n *Node, at index.Position, _ int) index.Position {
	from, to := n.In[0].Shape, n.Shape
	source := make(index.Position, 0, len(from))
	for i, j := 0, 0; i < len(from); {
		if from[i] == 1 {
			source, i = append(source, b.Const(0)), i+1
			continue
		}
		for to[j] == 1 {
			j++
		}
		endI, endJ, sizeI, sizeJ := i+1, j+1, from[i], to[j]
		for sizeI != sizeJ {
			if sizeI < sizeJ {
				sizeI, endI = sizeI*from[endI], endI+1
			} else {
				sizeJ, endJ = sizeJ*to[endJ], endJ+1
			}
		}
		source = append(source, b.Unflatten(b.Flatten(at[j:endJ], to[j:endJ]), from[i:endI])...)
		i, j = endI, endJ
	}
	return source
}

func permuteRule(n *Node) error {
	x := n.In[0]
	n.DType, n.Shape = x.DType, make(Shape, len(x.Shape))
	valid := len(n.Attr) == len(x.Shape)
	for i, axis := range n.Attr {
		if valid = valid && 0 <= axis && axis < len(x.Shape) && slices.Index(n.Attr, axis) == i; valid {
			n.Shape[i] = x.Shape[axis]
		}
	}
	if !valid {
		return fmt.Errorf("%v does not name each of the %d axes once", n.Attr, len(x.Shape))
	}
	return nil
}

func permuteSource(_ *index.Builder, n *Node, at index.Position, _ int) index.Position {
	source := make(index.Position, len(at))
	for i, axis := range n.Attr {
		source[axis] = at[i]
	}
	return source
}

func inverse(permutation []int) []int {
	inverted := make([]int, len(permutation))
	for i, axis := range permutation {
		inverted[axis] = i
	}
	return inverted
}

func broadcastRule(n *Node) error {
	x := n.In[0]
	n.DType = x.DType
	if !slices.EqualFunc(x.Shape, n.Shape, func(from, to int) bool { return from == 1 || from == to }) {
		return fmt.Errorf("cannot broadcast %v to %v", x.Shape, n.Shape)
	}
	return nil
}

func broadcastSource(b *index.Builder, n *Node, at index.Position, i int) index.Position {
	source := slices.Clone(at)
	for axis, length := range n.In[i].Shape {
		if length == 1 {
			source[axis] = b.Const(0)
		}
	}
	return source
}

func broadcastGrad(g, _ *Node, in []*Node, _ int) *Node {
	var axes []int
	for axis, length := range in[0].Shape {
		if length != g.Shape[axis] {
			axes = append(axes, axis)
		}
	}
	return g.Reduce(ReduceSum, axes...)
}

func sliceRule(n *Node) error {
	x := n.In[0]
	n.DType = x.DType
	for axis, count := range n.Shape {
		start, step := n.Attr[2*axis], n.Attr[2*axis+1]
		last := start + (count-1)*step
		if step == 0 || count > 0 && (min(start, last) < 0 || max(start, last) >= x.Shape[axis]) {
			return fmt.Errorf("%d elements from %d in steps of %d do not fit axis %d of %v", count, start, step, axis, x.Shape)
		}
	}
	return nil
}

func sliceSource(b *index.Builder, n *Node, at index.Position, _ int) index.Position {
	source := make(index.Position, len(at))
	for axis, e := range at {
		source[axis] = b.Shift(b.Mul(e, n.Attr[2*axis+1]), n.Attr[2*axis])
	}
	return source
}

func sliceGrad(g, y *Node, in []*Node, _ int) *Node {
	if g.Size() == 0 {
		return nil
	}
	for axis, count := range y.Shape {
		start, step := y.Attr[2*axis], y.Attr[2*axis+1]
		if step < 0 {
			g, start, step = g.Flip(axis), start+(count-1)*step, -step
		}
		g = g.Spread(axis, step)
		g = g.Pad(axis, start, in[0].Shape[axis]-start-g.Shape[axis], 0)
	}
	return g
}

func padRule(n *Node) error {
	x := n.In[0]
	n.DType = x.DType
	for axis, before := range n.Attr {
		if before < 0 || before+x.Shape[axis] > n.Shape[axis] {
			return errors.New("padding cannot be negative")
		}
	}
	return nil
}

func padSource(b *index.Builder, n *Node, at index.Position, _ int) index.Position {
	source := make(index.Position, len(at))
	for axis, e := range at {
		source[axis] = b.Shift(e, -n.Attr[axis])
	}
	return source
}

func padGrad(g, y *Node, in []*Node, _ int) *Node {
	attr := make([]int, 0, 2*len(y.Attr))
	for _, before := range y.Attr {
		attr = append(attr, before, 1)
	}
	return Make(Spec{Op: Slice, Shape: in[0].Shape, Attr: attr}, g)
}

// concatRule also appends to Attr where each operand starts.
func concatRule(n *Node) error {
	first, axis, length := n.In[0], n.Attr[0], 0
	n.Attr = append(make([]int, 0, 1+len(n.In)), axis)
	for _, x := range n.In {
		if x.DType != first.DType || len(x.Shape) != len(first.Shape) || !slices.Equal(x.Shape.With(axis, first.Shape[axis]), first.Shape) {
			return fmt.Errorf("cannot join %v%v and %v%v along axis %d", first.DType, first.Shape, x.DType, x.Shape, axis)
		}
		n.Attr, length = append(n.Attr, length), length+x.Shape[axis]
	}
	n.DType, n.Shape = first.DType, first.Shape.With(axis, length)
	return nil
}

func concatSource(b *index.Builder, n *Node, at index.Position, i int) index.Position {
	source, axis := slices.Clone(at), n.Attr[0]
	source[axis] = b.Shift(at[axis], -n.Attr[1+i])
	return source
}

func concatGrad(g, y *Node, in []*Node, i int) *Node {
	return g.Slice(y.Attr[0], y.Attr[1+i], in[i].Shape[y.Attr[0]], 1)
}

func gatherRule(n *Node) error {
	if err := indicesRule(n); err != nil {
		return err
	}
	x, axis := n.In[0], n.Attr[0]
	n.DType, n.Shape = x.DType, x.Shape.With(axis, n.In[1].Shape[axis])
	if x.Shape[axis] == 0 && n.Size() > 0 {
		return fmt.Errorf("cannot take elements from the empty axis %d", axis)
	}
	return nil
}

func indicesRule(n *Node) error {
	x, indices, axis := n.In[0], n.In[1], n.Attr[0]
	valid := indices.DType == Int64 && len(indices.Shape) == len(x.Shape)
	for i, length := range indices.Shape {
		valid = valid && (i == axis || length == 1 || length == x.Shape[i])
	}
	if !valid {
		return fmt.Errorf("indices %v%v do not suit axis %d of %v", indices.DType, indices.Shape, axis, x.Shape)
	}
	return nil
}

func gatherGrad(g, y *Node, in []*Node, _ int) *Node {
	return Make(Spec{Op: Scatter, Shape: in[0].Shape, Attr: []int{y.Attr[0], int(Add)}}, g, in[1])
}
