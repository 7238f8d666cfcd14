package optim

import (
	"fmt"
	"slices"

	"github.com/weft/weft/tensor"
)

// Gradients returns the gradient of loss for each parameter, or nil for a frozen
// one. It is zero for a parameter that loss does not depend on.
func Gradients(tx *tensor.Tx, loss *tensor.Tensor, parameters []*tensor.Var) []*tensor.Tensor {
	var positions []int
	var values []*tensor.Tensor
	for i, p := range parameters {
		if !p.Frozen() {
			positions, values = append(positions, i), append(values, tx.Get(p))
		}
	}
	tx.Fail(loss.Err())
	gradients := make([]*tensor.Tensor, len(parameters))
	for i, g := range tensor.Grad(loss, values...) {
		gradients[positions[i]] = g
	}
	return gradients
}

// ClipNorm scales gradients down so that, taken as one vector, their Euclidean
// norm is at most limit. It also returns the norm that they had.
func ClipNorm(gradients []*tensor.Tensor, limit float64) (clipped []*tensor.Tensor, norm *tensor.Tensor) {
	norm = tensor.Scalar(0.0)
	for _, g := range gradients {
		if g != nil {
			g = g.Cast(working(g.DType()))
			norm = norm.Add(g.Mul(g).Sum())
		}
	}
	norm = norm.Sqrt()
	scale := checkedLimit("ClipNorm", limit).Div(norm.AddScalar(1e-6)).MinimumScalar(1)
	return each(gradients, func(g *tensor.Tensor) *tensor.Tensor { return g.Mul(scale).Cast(g.DType()) }), norm
}

// ClipValue brings each element of each gradient into [-limit, limit].
func ClipValue(gradients []*tensor.Tensor, limit float64) []*tensor.Tensor {
	high, low := checkedLimit("ClipValue", limit), tensor.Scalar(-limit)
	return each(gradients, func(g *tensor.Tensor) *tensor.Tensor { return g.Clip(low, high) })
}

func checkedLimit(op string, limit float64) *tensor.Tensor {
	if limit >= 0 {
		return tensor.Scalar(limit)
	}
	return tensor.Fail(op, fmt.Errorf("the limit is %v, not 0 or more", limit))
}

func each(gradients []*tensor.Tensor, f func(*tensor.Tensor) *tensor.Tensor) []*tensor.Tensor {
	results := make([]*tensor.Tensor, len(gradients))
	for i, g := range gradients {
		if g != nil {
			results[i] = f(g)
		}
	}
	return results
}

// Accumulator averages gradients over several steps, for a batch that is too large to take at once.
type Accumulator struct {
	parameters, sums []*tensor.Var `nn:"-"`
	count            *tensor.Var   `nn:"-"`
	err              error
}

// NewAccumulator returns an empty accumulator.
func NewAccumulator(parameters []*tensor.Var) *Accumulator {
	if err := checkParameters(parameters); err != nil {
		return &Accumulator{err: located("NewAccumulator", err)}
	}
	return &Accumulator{parameters: slices.Clone(parameters), sums: zerosLike(parameters), count: tensor.NewVar(exactly(0))}
}

func (a *Accumulator) check() error {
	if a == nil || a.count == nil && a.err == nil {
		return located("Accumulator", errNotMade)
	}
	return a.err
}

// Add adds the gradients of loss.
func (a *Accumulator) Add(tx *tensor.Tx, loss *tensor.Tensor) {
	if err := a.check(); err != nil {
		tx.Fail(err)
		return
	}
	for i, g := range Gradients(tx, loss, a.parameters) {
		if g != nil {
			tx.Set(a.sums[i], tx.Get(a.sums[i]).Add(g))
		}
	}
	tx.Set(a.count, tx.Get(a.count).AddScalar(1))
}

// Take returns the mean of the gradients added since the last Take, for Optimizer.Step, and empties a.
func (a *Accumulator) Take(tx *tensor.Tx) []*tensor.Tensor {
	if err := a.check(); err != nil {
		tx.Fail(err)
		return nil
	}
	share := exactly(1).Div(tx.Get(a.count).MaximumScalar(1))
	means := make([]*tensor.Tensor, len(a.sums))
	for i, sum := range a.sums {
		if !a.parameters[i].Frozen() {
			means[i] = tx.Get(sum).Mul(share.Cast(sum.DType()))
			tx.Set(sum, tensor.ZerosLike(means[i]))
		}
	}
	tx.Set(a.count, exactly(0))
	return means
}

// State returns the sums and their count, for a checkpoint taken between two Takes.
func (a *Accumulator) State() map[string]*tensor.Var {
	if err := a.check(); err != nil {
		return failedState(err)
	}
	state := map[string]*tensor.Var{"accumulated": a.count}
	nameEach(state, "grad_sum", a.sums)
	return state
}
