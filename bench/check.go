package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/weft/weft/tensor"
)

// tolerances are relative to the largest of the values that are compared.
var tolerances = map[tensor.DType]float64{tensor.Float32: 1e-4, tensor.F16: 5e-3, tensor.BF16: 3e-2}

func compare(what string, got, want []float64, tolerance float64) error {
	largest := 0.0
	for _, v := range want {
		largest = max(largest, math.Abs(v))
	}
	if len(got) != len(want) || largest == 0 {
		return fmt.Errorf("%s: cannot compare %d values with %d whose largest is %g", what, len(got), len(want), largest)
	}
	for i := range want {
		if difference := math.Abs(got[i] - want[i]); difference > tolerance*largest || math.IsNaN(difference) {
			return fmt.Errorf("%s: sample %d of %d is %g, not %g", what, i, len(want), got[i], want[i])
		}
	}
	return nil
}

// scattered returns up to count distinct positions below n, the first and the last among them.
func scattered(n, count int) []int {
	if count >= n {
		return span(0, n, 1)
	}
	positions, r := []int{0, n - 1}, rand.New(rand.NewPCG(uint64(n), 0))
	for len(positions) < count {
		if p := r.IntN(n); !slices.Contains(positions, p) {
			positions = append(positions, p)
		}
	}
	return positions
}

func span(start, count, stride int) []int {
	positions := make([]int, count)
	for i := range positions {
		positions[i] = start + i*stride
	}
	return positions
}

// at picks elements by their row-major positions, so that a check reads little of a large tensor.
func at(t *tensor.Tensor, positions []int) *tensor.Tensor {
	return t.Flatten().Take(0, tensor.From(positions))
}

// read computes the tensors in one plan, and returns their elements.
func read(ts ...*tensor.Tensor) ([][]float64, error) {
	wide, values := make([]*tensor.Tensor, len(ts)), make([][]float64, len(ts))
	for i, t := range ts {
		wide[i] = t.Cast(tensor.Float64)
	}
	err := tensor.Eval(wide...)
	for i := 0; i < len(wide) && err == nil; i++ {
		values[i], err = tensor.Read[float64](wide[i])
	}
	return values, err
}

// expect compares got with what reference makes of the elements of inputs.
func expect(got *tensor.Tensor, tolerance float64, reference func(in [][]float64) []float64, inputs ...*tensor.Tensor) error {
	values, err := read(append([]*tensor.Tensor{got}, inputs...)...)
	if err != nil {
		return err
	}
	return compare("the result", values[0], reference(values[1:]), tolerance)
}

func dot(a, b []float64) (sum float64) {
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}

func mapped(values []float64, f func(float64) float64) []float64 {
	results := make([]float64, len(values))
	for i, v := range values {
		results[i] = f(v)
	}
	return results
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
