package tensor

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/graph"
)

// AttentionConfig holds the options of [Attention]. They all combine, and the zero value has none.
type AttentionConfig struct {
	// Causal lets query i see only keys 0 to Offset+i.
	Causal bool
	// Offset is the position of the first query among the keys: one integer, or nil for 0.
	Offset *Tensor
	// Mask is true where a query may see a key. It broadcasts to [..., heads, queries, keys].
	Mask *Tensor
	// Bias is added to the scaled scores, and Keep multiplies the weights after the
	// softmax, as dropout does. Both broadcast as Mask does.
	Bias, Keep *Tensor
	// Scale multiplies the scores. If it is 0, they are divided by the square root of the head size.
	Scale float64
}

// Attention returns (Softmax(q·kᵀ·Scale + Bias)·Keep)·v, of shape [..., heads, queries, valueSize].
//
// q is [..., heads, queries, size], k is [..., kvHeads, keys, size] and v is
// [..., kvHeads, keys, valueSize]. kvHeads must divide heads: neighbouring heads
// share their keys and values, which are not copied. The axes before the heads
// broadcast. A query that may see no key gives zeros, and finite gradients.
//
// Memory is linear in the lengths, for the gradients of q, k and v too. Those
// of Bias and Keep, and second derivatives, store queries × keys scores.
func Attention(q, k, v *Tensor, c AttentionConfig) *Tensor {
	options := slices.DeleteFunc([]*Tensor{c.Offset, c.Mask, c.Bias, c.Keep}, func(t *Tensor) bool { return t == nil })
	operands := append([]*Tensor{q, k, v}, options...)
	return build("Attention", func() (*graph.Node, error) {
		scores, err := scoresShape(q, k, v)
		if err == nil {
			err = c.check(scores)
		}
		if err != nil {
			return nil, err
		}
		d, rank := q.DType(), len(scores)
		shape := scores.With(rank-1, v.Dim(-1))
		if scores.Size() == 0 || shape.Size() == 0 {
			return graph.Fill(d, shape, 0), nil
		}
		batch, wide := scores[:max(rank-3, 0)], graph.Widened(d)
		// The node has one batch axis, and one for the heads.
		flat := func(x *graph.Node, last graph.Shape) *graph.Node {
			return broadcastTo(x, slices.Concat(batch, last)).Reshape(append(graph.Shape{batch.Size()}, withRank(last, 3)...))
		}
		var in []*graph.Node
		for _, t := range operands[:3] {
			in = append(in, flat(t.node, t.shape()[len(batch):]))
		}
		perScore := func(t *Tensor, d DType, absent int64) *graph.Node {
			if t == nil {
				return graph.Fill(d, in[0].Shape.With(3, k.Dim(-2)), graph.FromInt(d, absent))
			}
			return flat(t.precise().Cast(d), scores[len(batch):])
		}
		scale := graph.Fill(wide, nil, graph.FromFloat(wide, cmp.Or(c.Scale, 1/math.Sqrt(float64(max(q.Dim(-1), 1))))))
		in = append(in, scale, c.offset(k.Dim(-2)), perScore(c.Mask, Bool, 1), perScore(c.Bias, wide, 0), perScore(c.Keep, wide, 1))
		spec := graph.Spec{Op: graph.Attention, Attr: exactProduct}
		if d == Float32 && allowsTF32(operands...) {
			spec.Attr = tf32Product
		}
		return graph.Make(spec, in...).Reshape(shape), nil
	}, operands...)
}

func (c AttentionConfig) offset(keys int) *graph.Node {
	switch {
	case c.Offset != nil:
		return c.Offset.precise().Cast(Int64).Reshape(nil)
	case c.Causal:
		return graph.Fill(Int64, nil, 0)
	}
	return graph.Fill(Int64, nil, graph.Bits(keys))
}

func scoresShape(q, k, v *Tensor) (graph.Shape, error) {
	rank := q.Rank()
	switch {
	case !q.DType().IsFloat() || k.DType() != q.DType() || v.DType() != q.DType():
		return nil, errors.New("the queries, keys and values must be floats of one type")
	case rank < 2 || k.Rank() != rank || v.Rank() != rank:
		return nil, errors.New("the queries, keys and values must be [..., heads, length, size], of one rank")
	case q.Dim(-1) != k.Dim(-1):
		return nil, errors.New("the queries and keys must have the same last axis")
	case !slices.Equal(k.Shape()[:rank-1], v.Shape()[:rank-1]):
		return nil, errors.New("the keys and values may differ only in their last axis")
	case q.Dim(-3) != k.Dim(-3) && (k.Dim(-3) == 0 || q.Dim(-3)%k.Dim(-3) != 0):
		return nil, fmt.Errorf("%d heads of queries cannot share %d of keys evenly", q.Dim(-3), k.Dim(-3))
	}
	outer := max(rank-3, 0)
	batch, err := BroadcastShapes(q.Shape()[:outer], k.Shape()[:outer])
	if err != nil {
		return nil, err
	}
	scores := graph.Shape(slices.Concat(batch, q.Shape()[outer:rank-1], []int{k.Dim(-2)}))
	for _, shape := range []graph.Shape{scores, scores.With(rank-1, q.Dim(-1)), scores.With(rank-1, v.Dim(-1)), scores.With(rank-2, max(q.Dim(-1), v.Dim(-1)))} {
		if err := shape.Validate(); err != nil {
			return nil, err
		}
	}
	return scores, nil
}

func (c AttentionConfig) check(scores graph.Shape) error {
	fits := func(t *Tensor) bool {
		joint, err := broadcastShapes(t.shape(), scores)
		return err == nil && slices.Equal(joint, scores)
	}
	switch {
	case c.Offset != nil && !c.Causal:
		return errors.New("an Offset needs Causal")
	case c.Offset != nil && (c.Offset.Size() != 1 || !c.Offset.DType().IsInteger()):
		return fmt.Errorf("the Offset must be one integer, not %v%v", c.Offset.DType(), c.Offset.Shape())
	case c.Mask != nil && c.Mask.DType() != Bool:
		return fmt.Errorf("the Mask must be Bool, not %v; to add it to the scores, make it the Bias", c.Mask.DType())
	case c.Bias != nil && !c.Bias.DType().IsFloat():
		return fmt.Errorf("the Bias must be floats, not %v; to hide keys, use Mask", c.Bias.DType())
	case !fits(c.Mask):
		return fmt.Errorf("the Mask, of shape %v, does not broadcast to the scores' %v", c.Mask.Shape(), scores)
	case !fits(c.Bias):
		return fmt.Errorf("the Bias, of shape %v, does not broadcast to the scores' %v", c.Bias.Shape(), scores)
	case c.Keep != nil && (!c.Keep.DType().IsFloat() || !fits(c.Keep)):
		return fmt.Errorf("the Keep must be floats that broadcast to the scores' %v, not %v%v", scores, c.Keep.DType(), c.Keep.Shape())
	case math.IsNaN(c.Scale) || math.IsInf(c.Scale, 0):
		return fmt.Errorf("the Scale cannot be %v", c.Scale)
	}
	return nil
}
