package main

import (
	"math"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
)

// In these workloads Sizes are the batch and then the widths, and Op is the activation.

var activations = map[string]struct {
	weft      nn.Activation
	reference func(float64) float64
}{
	"relu": {nn.ReLU, func(x float64) float64 { return max(x, 0) }},
	"tanh": {nn.Tanh, math.Tanh},
	"silu": {nn.SiLU, func(x float64) float64 { return x * sigmoid(x) }},
	"gelu": {nn.GELUTanh, func(x float64) float64 { return x / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x))) }},
}

const adaptiveRate, sgdRate = 1e-4, 1e-2

var optimizers = map[string]func([]*tensor.Var) *optim.Optimizer{
	"adamw":   func(p []*tensor.Var) *optim.Optimizer { return optim.NewAdamW(p, adaptiveRate) },
	"adam":    func(p []*tensor.Var) *optim.Optimizer { return optim.NewAdam(p, adaptiveRate) },
	"rmsprop": func(p []*tensor.Var) *optim.Optimizer { return optim.NewRMSprop(p, adaptiveRate) },
	"sgd":     func(p []*tensor.Var) *optim.Optimizer { return optim.NewSGD(p, sgdRate, optim.Momentum(0.9)) },
}

func newMLP(w workload) nn.Sequential {
	var model nn.Sequential
	for i, out := range w.Sizes[2:] {
		model = append(model, nn.NewLinear(w.Sizes[i+1], out), activations[w.Op].weft)
	}
	return model[:len(model)-1]
}

type batch struct{ X, Labels *tensor.Tensor }

// training is a step with float32 weights and activations of DType.
func training(w workload, via string) (*job, error) {
	model := newMLP(w)
	data := batch{tensor.NormalOf(w.dtype(), w.Sizes[:2]...), tensor.Integers(0, int64(w.Sizes[len(w.Sizes)-1]), w.Sizes[0])}
	return trainingJob(w, via, model, data, func(m *plainMLP) reference { return m })
}

// trainingJob is checked against the reference that plain makes of the model's parameters.
func trainingJob(w workload, via string, model nn.Sequential, data batch, plain func(*plainMLP) reference) (*job, error) {
	opt := optimizers[w.Optimizer](nn.Parameters(model))
	run := runner(via, func(tx *tensor.Tx, b batch) *tensor.Tensor {
		loss := nn.CrossEntropy(model.Forward(tx, b.X), b.Labels)
		opt.Minimize(tx, loss)
		return loss
	})
	return &job{
		step:  func() (*tensor.Tensor, error) { return run(data) },
		check: func() error { return checkFirstStep(w, model, plain, opt, data, run) },
	}, tensor.Eval(data.X, data.Labels)
}

// inference is a forward pass, all in DType, whose input and output stay on the device.
func inference(w workload, via string) (*job, error) {
	model, x := newMLP(w), tensor.NormalOf(w.dtype(), w.Sizes[:2]...)
	values := tensor.Snapshot(nn.Parameters(model)...)
	for i := 0; i < len(model); i += 2 {
		model[i] = &nn.Linear{Weight: tensor.NewVar(values[i].Cast(w.dtype())), Bias: tensor.NewVar(values[i+1].Cast(w.dtype()))}
	}
	run := runner(via, model.Forward)
	return checked(func() (*tensor.Tensor, error) { return run(x) },
		func(y *tensor.Tensor) error { return checkForward(w, model, x, y) }), tensor.Eval(x)
}

// serving is a forward pass from host memory to host memory.
func serving(w workload, via string) (*job, error) {
	model, shape := newMLP(w), w.Sizes[:2]
	request, err := tensor.Read[float32](tensor.Normal(shape...))
	var response []float32
	run := runner(via, model.Forward)
	return checked(func() (*tensor.Tensor, error) {
		y, err := run(tensor.From(request, shape...))
		if err == nil {
			response, err = tensor.Read[float32](y)
		}
		return nil, err
	}, func(*tensor.Tensor) error {
		return checkForward(w, model, tensor.From(request, shape...), tensor.From(response, shape[0], -1))
	}), err
}
