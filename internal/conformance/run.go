package conformance

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/tensor"
)

// Mode is a way of running ops.
type Mode string

// The modes.
const (
	Plain    Mode = "plain"
	Compiled Mode = "compiled"
)

// BatchSize is a number of cases to give Run at once. They share a plan, which
// saves most of the compiler's time for starting up.
const BatchSize = 48

// Run checks cases on a device, in one plan, and returns an error for each that fails.
// It may be called concurrently.
func Run(device *tensor.Device, mode Mode, cases []Case) (failures []error) {
	var batch []Case
	for _, c := range cases {
		if !c.Refused && (mode == Plain || !shapedByData[c.Op]) {
			batch = append(batch, c)
		} else if _, err := compute(device, mode, []Case{c}); err == nil {
			failures = append(failures, fmt.Errorf("%v: it should be an error", c))
		}
	}
	results, err := compute(device, mode, batch)
	switch {
	case err != nil && len(batch) == 1:
		return append(failures, fmt.Errorf("%v: %w", batch[0], err))
	case err != nil:
		// Halving finds the cases at fault.
		found := slices.Concat(Run(device, mode, batch[:len(batch)/2]), Run(device, mode, batch[len(batch)/2:]))
		if len(found) == 0 {
			found = append(found, fmt.Errorf("%v to %v, only when together: %w", batch[0], batch[len(batch)-1], err))
		}
		return append(failures, found...)
	}
	for i, c := range batch {
		if err := c.check(results[i]); err != nil {
			failures = append(failures, fmt.Errorf("%v: %w", c, err))
		}
	}
	return failures
}

// operands are a case's inputs, and the weights for each of its gradients.
type operands struct {
	Inputs  []*tensor.Tensor
	Weights [][]*tensor.Tensor
}

// compute returns, for each case, its values and then each order of gradients.
func compute(device *tensor.Device, mode Mode, cases []Case) ([][][]*tensor.Tensor, error) {
	if len(cases) == 0 {
		return nil, nil
	}
	all := make([]operands, len(cases))
	for i, c := range cases {
		all[i].Inputs = c.place(device, c.Inputs)
		for _, order := range c.Gradients {
			all[i].Weights = append(all[i].Weights, c.place(device, order.Weights))
		}
	}
	build := func(all []operands) (results [][][]*tensor.Tensor, err error) {
		for i, c := range cases {
			result, failure := c.build(device, all[i])
			results, err = append(results, result), errors.Join(err, failure)
		}
		return results, err
	}
	if mode == Compiled {
		return tensor.Compile(func(tx *tensor.Tx, all []operands) [][][]*tensor.Tensor {
			results, err := build(all)
			tx.Fail(err)
			return results
		}).Run(all)
	}
	results, err := build(all)
	if err != nil {
		return nil, err
	}
	return results, tensor.Eval(slices.Concat(slices.Concat(results...)...)...)
}

func (c Case) place(device *tensor.Device, arrays []int) (ts []*tensor.Tensor) {
	for _, i := range arrays {
		ts = append(ts, c.arrays[i].tensor().To(device))
	}
	return ts
}

func (c Case) build(device *tensor.Device, given operands) ([][]*tensor.Tensor, error) {
	ys, err := c.call(given.Inputs)
	if err != nil {
		return nil, err
	}
	for i, y := range ys {
		ys[i] = y.To(device)
	}
	results := [][]*tensor.Tensor{ys}
	for _, weights := range given.Weights {
		ys = floats(ys)
		if len(ys) != len(weights) {
			return nil, fmt.Errorf("it has %d float results, not %d", len(ys), len(weights))
		}
		loss := tensor.Scalar(0.0)
		for i, y := range ys {
			loss = loss.Add(y.Mul(weights[i]).Sum())
		}
		ys = tensor.Grad(loss, floats(given.Inputs)...)
		results = append(results, ys)
	}
	return results, nil
}

func floats(ts []*tensor.Tensor) []*tensor.Tensor {
	return slices.DeleteFunc(slices.Clone(ts), func(t *tensor.Tensor) bool { return !t.DType().IsFloat() })
}
