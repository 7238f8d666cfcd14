package optim

import (
	"errors"

	"github.com/weft/weft/tensor"
)

// NewSGD returns gradient descent. It takes Momentum, Dampening, Nesterov, WeightDecay and Scheduled.
func NewSGD(parameters []*tensor.Var, lr float64, options ...Option) *Optimizer {
	c := configure(map[string]float64{"lr": lr}, options, "Momentum", "Dampening", "Nesterov")
	if c.nesterov && (c.values["momentum"] == 0 || c.values["dampening"] != 0) {
		c.invalid = errors.New("the option Nesterov needs a Momentum above 0 and no Dampening")
	}
	return newOptimizer("NewSGD", parameters, c, sgd, only(c.has("momentum"), "momentum_buffer"))
}

func sgd(s *step) func(i int, p, g *tensor.Tensor) *tensor.Tensor {
	lr, momentum, decayed := s.lr.Cast(s.dtype), s.scalar("momentum"), s.decay()
	var undamped *tensor.Tensor
	if s.has("dampening") && momentum != nil {
		later := s.count.GreaterScalar(1).LogicalAnd(s.exact("momentum").GreaterScalar(0))
		undamped = tensor.Where(later, complement(s.exact("dampening")), exactly(1)).Cast(s.dtype)
	}
	return func(i int, p, g *tensor.Tensor) *tensor.Tensor {
		g = decayed(p, g)
		if momentum != nil {
			push := g
			if undamped != nil {
				push = g.Mul(undamped.Index(0, i))
			}
			if velocity := s.accumulate("momentum_buffer", i, momentum, push); s.nesterov {
				g = g.Add(velocity.Mul(momentum))
			} else {
				g = velocity
			}
		}
		return p.Sub(g.Mul(lr))
	}
}

// NewAdam returns Adam. It takes Betas (0.9 and 0.999), Eps (1e-8), AMSGrad, WeightDecay and Scheduled.
func NewAdam(parameters []*tensor.Var, lr float64, options ...Option) *Optimizer {
	return newAdam("NewAdam", parameters, lr, options, false)
}

// NewAdamW returns Adam with decoupled weight decay, which is 0.01 by default.
func NewAdamW(parameters []*tensor.Var, lr float64, options ...Option) *Optimizer {
	return newAdam("NewAdamW", parameters, lr, append([]Option{WeightDecay(0.01)}, options...), true)
}

func newAdam(op string, parameters []*tensor.Var, lr float64, options []Option, decoupled bool) *Optimizer {
	c := configure(map[string]float64{"lr": lr, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8}, options, "Betas", "Eps", "AMSGrad")
	return newOptimizer(op, parameters, c, adam(decoupled), append(only(c.amsgrad, "max_exp_avg_sq"), "exp_avg", "exp_avg_sq"))
}

func adam(decoupled bool) rule {
	return func(s *step) func(i int, p, g *tensor.Tensor) *tensor.Tensor {
		// Both bias corrections are folded into the step size and eps, which leaves one
		// square root and one division per element. A frozen parameter's are never used.
		root := complement(s.exact("beta2").Pow(s.count)).Sqrt()
		size := s.lr.Mul(root).Div(complement(s.exact("beta1").Pow(s.count))).Cast(s.dtype)
		eps := s.exact("eps").Mul(root).Cast(s.dtype)
		mean, meanSquare, decayed := s.average("exp_avg", "beta1"), s.average("exp_avg_sq", "beta2"), s.decay()
		var shrink *tensor.Tensor
		if decoupled {
			shrink = complement(s.lr.Mul(s.exact("weight_decay"))).Cast(s.dtype)
		}
		return func(i int, p, g *tensor.Tensor) *tensor.Tensor {
			if decoupled {
				p = p.Mul(shrink)
			} else {
				g = decayed(p, g)
			}
			m, v := mean(i, g), meanSquare(i, g.Mul(g))
			if s.amsgrad {
				largest := s.moments["max_exp_avg_sq"][i]
				v = v.Maximum(s.tx.Get(largest))
				s.tx.Set(largest, v)
			}
			return p.Sub(m.Div(v.Sqrt().Add(eps.Index(0, i))).Mul(size.Index(0, i)))
		}
	}
}

// NewRMSprop returns RMSprop. It takes Alpha (0.99), Eps (1e-8), Momentum, Centered, WeightDecay and Scheduled.
func NewRMSprop(parameters []*tensor.Var, lr float64, options ...Option) *Optimizer {
	c := configure(map[string]float64{"lr": lr, "alpha": 0.99, "eps": 1e-8}, options, "Alpha", "Eps", "Momentum", "Centered")
	moments := append(only(c.centered, "grad_avg"), only(c.has("momentum"), "momentum_buffer")...)
	return newOptimizer("NewRMSprop", parameters, c, rmsprop, append(moments, "square_avg"))
}

func rmsprop(s *step) func(i int, p, g *tensor.Tensor) *tensor.Tensor {
	lr, eps, momentum, decayed := s.lr.Cast(s.dtype), s.scalar("eps"), s.scalar("momentum"), s.decay()
	mean, meanSquare := s.average("grad_avg", "alpha"), s.average("square_avg", "alpha")
	return func(i int, p, g *tensor.Tensor) *tensor.Tensor {
		g = decayed(p, g)
		v := meanSquare(i, g.Mul(g))
		if s.centered {
			m := mean(i, g)
			v = v.Sub(m.Mul(m))
		}
		if g = g.Div(v.Sqrt().Add(eps)); momentum != nil {
			g = s.accumulate("momentum_buffer", i, momentum, g)
		}
		return p.Sub(g.Mul(lr))
	}
}

func only(needed bool, moment string) []string {
	if needed {
		return []string{moment}
	}
	return nil
}

// step is what a rule is given. Scalars are combined in float64 and then cast once.
type step struct {
	*optimizer
	tx    *tensor.Tx
	dtype tensor.DType
	lr    *tensor.Tensor
	count *tensor.Tensor // of each parameter's updates, this one included
}

func (s *step) exact(setting string) *tensor.Tensor { return s.tx.Get(s.settings[setting]) }

// scalar returns a setting in the working type, or nil if it is off.
func (s *step) scalar(setting string) *tensor.Tensor {
	if !s.has(setting) {
		return nil
	}
	return s.exact(setting).Cast(s.dtype)
}

// decay returns a function that adds any weight decay to a gradient.
func (s *step) decay() func(p, g *tensor.Tensor) *tensor.Tensor {
	rate := s.scalar("weight_decay")
	return func(p, g *tensor.Tensor) *tensor.Tensor {
		if rate == nil {
			return g
		}
		return g.Add(p.Mul(rate))
	}
}

// accumulate scales one of parameter i's moments by keep, adds x, and returns it.
func (s *step) accumulate(moment string, i int, keep, x *tensor.Tensor) *tensor.Tensor {
	v := s.moments[moment][i]
	next := s.tx.Get(v).Mul(keep).Add(x)
	s.tx.Set(v, next)
	return next
}

// average returns a function that updates an exponential moving average.
func (s *step) average(moment, setting string) func(i int, x *tensor.Tensor) *tensor.Tensor {
	keep, take := s.scalar(setting), complement(s.exact(setting)).Cast(s.dtype)
	return func(i int, x *tensor.Tensor) *tensor.Tensor { return s.accumulate(moment, i, keep, x.Mul(take)) }
}

func complement(x *tensor.Tensor) *tensor.Tensor { return tensor.Scalar(1).Sub(x) }
