package nn

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/tensor"
)

// AttentionConfig holds the options of [Attention]. They all combine, and the zero value has none.
type AttentionConfig struct {
	// Causal lets query i see only keys 0 to Offset+i.
	Causal bool
	// Offset is the position of the first query among the keys: one integer, or nil for 0.
	Offset *tensor.Tensor
	// Mask is true where a query may see a key. It broadcasts to [..., heads, queries, keys].
	Mask *tensor.Tensor
	// Bias is added to the scaled scores, and broadcasts as Mask does.
	Bias *tensor.Tensor
	// Scale multiplies the scores. If it is 0, they are divided by the square root of the head size.
	Scale float64
	// Dropout is the probability of zeroing each weight in training mode.
	Dropout float64
}

// Attention returns Softmax(q·kᵀ·Scale + Bias)·v, of shape [..., heads, queries, valueSize].
//
// q is [..., heads, queries, size], k is [..., kvHeads, keys, size] and v is
// [..., kvHeads, keys, valueSize]. kvHeads must divide heads: neighbouring heads
// share their keys and values, which are not copied. The axes before the heads
// broadcast. A query that may see no key gives zeros, and finite gradients.
//
// It stores the scores, so its memory grows with queries × keys. tx supplies the
// precision and the dropout; outside a step it may be nil.
func Attention(tx *tensor.Tx, q, k, v *tensor.Tensor, c AttentionConfig) *tensor.Tensor {
	q, k, v = tx.Autocast(q), tx.Autocast(k), tx.Autocast(v)
	shape, err := scoresShape(q, k, v)
	if err == nil {
		err = c.check(shape)
	}
	if err != nil {
		return tensor.Fail("Attention", err, q, k, v)
	}
	scale := cmp.Or(c.Scale, 1/math.Sqrt(float64(max(q.Dim(-1), 1))))
	if q.DType() == tensor.F16 { // whose range the unscaled products can exceed
		q, scale = q.MulScalar(scale), 1
	}
	scores := widened(groupedProduct(q, k.T())).MulScalar(scale)
	if c.Bias != nil {
		scores = scores.Add(c.Bias.Cast(scores.DType()))
	}
	weights := maskedSoftmax(scores, c.visible(q.Dim(-2), k.Dim(-2)), v.DType())
	return groupedProduct(Dropout{c.Dropout}.Forward(tx, weights), v)
}

func scoresShape(q, k, v *tensor.Tensor) ([]int, error) {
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
	batch, err := tensor.BroadcastShapes(q.Shape()[:outer], k.Shape()[:outer])
	return slices.Concat(batch, q.Shape()[outer:rank-1], []int{k.Dim(-2)}), err
}

func (c AttentionConfig) check(scores []int) error {
	for _, t := range []*tensor.Tensor{c.Offset, c.Mask, c.Bias} {
		if t != nil && t.Err() != nil {
			return t.Err()
		}
	}
	switch {
	case c.Offset != nil && !c.Causal:
		return errors.New("an Offset needs Causal")
	case c.Offset != nil && (c.Offset.Size() != 1 || !c.Offset.DType().IsInteger()):
		return fmt.Errorf("the Offset must be one integer, not %v%v", c.Offset.DType(), c.Offset.Shape())
	case c.Mask != nil && c.Mask.DType() != tensor.Bool:
		return fmt.Errorf("the Mask must be Bool, not %v; to add it to the scores, make it the Bias", c.Mask.DType())
	case c.Bias != nil && !c.Bias.DType().IsFloat():
		return fmt.Errorf("the Bias must be floats, not %v; to hide keys, use Mask", c.Bias.DType())
	case !broadcastsTo(c.Mask.Shape(), scores):
		return fmt.Errorf("the Mask, of shape %v, does not broadcast to the scores' %v", c.Mask.Shape(), scores)
	case !broadcastsTo(c.Bias.Shape(), scores):
		return fmt.Errorf("the Bias, of shape %v, does not broadcast to the scores' %v", c.Bias.Shape(), scores)
	case !isSpread(math.Abs(c.Scale)):
		return fmt.Errorf("the Scale cannot be %v", c.Scale)
	}
	return nil
}

func broadcastsTo(from, to []int) bool {
	joint, err := tensor.BroadcastShapes(from, to)
	return err == nil && slices.Equal(joint, to)
}

// visible returns which keys each query may see, or nil for all.
func (c AttentionConfig) visible(queries, keys int) *tensor.Tensor {
	if !c.Causal {
		return c.Mask
	}
	last := tensor.Arange(queries).ExpandDims(-1)
	if c.Offset != nil {
		last = last.Add(c.Offset.Cast(tensor.Int64).Reshape())
	}
	past := tensor.Arange(keys).LessEqual(last)
	if c.Mask == nil {
		return past
	}
	return past.LogicalAnd(c.Mask)
}

// groupedProduct multiplies each head of a by the head of b that it shares. A group's rows are one matrix.
func groupedProduct(a, b *tensor.Tensor) *tensor.Tensor {
	heads, groups, rows := a.Dim(-3), b.Dim(-3), a.Dim(-2)
	if heads == groups || a.Err() != nil {
		return a.MatMul(b)
	}
	y := reshapeLast(a, 3, groups, heads/groups*rows, a.Dim(-1)).MatMul(b)
	return reshapeLast(y, 3, heads, rows, b.Dim(-1))
}

// reshapeLast gives a shape to the last count axes of x.
func reshapeLast(x *tensor.Tensor, count int, shape ...int) *tensor.Tensor {
	return x.Reshape(append(x.Shape()[:max(x.Rank()-count, 0)], shape...)...)
}

// maskedSoftmax is Softmax over the visible scores, in type d, except that a row with none gives zeros.
func maskedSoftmax(scores, visible *tensor.Tensor, d tensor.DType) *tensor.Tensor {
	if scores.Size() == 0 {
		return scores.Cast(d)
	}
	x := scores
	if visible != nil {
		x = tensor.Where(visible, x, tensor.Scalar(math.Inf(-1)))
	}
	peak := x.MaxKeep(-1)
	e := x.Sub(tensor.Where(peak.EqualScalar(math.Inf(-1)), zero, peak)).Exp()
	// The peak adds 1 to the sum, so only an empty row's is below that.
	weights := e.Mul(e.SumKeep(-1).MaximumScalar(1).Reciprocal()).Cast(d)
	return weights.WithGrad(func(g, y *tensor.Tensor, _ []*tensor.Tensor) []*tensor.Tensor {
		g, y = widened(g), widened(y)
		return []*tensor.Tensor{y.Mul(g.Sub(g.Mul(y).SumKeep(-1)))}
	}, scores)
}
