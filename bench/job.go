package main

import (
	"errors"

	"github.com/weft/weft/tensor"
)

// job is a workload that is ready to run.
type job struct {
	// step returns its result, or nil if it has already read it.
	step  func() (*tensor.Tensor, error)
	check func() error
}

// largeResult is the number of elements from which a loop frees its result, as Python does when it drops one.
const largeResult = 1 << 16

func drop(t *tensor.Tensor) {
	if t.Size() >= largeResult {
		t.Free()
	}
}

func (j *job) stepAndDrop() error {
	y, err := j.step()
	drop(y)
	return err
}

// checked returns a job whose check is one of a step's result.
func checked(step func() (*tensor.Tensor, error), check func(y *tensor.Tensor) error) *job {
	return &job{step, func() error {
		y, err := step()
		if err != nil {
			return err
		}
		defer drop(y)
		return check(y)
	}}
}

const viaCompile, viaRun, viaLazy = "compile", "run", "lazy"

// runner returns a function that runs a step through one of Weft's interfaces.
func runner[In, Out any](via string, step func(*tensor.Tx, In) Out) func(In) (Out, error) {
	switch via {
	case viaCompile:
		return tensor.Compile(step).Run
	case viaRun:
		return func(in In) (Out, error) { return tensor.Run(step, in) }
	}
	return func(In) (out Out, err error) {
		return out, errors.New("it reads weights, which needs a step: use -via compile or -via run")
	}
}

// arrayJob applies f to inputs, which it computes first.
func arrayJob(via string, inputs []*tensor.Tensor, f func(in []*tensor.Tensor) *tensor.Tensor, check func(y *tensor.Tensor) error) (*job, error) {
	run := runner(via, func(_ *tensor.Tx, in []*tensor.Tensor) *tensor.Tensor { return f(in) })
	if via == viaLazy {
		run = func(in []*tensor.Tensor) (*tensor.Tensor, error) {
			y := f(in)
			return y, tensor.Eval(y)
		}
	}
	return checked(func() (*tensor.Tensor, error) { return run(inputs) }, check), tensor.Eval(inputs...)
}
