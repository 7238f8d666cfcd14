package graph

import (
	"errors"
	"math"
	"slices"
)

// The operands of an Attention, in order. Those that are not wanted are constants.
const (
	AttnQueries = iota // [batch, heads, queries, size]
	AttnKeys           // [batch, kvHeads, keys, size]; neighbouring heads share them
	AttnValues         // [batch, kvHeads, keys, valueSize]
	AttnScale          // a Const of rank 0, in the widened type
	AttnOffset         // an int64 of rank 0: query i sees keys 0 to offset+i
	AttnMask           // bools of the scores' shape, true where a key is seen
	AttnBias           // added to the scaled scores, in the widened type
	AttnKeep           // multiplies the weights, in the widened type
	AttnGrad           // the gradient of the result, which only an AttentionGrad has
)

// Attending is the operands and the attribute of an Attention.
type Attending struct {
	In   [AttnGrad]*Node
	TF32 int
}

func init() {
	define(Opaque, map[Op]definition{
		Attention: {name: "attention", rule: attentionRule, grad: func(g, y *Node, in []*Node, i int) *Node {
			return Make(Spec{Op: AttentionGrad, Attr: []int{y.Attr[0], i}}, append(slices.Clip(in), g)...)
		}},
		AttentionGrad: {name: "attention_grad", grad: attentionGradGrad, rule: func(n *Node) error {
			err := attentionRule(n)
			n.DType, n.Shape = n.In[n.Attr[1]].DType, n.In[n.Attr[1]].Shape
			return err
		}},
		Flash: {name: "flash", rule: validType},
		Part:  {name: "part", rule: validType},
	})
}

// AttendingOf returns what an Attention, AttentionGrad or Flash works on.
func AttendingOf(n *Node) Attending { return Attending{[AttnGrad]*Node(n.In), n.Attr[0]} }

// Scores returns the shape [batch, heads, queries, keys].
func (a Attending) Scores() Shape { return a.In[AttnQueries].Shape.With(3, a.In[AttnKeys].Shape[2]) }

// Has reports whether the offset, the mask, the bias or the factor to keep has any effect.
func (a Attending) Has(operand int) bool {
	switch n := a.In[operand]; operand {
	case AttnOffset:
		return n.Op != Const || int64(n.Bits) < int64(a.Scores()[3]-1)
	case AttnBias:
		return !n.is(0)
	default:
		return !n.is(1)
	}
}

func attentionRule(n *Node) error {
	a := AttendingOf(n)
	q, k, v := a.In[AttnQueries], a.In[AttnKeys], a.In[AttnValues]
	if !q.DType.IsFloat() || len(q.Shape) != 4 || len(k.Shape) != 4 || len(v.Shape) != 4 ||
		a.Scores().Size() == 0 || k.Shape[1] == 0 || q.Shape[1]%k.Shape[1] != 0 || a.In[AttnScale].Op != Const {
		return errors.New("needs floats of rank 4 with some scores, evenly shared heads and a constant scale")
	}
	n.DType, n.Shape = q.DType, q.Shape.With(3, v.Shape[3])
	wide, scores, keys := Widened(q.DType), a.Scores(), q.Shape.With(1, k.Shape[1]).With(2, k.Shape[2])
	types := []DType{q.DType, q.DType, q.DType, wide, Int64, Bool, wide, wide, q.DType}
	shapes := []Shape{q.Shape, keys, keys.With(3, v.Shape[3]), nil, nil, scores, scores, scores, n.Shape}
	for i, x := range n.In {
		if x.DType != types[i] || !slices.Equal(x.Shape, shapes[i]) {
			return errors.New("the operands' shapes or types do not suit each other")
		}
	}
	return nil
}

// attentionGradGrad differentiates the gradient's plain form, which stores the scores.
func attentionGradGrad(g, y *Node, in []*Node, i int) *Node {
	// A node of its own, since one operand may be the same as another, or be made from it.
	in = slices.Clone(in)
	in[i] = Make(Spec{Op: Reshape, Shape: in[i].Shape}, in[i])
	plain := Attending{[AttnGrad]*Node(in), y.Attr[0]}.Gradient(in[AttnGrad], y.Attr[1])
	grads, err := Grad([]*Node{plain}, []*Node{g}, in[i:i+1])
	if err != nil {
		panic("weft: internal error: " + err.Error()) // all that it passes through is new
	}
	return grads[0]
}

// Plain returns an Attention or AttentionGrad in terms of other ops, with all of the scores at once.
func (n *Node) Plain() *Node {
	if n.Op == Attention {
		return AttendingOf(n).Result()
	}
	return AttendingOf(n).Gradient(n.In[AttnGrad], n.Attr[1])
}

// Result computes the attention with other ops.
func (a Attending) Result() *Node { return a.byHead(a.kept(a.weights()), a.In[AttnValues]) }

// Gradient computes, with other ops, the gradient for an operand, given g for the result.
func (a Attending) Gradient(g *Node, operand int) *Node {
	weights, wide := a.weights(), Widened(g.DType)
	if operand == AttnValues {
		return a.byGroup(a.kept(weights), g)
	}
	weights, ofWeights := weights.Cast(wide), a.byHead(g, a.In[AttnValues].SwapAxes(2, 3)).Cast(wide)
	if operand == AttnKeep {
		return mul(weights, ofWeights)
	}
	ofWeights = mul(ofWeights, a.In[AttnKeep])
	ofScores := mul(weights, sub(ofWeights, mul(ofWeights, weights).Reduce(ReduceSum, 3).Broadcast(weights.Shape)))
	if operand == AttnBias {
		return ofScores
	}
	ofProducts := a.scaled(ofScores).Cast(g.DType)
	if operand == AttnQueries {
		return a.byHead(ofProducts, a.In[AttnKeys])
	}
	return a.byGroup(ofProducts, a.In[AttnQueries])
}

// weights is the softmax of the visible scores, except that a row with none gives zeros.
func (a Attending) weights() *Node {
	q, k := a.In[AttnQueries], a.In[AttnKeys].SwapAxes(2, 3)
	var x *Node
	if q.DType == F16 { // whose range the unscaled products can exceed
		x = a.byHead(a.scaled(q).Cast(F16), k).Cast(Float32)
	} else {
		x = a.scaled(a.byHead(q, k))
	}
	if a.Has(AttnBias) {
		x = add(x, a.In[AttnBias])
	}
	x = Map(Where, a.visible(), x, x.Like(math.Inf(-1)))
	peak := Map(Detach, x.Reduce(ReduceMax, 3))
	e := Map(Exp, sub(x, unless(Map(Equal, peak, peak.Like(math.Inf(-1))), peak).Broadcast(x.Shape)))
	sum := e.Reduce(ReduceSum, 3)
	sum = Map(Where, Map(Equal, sum, sum.Like(0)), sum.Like(1), sum)
	return mul(e, div(sum.Like(1), sum).Broadcast(x.Shape)).Cast(q.DType)
}

func (a Attending) visible() *Node {
	if !a.Has(AttnOffset) {
		return a.In[AttnMask]
	}
	scores := a.Scores()
	plane, column := Shape{1, 1, scores[2], scores[3]}, Shape{1, 1, scores[2], 1}
	last := add(Positions(column, 2), a.ClampedOffset().BroadcastScalar(column))
	past := Map(LessEqual, Positions(plane, 3), last.Broadcast(plane)).Broadcast(scores)
	if !a.Has(AttnMask) {
		return past
	}
	return Map(And, past, a.In[AttnMask])
}

// ClampedOffset returns an offset that hides the same keys, and lies between -queries and keys.
func (a Attending) ClampedOffset() *Node {
	offset, scores := a.In[AttnOffset], a.Scores()
	return Map(Max, Map(Min, offset, offset.Like(float64(scores[3]))), offset.Like(-float64(scores[2])))
}

// FilledValues has zeros past the keys that so many queries, an int64 of rank 0, can see. A weight of 0 would not hide a NaN there.
func (a Attending) FilledValues(queries *Node) *Node {
	values := a.In[AttnValues]
	line := Line(4, 2, values.Shape[2])
	filled := Map(Less, Positions(line, 2), add(a.ClampedOffset(), queries).BroadcastScalar(line))
	return Map(Where, filled.Broadcast(values.Shape), values, values.Like(0))
}

func (a Attending) scaled(x *Node) *Node {
	scale := a.In[AttnScale]
	return mul(x.Cast(scale.DType), Fill(scale.DType, x.Shape, scale.Bits))
}

func (a Attending) kept(weights *Node) *Node {
	if !a.Has(AttnKeep) {
		return weights
	}
	return mul(weights.Cast(Widened(weights.DType)), a.In[AttnKeep]).Cast(weights.DType)
}

// grouped makes one matrix of the rows of the heads that share their keys.
func (a Attending) grouped(x *Node) *Node {
	groups := a.In[AttnKeys].Shape[1]
	return x.Reshape(Shape{x.Shape[0], groups, x.Shape[1] / groups * x.Shape[2], x.Shape[3]})
}

// byHead multiplies each head of x by the head of shared that it uses.
func (a Attending) byHead(x, shared *Node) *Node {
	return Make(Spec{Op: MatMul, Attr: []int{a.TF32}}, a.grouped(x), shared).Reshape(x.Shape.With(3, shared.Shape[3]))
}

// byGroup returns xᵀ·y, added up over the heads that share their keys.
func (a Attending) byGroup(x, y *Node) *Node {
	return Make(Spec{Op: MatMul, Attr: []int{a.TF32}}, a.grouped(x).SwapAxes(2, 3), a.grouped(y))
}
