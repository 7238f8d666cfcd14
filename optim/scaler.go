package optim

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weft/weft/tensor"
)

// A Scaler starts at PyTorch's scale, and doubles it after as many finite steps
// in a row. The bounds keep it and its reciprocal normal float32 values.
const (
	initialScale   = 1 << 16
	growthInterval = 2000
	scaleBound     = 0x1p100
)

// Scaler keeps small gradients from vanishing in F16, by multiplying the loss by
// a power of two. When gradients overflow, it halves that and the step is skipped.
// It all happens on the device. BF16 needs no Scaler.
type Scaler struct {
	scale, streak *tensor.Var `nn:"-"`
}

// NewScaler returns a scaler whose scale starts at 65,536 and doubles after 2,000 finite steps in a row.
func NewScaler() *Scaler {
	return &Scaler{tensor.NewVar(tensor.Full(tensor.Float32, initialScale)), tensor.NewVar(tensor.Full(tensor.Int32, 0))}
}

func (s *Scaler) check() error {
	if s == nil || s.scale == nil {
		return located("Scaler", errNotMade)
	}
	return nil
}

// Minimize is o.Minimize with a scaled loss. It returns whether the step was taken, as a Bool.
func (s *Scaler) Minimize(tx *tensor.Tx, o *Optimizer, loss *tensor.Tensor) (finite *tensor.Tensor) {
	if err := o.Err(); err != nil {
		tx.Fail(err)
		return tensor.Fail("Minimize", err)
	}
	gradients, finite := s.Gradients(tx, loss, o.parameters)
	o.StepIf(tx, finite, gradients)
	return finite
}

// Gradients returns the gradients of loss, with the scale divided out again, and
// whether all are finite, for [Optimizer.StepIf]. It also adjusts the scale.
func (s *Scaler) Gradients(tx *tensor.Tx, loss *tensor.Tensor, parameters []*tensor.Var) (gradients []*tensor.Tensor, finite *tensor.Tensor) {
	if err := s.check(); err != nil {
		tx.Fail(err)
		return nil, tensor.Fail("Scaler", err)
	}
	scale := tx.Get(s.scale)
	inverse, finite := scale.Reciprocal(), tensor.Full(tensor.Bool, 1)
	gradients = each(Gradients(tx, loss.Mul(scale), parameters), func(g *tensor.Tensor) *tensor.Tensor {
		g = g.Mul(inverse)
		finite = finite.LogicalAnd(g.IsFinite().All())
		return g
	})
	streak := tensor.Where(finite, tx.Get(s.streak).AddScalar(1), tensor.Scalar(0))
	grow := streak.GreaterEqualScalar(growthInterval)
	scale = tensor.Where(finite, tensor.Where(grow, scale.MulScalar(2), scale), scale.MulScalar(0.5))
	tx.Set(s.scale, scale.ClipScalar(1/scaleBound, scaleBound))
	tx.Set(s.streak, tensor.Where(grow, tensor.Scalar(0), streak))
	return gradients, finite
}

// State returns the scale and the count of finite steps. For a checkpoint, copy it into the optimizer's.
func (s *Scaler) State() map[string]*tensor.Var {
	if err := s.check(); err != nil {
		return failedState(err)
	}
	return map[string]*tensor.Var{"loss_scale": s.scale, "finite_steps": s.streak}
}

// StepIf is Step on the runs where condition, a single Bool, is true. On the others
// the parameters, their moments, the step counts and the schedule stay as they are.
func (o *Optimizer) StepIf(tx *tensor.Tx, condition *tensor.Tensor, gradients []*tensor.Tensor) {
	err := errors.Join(o.Err(), condition.Err())
	if err == nil && (condition.DType() != tensor.Bool || condition.Size() != 1) {
		err = located("StepIf", fmt.Errorf("the condition must be one Bool, not %v%v", condition.DType(), condition.Shape()))
	}
	if err != nil {
		tx.Fail(err)
		return
	}
	state, vars := o.State(), slices.Clone(o.parameters)
	for _, name := range slices.Sorted(maps.Keys(state)) { // so that each trace is the same
		vars = append(vars, state[name])
	}
	before := make([]*tensor.Tensor, len(vars))
	for i, v := range vars {
		before[i] = tx.Get(v)
	}
	o.Step(tx, gradients)
	condition = condition.Reshape()
	for i, v := range vars {
		if after := tx.Get(v); after != before[i] {
			tx.Set(v, tensor.Where(condition, after, before[i]))
		}
	}
}
