package optim

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// Option changes one of an optimizer's defaults.
type Option struct {
	name  string
	apply func(*config)
}

type config struct {
	values                      map[string]float64 // the settings in use
	nesterov, amsgrad, centered bool
	schedule                    Schedule
	invalid                     error
}

func (c *config) has(setting string) bool {
	_, ok := c.values[setting]
	return ok
}

func configure(defaults map[string]float64, options []Option, accepted ...string) config {
	c := config{values: defaults}
	for _, option := range options {
		if option.name == "WeightDecay" || option.name == "Scheduled" || slices.Contains(accepted, option.name) {
			option.apply(&c)
		} else {
			c.invalid = fmt.Errorf("the option %q does not apply to this optimizer", option.name)
		}
	}
	for name, value := range c.values {
		c.invalid = errors.Join(c.invalid, checkSetting(name, value))
	}
	return c
}

func checkSetting(name string, value float64) error {
	limit := math.Inf(1)
	switch name {
	case "beta1", "beta2", "alpha":
		limit = 1
	}
	if value >= 0 && value < limit {
		return nil
	}
	return fmt.Errorf("%s is %v, not in [0, %v)", name, value, limit)
}

func setting(option, name string, value float64) Option {
	return Option{option, func(c *config) { c.values[name] = value }}
}

// WeightDecay adds rate times a parameter to its gradient. In AdamW it instead
// shrinks the parameter by rate times the learning rate.
func WeightDecay(rate float64) Option { return setting("WeightDecay", "weight_decay", rate) }

// Momentum gives SGD or RMSprop a velocity that keeps this share of itself at each step.
func Momentum(share float64) Option { return setting("Momentum", "momentum", share) }

// Dampening makes SGD leave this share of each gradient, after the first, out of its velocity.
func Dampening(share float64) Option { return setting("Dampening", "dampening", share) }

// Nesterov makes SGD look ahead along its velocity. It needs Momentum and no Dampening.
func Nesterov() Option { return Option{"Nesterov", func(c *config) { c.nesterov = true }} }

// Betas sets how slowly Adam's averages of the gradient and of its square move.
func Betas(beta1, beta2 float64) Option {
	return Option{"Betas", func(c *config) { c.values["beta1"], c.values["beta2"] = beta1, beta2 }}
}

// Eps sets what Adam and RMSprop add to their denominators.
func Eps(eps float64) Option { return setting("Eps", "eps", eps) }

// AMSGrad makes Adam divide by the largest average square so far.
func AMSGrad() Option { return Option{"AMSGrad", func(c *config) { c.amsgrad = true }} }

// Alpha sets how slowly RMSprop's average square moves.
func Alpha(alpha float64) Option { return setting("Alpha", "alpha", alpha) }

// Centered makes RMSprop divide by the gradient's standard deviation.
func Centered() Option { return Option{"Centered", func(c *config) { c.centered = true }} }

// Scheduled multiplies the learning rate by a schedule.
func Scheduled(s Schedule) Option { return Option{"Scheduled", func(c *config) { c.schedule = s }} }
