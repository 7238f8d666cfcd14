package optim

import (
	"fmt"
	"math"

	"github.com/weft/weft/tensor"
)

// Schedule gives the factor for the learning rate after a number of steps, which
// is a float64 scalar. It is part of the step's graph, so it costs no extra
// launch, and a checkpoint remembers its position.
type Schedule func(step *tensor.Tensor) *tensor.Tensor

// StepDecay multiplies the rate by gamma after each so many steps.
func StepDecay(steps int, gamma float64) Schedule {
	return checked("StepDecay", steps, gamma, func(step *tensor.Tensor) *tensor.Tensor {
		return exactly(gamma).Pow(step.DivScalar(float64(steps)).Floor())
	})
}

// Exponential multiplies the rate by gamma after each step.
func Exponential(gamma float64) Schedule { return StepDecay(1, gamma) }

// Linear moves the factor in a straight line over so many steps, and then holds it.
func Linear(steps int, from, to float64) Schedule {
	return checked("Linear", steps, min(from, to), func(step *tensor.Tensor) *tensor.Tensor {
		return progress(step, steps).MulScalar(to - from).AddScalar(from)
	})
}

// Cosine lowers the factor from 1 to floor along half a cosine wave, and then holds it.
func Cosine(steps int, floor float64) Schedule {
	return checked("Cosine", steps, floor, func(step *tensor.Tensor) *tensor.Tensor {
		return progress(step, steps).MulScalar(math.Pi).Cos().MulScalar((1 - floor) / 2).AddScalar((1 + floor) / 2)
	})
}

// Warmup raises the factor from 1/steps to 1 in a straight line, and then starts
// another schedule. If that is nil, the factor stays 1.
func Warmup(steps int, then Schedule) Schedule {
	return checked("Warmup", steps, 1, func(step *tensor.Tensor) *tensor.Tensor {
		rising := progress(step.AddScalar(1), steps)
		if then == nil {
			return rising
		}
		since := step.SubScalar(float64(steps))
		return tensor.Where(since.LessScalar(0), rising, then(since))
	})
}

func progress(step *tensor.Tensor, steps int) *tensor.Tensor {
	return step.DivScalar(float64(steps)).MinimumScalar(1)
}

func checked(op string, steps int, factor float64, s Schedule) Schedule {
	if steps > 0 && checkSetting("factor", factor) == nil {
		return s
	}
	failed := tensor.Fail(op, fmt.Errorf("it needs at least one step and a finite factor of 0 or more, not %d and %v", steps, factor))
	return func(*tensor.Tensor) *tensor.Tensor { return failed }
}
