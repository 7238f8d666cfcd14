package main

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

func shrunk(w workload) workload {
	w.Sizes = slices.Clone(w.Sizes)
	for i, size := range w.Sizes {
		w.Sizes[i] = min(size, 9+i)
	}
	return w
}

func TestEveryWorkloadPassesItsCheckAtASmallSize(t *testing.T) {
	workloads, err := choose([]string{"standard", "sweep", "models", "transfer", "concurrent"}, 0)
	require.NoError(t, err)
	for _, w := range workloads {
		for _, via := range []string{viaCompile, viaRun, viaLazy} {
			t.Run(w.Name+"/"+via, func(t *testing.T) {
				_, err := settings{check: true, via: via}.run(shrunk(w), nil)
				if via == viaLazy && slices.Contains([]string{"train", "infer", "serve", "clients", "cnn", "transformer", "decode", "lstm", "prompt", "attention", "conv", "resnet"}, w.Kind) {
					assert.ErrorContains(t, err, "needs a step")
				} else {
					assert.NoError(t, err)
				}
			})
		}
	}
}

func TestChecksCatchAWrongResult(t *testing.T) {
	assert.Error(t, compare("x", []float64{1, math.NaN()}, []float64{1, 2}, 1e-4))
	assert.Error(t, compare("x", []float64{1, 2.001}, []float64{1, 2}, 1e-4))

	j, err := training(shrunk(standard[0]), viaCompile)
	require.NoError(t, err)
	require.NoError(t, j.stepAndDrop())
	assert.ErrorContains(t, j.check(), "gradient", "the moments are no longer those of a first step")
}

func TestAFailureDoesNotStopTheOthers(t *testing.T) {
	saved := standard
	defer func() { standard = saved }()
	standard = []workload{{Name: "broken", Kind: "chain", Sizes: []int{-1}}, {Name: "fine", Kind: "chain", Sizes: []int{3}}}
	var out strings.Builder
	require.EqualError(t, settings{json: true, first: true, via: viaCompile}.runAll(&out, []string{"standard"}), "failed: broken")
	lines := strings.Split(out.String(), "\n")
	assert.Contains(t, lines[0], `"error":`)
	var last result
	require.NoError(t, json.Unmarshal([]byte(lines[1]), &last))
	assert.Equal(t, result{Workload: "fine", Peer: "weft", Device: tensor.Scalar(0).Device().String(), Sizes: []int{3}}, last)
}

func TestTimingStopsAtAnError(t *testing.T) {
	calls, broken := 0, errors.New("broken")
	_, err := microsecondsPerStep(func() error {
		if calls++; calls == 6 {
			return broken
		}
		return nil
	}, func() error { return nil })
	assert.ErrorIs(t, err, broken)
	assert.Equal(t, 6, calls)
}

func TestFreshSizesAreThoseOfThePeer(t *testing.T) {
	workloads, err := choose([]string{"train-tanh-sgd", "lstm-infer", "conv7x7-stride2"}, 7)
	require.NoError(t, err)
	// From peers/sweep.py --seed 7.
	assert.Equal(t, []int{224, 282, 1160, 31}, workloads[0].Sizes)
	assert.Equal(t, []int{40, 1, 112, 320}, workloads[1].Sizes)
	assert.Equal(t, []int{32, 280, 3, 7, 2, 64}, workloads[2].Sizes)
}

func TestRatios(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(`
{"workload": "a", "peer": "weft", "us": 1}  {"workload": "a", "peer": "jax", "us": 8}  {"workload": "a", "peer": "torch", "us": 9}
{"workload": "b", "peer": "weft", "us": 4}  {"workload": "b", "peer": "jax", "error": "failed"}  {"workload": "b", "peer": "torch", "us": 2}
{"workload": "c", "peer": "weft", "us": 4, "sizes": [5]}  {"workload": "c", "peer": "torch", "us": 2, "sizes": [6]}`), 0o600))
	var out strings.Builder
	assert.ErrorContains(t, printRatios(&out, []string{path}), "other sizes: c")
	assert.Contains(t, out.String(), "| a | 1.0 | 8.0 | jax | 8.00 |")
	assert.Contains(t, out.String(), "Geometric mean of 2 ratios: 2.00. Lowest: 0.50.")
}
