package optim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/weft/weft/tensor"
)

// Optimizer updates a fixed list of parameters. For groups with different
// settings, make one for each group.
type Optimizer struct {
	// The tag keeps package nn out of an optimizer that is a field of a model.
	optimizer `nn:"-"`
}

type optimizer struct {
	config
	rule       rule
	parameters []*tensor.Var
	settings   map[string]*tensor.Var   // float64 scalars
	moments    map[string][]*tensor.Var // by name, and then by parameter
	updates    *tensor.Var              // how many each parameter has had; a frozen one falls behind
	steps      *tensor.Var              // the schedule's position
	err        error
}

// A rule works out what all parameters of one type share, and returns their
// update: a function from a parameter's index, value and gradient to its next value.
type rule func(s *step) func(i int, p, g *tensor.Tensor) *tensor.Tensor

var errNotMade = errors.New("the value is nil, or was not made by one of optim's New functions")

func newOptimizer(op string, parameters []*tensor.Var, c config, r rule, moments []string) *Optimizer {
	o := &Optimizer{optimizer{config: c, rule: r, parameters: slices.Clone(parameters)}}
	if o.err = located(op, errors.Join(c.invalid, checkParameters(parameters))); o.err != nil {
		return o
	}
	o.settings, o.moments = map[string]*tensor.Var{}, map[string][]*tensor.Var{}
	for name, value := range c.values {
		o.settings[name] = tensor.NewVar(exactly(value))
	}
	for _, name := range moments {
		o.moments[name] = zerosLike(parameters)
	}
	o.updates = tensor.NewVar(tensor.Full(tensor.Float64, 0, len(parameters)))
	if c.schedule != nil {
		o.steps = tensor.NewVar(exactly(0))
	}
	return o
}

// Err returns the error that o was made with.
func (o *Optimizer) Err() error {
	if o == nil || o.rule == nil {
		return located("Optimizer", errNotMade)
	}
	return o.err
}

// Minimize takes one step down the gradient of loss, which has one element.
func (o *Optimizer) Minimize(tx *tensor.Tx, loss *tensor.Tensor) {
	if err := o.Err(); err != nil {
		tx.Fail(err)
		return
	}
	o.Step(tx, Gradients(tx, loss, o.parameters))
}

// Step updates each parameter with the gradient at the same position. One that
// is frozen, or whose gradient is nil, is left alone.
func (o *Optimizer) Step(tx *tensor.Tx, gradients []*tensor.Tensor) {
	err := o.Err()
	if err == nil {
		err = located("Step", checkGradients(o.parameters, gradients))
	}
	if err != nil {
		tx.Fail(err)
		return
	}
	active := make([]float64, len(gradients))
	for i, g := range gradients {
		if g != nil && !o.parameters[i].Frozen() {
			active[i] = 1
		}
	}
	if slices.Contains(active, 0) {
		tx.Set(o.updates, tx.Get(o.updates).Add(tensor.From(active)))
	} else {
		tx.Set(o.updates, tx.Get(o.updates).AddScalar(1))
	}

	lr := o.Rate(tx)
	updates := map[tensor.DType]func(int, *tensor.Tensor, *tensor.Tensor) *tensor.Tensor{}
	for i, p := range o.parameters {
		if active[i] == 0 {
			continue
		}
		d := working(p.DType())
		if updates[d] == nil {
			updates[d] = o.rule(&step{&o.optimizer, tx, d, lr, tx.Get(o.updates)})
		}
		tx.Set(p, updates[d](i, tx.Get(p).Cast(d), gradients[i].Cast(d)).Cast(p.DType()))
	}
	if o.schedule != nil {
		tx.Set(o.steps, tx.Get(o.steps).AddScalar(1))
	}
}

// Rate returns the learning rate of the next update, with the schedule applied, as a float64 scalar.
func (o *Optimizer) Rate(tx *tensor.Tx) *tensor.Tensor {
	if err := o.Err(); err != nil {
		return tensor.Fail("Rate", err)
	}
	lr := tx.Get(o.settings["lr"])
	if o.schedule == nil {
		return lr
	}
	return lr.Mul(o.schedule(tx.Get(o.steps))).Reshape()
}

// Set changes a setting for later steps, compiled ones included. The names are
// lr, beta1, beta2, eps, alpha, momentum, dampening and weight_decay. One that is
// off by default can be changed only if its option was given, with any value.
// Inside a step, use tx.Set on the Var that State gives that name.
func (o *Optimizer) Set(name string, value float64) error {
	if err := o.Err(); err != nil {
		return err
	}
	if o.settings[name] == nil {
		return located("Set", fmt.Errorf("the optimizer has no setting %q, only %v", name, slices.Sorted(maps.Keys(o.settings))))
	}
	if err := checkSetting(name, value); err != nil {
		return located("Set", err)
	}
	return tensor.Do(func(tx *tensor.Tx) { tx.Set(o.settings[name], tensor.Scalar(value)) })
}

// State returns the settings, the step counts and each parameter's moments (such
// as "0.exp_avg"), for a checkpoint. All of them exist before the first step.
func (o *Optimizer) State() map[string]*tensor.Var {
	if err := o.Err(); err != nil {
		return failedState(err)
	}
	state := maps.Clone(o.settings)
	state["step"] = o.updates
	if o.schedule != nil {
		state["schedule_step"] = o.steps
	}
	for name, vars := range o.moments {
		nameEach(state, name, vars)
	}
	return state
}

func nameEach(state map[string]*tensor.Var, name string, vars []*tensor.Var) {
	for i, v := range vars {
		state[strconv.Itoa(i)+"."+name] = v
	}
}

func failedState(err error) map[string]*tensor.Var {
	return map[string]*tensor.Var{"error": tensor.NewVar(tensor.Fail("State", err))}
}

func checkParameters(parameters []*tensor.Var) error {
	if len(parameters) == 0 {
		return errors.New("there are no parameters")
	}
	seen := make(map[*tensor.Var]bool, len(parameters))
	for i, p := range parameters {
		switch {
		case p.Err() != nil:
			return p.Err()
		case !p.DType().IsFloat():
			return fmt.Errorf("parameter %d is %v, which has no gradient; in a model, tag it `nn:\",buffer\"`", i, p.DType())
		case seen[p]:
			return fmt.Errorf("parameter %d is listed twice", i)
		}
		seen[p] = true
	}
	return nil
}

func checkGradients(parameters []*tensor.Var, gradients []*tensor.Tensor) error {
	if len(gradients) != len(parameters) {
		return fmt.Errorf("there are %d gradients for %d parameters", len(gradients), len(parameters))
	}
	for i, g := range gradients {
		switch {
		case g == nil:
		case g.Err() != nil:
			return g.Err()
		case !slices.Equal(g.Shape(), parameters[i].Shape()):
			return fmt.Errorf("gradient %d has shape %v, but its parameter has %v", i, g.Shape(), parameters[i].Shape())
		}
	}
	return nil
}

// located adds the user's line to an error.
func located(op string, err error) error {
	if err == nil {
		return nil
	}
	return tensor.Fail(op, err).Err()
}

// working is the type of a parameter's moments and arithmetic.
func working(d tensor.DType) tensor.DType {
	if d.IsHalf() {
		return tensor.Float32
	}
	return d
}

func zerosLike(parameters []*tensor.Var) []*tensor.Var {
	vars := make([]*tensor.Var, len(parameters))
	for i, p := range parameters {
		vars[i] = tensor.NewVar(tensor.Full(working(p.DType()), 0, p.Shape()...))
	}
	return vars
}

func exactly(value float64) *tensor.Tensor { return tensor.Scalar(value).Cast(tensor.Float64) }
