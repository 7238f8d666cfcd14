package nn

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/tensor"
)

// LossOption changes one of a loss's defaults. Every loss is worked out in at
// least float32, and is the mean over its elements unless it is Summed or Unreduced.
type LossOption struct {
	name  string
	apply func(*lossConfig)
}

type lossConfig struct {
	summed, unreduced bool
	smoothing         float64
	ignored           int
	weights           *tensor.Tensor
}

// Summed adds a loss's elements up.
func Summed() LossOption {
	return LossOption{"Summed", func(c *lossConfig) { c.summed, c.unreduced = true, false }}
}

// Unreduced returns each of a loss's elements.
func Unreduced() LossOption {
	return LossOption{"Unreduced", func(c *lossConfig) { c.unreduced = true }}
}

// LabelSmoothing makes CrossEntropy spread this share of each target evenly over all classes.
func LabelSmoothing(share float64) LossOption {
	return LossOption{"LabelSmoothing", func(c *lossConfig) { c.smoothing = share }}
}

// IgnoreIndex sets the label that CrossEntropy and NLL leave out, which is -100 by default.
func IgnoreIndex(label int) LossOption {
	return LossOption{"IgnoreIndex", func(c *lossConfig) { c.ignored = label }}
}

// ClassWeights gives CrossEntropy or NLL a weight for each class.
func ClassWeights(weights *tensor.Tensor) LossOption {
	return LossOption{"ClassWeights", func(c *lossConfig) { c.weights = widened(weights) }}
}

// PositiveWeights multiplies BCEWithLogits's loss for positive targets, with which it broadcasts.
func PositiveWeights(weights *tensor.Tensor) LossOption {
	return LossOption{"PositiveWeights", func(c *lossConfig) { c.weights = widened(weights) }}
}

func configureLoss(options []LossOption, accepted ...string) (*lossConfig, error) {
	c := &lossConfig{ignored: -100}
	for _, option := range options {
		if option.name != "Summed" && option.name != "Unreduced" && !slices.Contains(accepted, option.name) {
			return nil, fmt.Errorf("the option %q does not apply to this loss", option.name)
		}
		option.apply(c)
	}
	if !isProbability(c.smoothing) {
		return nil, fmt.Errorf("the label smoothing %v is not in [0, 1]", c.smoothing)
	}
	return c, nil
}

func (c *lossConfig) reduce(losses *tensor.Tensor) *tensor.Tensor {
	switch {
	case c.unreduced:
		return losses
	case c.summed:
		return losses.Sum()
	}
	return losses.Mean()
}

func (c *lossConfig) weighted(x *tensor.Tensor) *tensor.Tensor {
	if c.weights == nil {
		return x
	}
	return x.Mul(c.weights)
}

// CrossEntropy compares logits, whose last axis is the classes, with targets: an
// integer label for each row, or probabilities of the logits' shape. It takes
// LabelSmoothing, IgnoreIndex and ClassWeights. A label that is neither a class
// nor ignored makes that run fail with [tensor.ErrIndex].
func CrossEntropy(logits, targets *tensor.Tensor, options ...LossOption) *tensor.Tensor {
	logits = widened(logits)
	return classLoss("CrossEntropy", logits, logits.LogSoftmax(-1), targets, options, "LabelSmoothing", "IgnoreIndex", "ClassWeights")
}

// NLL is CrossEntropy, with no smoothing, for what is already a LogSoftmax.
func NLL(logProbabilities, targets *tensor.Tensor, options ...LossOption) *tensor.Tensor {
	return classLoss("NLL", nil, widened(logProbabilities), targets, options, "IgnoreIndex", "ClassWeights")
}

// classLoss takes the logits too, if there are any.
func classLoss(op string, logits, logP, targets *tensor.Tensor, options []LossOption, accepted ...string) *tensor.Tensor {
	c, err := configureLoss(options, accepted...)
	switch {
	case err != nil:
	case logP.Dim(-1) == 0:
		err = errors.New("it needs a last axis with at least one class")
	case c.weights != nil && !slices.Equal(c.weights.Shape(), []int{logP.Dim(-1)}):
		return tensor.Fail(op, errors.New("it needs one weight for each class"), logP, c.weights)
	case targets.DType().IsInteger() && slices.Equal(targets.Shape(), logP.Shape()[:logP.Rank()-1]):
		return c.labelLoss(logits, logP, targets.Cast(tensor.Int64))
	case targets.DType().IsFloat() && slices.Equal(targets.Shape(), logP.Shape()):
		p := widened(targets).MulScalar(1 - c.smoothing).AddScalar(c.smoothing / float64(logP.Dim(-1)))
		masked := p.EqualScalar(0).LogicalAnd(logP.IsInf())
		return c.reduce(c.weighted(tensor.Where(masked, zero, logP)).Mul(p).Sum(-1).Neg())
	default:
		err = errors.New("for scores [..., classes] it needs integer labels [...] or probabilities [..., classes]")
	}
	return tensor.Fail(op, err, logP, targets)
}

// labelLoss selects with a mask: unlike a gather it fuses with its gradient, and unlike a product it survives -Inf.
func (c *lossConfig) labelLoss(logits, logP, labels *tensor.Tensor) *tensor.Tensor {
	classes, counted := logP.Dim(-1), labels.NotEqual(tensor.Scalar(c.ignored))
	chosen := tensor.Where(counted, labels, zero).OneHot(classes).Cast(tensor.Bool)
	logP = c.weighted(logP)
	scores := tensor.Where(chosen, logP, zero).Sum(-1)
	if logits != nil && c.weights == nil {
		// This spares the gradient a pass over the classes, to sum a row that has one term.
		scores = scores.WithGrad(func(g, _ *tensor.Tensor, in []*tensor.Tensor) []*tensor.Tensor {
			g = g.ExpandDims(-1)
			return []*tensor.Tensor{tensor.Where(chosen, g, zero).Sub(in[0].LogSoftmax(-1).Exp().Mul(g))}
		}, logits)
	}
	if c.smoothing > 0 {
		scores = scores.MulScalar(1 - c.smoothing).Add(logP.Sum(-1).MulScalar(c.smoothing / float64(classes)))
	}
	losses := tensor.Where(counted, scores.Neg(), zero)
	if c.summed || c.unreduced {
		return c.reduce(losses)
	}
	shares := counted.Cast(losses.DType())
	if c.weights != nil {
		shares = shares.Mul(tensor.Where(chosen, c.weights, zero).Sum(-1))
	}
	return losses.Sum().Div(shares.Sum())
}

// pairwise reduces a loss for each element. It refuses to broadcast, since [n, 1] against [n] is always a mistake.
func pairwise(op string, x, target *tensor.Tensor, options []LossOption,
	loss func(c *lossConfig, x, target *tensor.Tensor) *tensor.Tensor, accepted ...string,
) *tensor.Tensor {
	c, err := configureLoss(options, accepted...)
	if err == nil && !slices.Equal(x.Shape(), target.Shape()) {
		err = errors.New("the prediction and the target must have the same shape")
	}
	if err != nil {
		return tensor.Fail(op, err, x, target)
	}
	return c.reduce(loss(c, widened(x), widened(target)))
}

// MSE is the squared difference.
func MSE(x, target *tensor.Tensor, options ...LossOption) *tensor.Tensor {
	return pairwise("MSE", x, target, options, func(_ *lossConfig, x, t *tensor.Tensor) *tensor.Tensor { return x.Sub(t).Square() })
}

// L1 is the absolute difference.
func L1(x, target *tensor.Tensor, options ...LossOption) *tensor.Tensor {
	return pairwise("L1", x, target, options, func(_ *lossConfig, x, t *tensor.Tensor) *tensor.Tensor { return x.Sub(t).Abs() })
}

// Huber is half the squared difference up to delta, and goes on in a straight line. PyTorch's delta is 1.
func Huber(x, target *tensor.Tensor, delta float64, options ...LossOption) *tensor.Tensor {
	return huber("Huber", x, target, delta, options)
}

// SmoothL1 is Huber divided by beta, or L1 if beta is 0. PyTorch's beta is 1.
func SmoothL1(x, target *tensor.Tensor, beta float64, options ...LossOption) *tensor.Tensor {
	if beta == 0 {
		return L1(x, target, options...)
	}
	return huber("SmoothL1", x, target, beta, options).DivScalar(beta)
}

func huber(op string, x, target *tensor.Tensor, delta float64, options []LossOption) *tensor.Tensor {
	if delta == 0 || !isSpread(delta) {
		return tensor.Fail(op, fmt.Errorf("the threshold is %v, not above 0", delta), x, target)
	}
	return pairwise(op, x, target, options, func(_ *lossConfig, x, t *tensor.Tensor) *tensor.Tensor {
		gap := x.Sub(t).Abs()
		return tensor.Where(gap.LessScalar(delta), gap.Square().MulScalar(0.5), gap.SubScalar(delta/2).MulScalar(delta))
	})
}

// BCE is the binary cross-entropy of probabilities. As in PyTorch, it and its
// gradient stay finite at 0 and 1. A probability outside [0, 1] gives NaN.
// BCEWithLogits is more accurate.
func BCE(probabilities, target *tensor.Tensor, options ...LossOption) *tensor.Tensor {
	logs := func(p *tensor.Tensor) (yes, no *tensor.Tensor) {
		return p.Log().MaximumScalar(-100), p.Neg().Log1p().MaximumScalar(-100)
	}
	return pairwise("BCE", probabilities, target, options, func(_ *lossConfig, p, t *tensor.Tensor) *tensor.Tensor {
		yes, no := logs(p)
		return t.Mul(yes).Add(one.Sub(t).Mul(no)).Neg().WithGrad(func(g, _ *tensor.Tensor, in []*tensor.Tensor) []*tensor.Tensor {
			p, t := in[0], in[1]
			yes, no := logs(p)
			return []*tensor.Tensor{g.Mul(p.Sub(t)).Div(p.Mul(one.Sub(p)).MaximumScalar(1e-12)), g.Mul(no.Sub(yes))}
		}, p, t)
	})
}

// BCEWithLogits is BCE of Sigmoid(logits). It takes PositiveWeights.
func BCEWithLogits(logits, target *tensor.Tensor, options ...LossOption) *tensor.Tensor {
	return pairwise("BCEWithLogits", logits, target, options, func(c *lossConfig, x, t *tensor.Tensor) *tensor.Tensor {
		return c.weighted(t.Mul(Softplus(x.Neg()))).Add(one.Sub(t).Mul(Softplus(x)))
	}, "PositiveWeights")
}

// KLDiv is target · (log target - logProbabilities), or 0 where target is. For
// the divergence of a batch, PyTorch's "batchmean", divide it Summed by the batch size.
func KLDiv(logProbabilities, target *tensor.Tensor, options ...LossOption) *tensor.Tensor {
	return pairwise("KLDiv", logProbabilities, target, options, func(_ *lossConfig, x, t *tensor.Tensor) *tensor.Tensor {
		absent := t.EqualScalar(0)
		return t.Mul(tensor.Where(absent, zero, tensor.Where(absent, one, t).Log().Sub(x)))
	})
}
