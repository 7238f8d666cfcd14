package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

func TestMNISTIsLearntAndSaved(t *testing.T) {
	data := os.Getenv("WEFT_TESTDATA")
	if data == "" || testing.Short() {
		t.Skip("it trains a whole model, on mnist/ in the folder that WEFT_TESTDATA names")
	}
	oracle, err := tensor.OpenDevice("oracle")
	require.NoError(t, err)
	if tensor.Scalar(0).Device().Describe() == oracle.Describe() {
		t.Skip("it is too slow on the reference evaluator")
	}
	var out strings.Builder
	weights := filepath.Join(t.TempDir(), "w.safetensors")
	require.NoError(t, run(&out, options{data: filepath.Join(data, "mnist"), epochs: 3, save: weights}))
	_, last, _ := strings.Cut(out.String(), "test accuracy: ")
	var percent float64
	_, err = fmt.Sscanf(last, "%f%%", &percent)
	require.NoError(t, err)
	assert.GreaterOrEqual(t, percent, 97.5)
	assert.NoError(t, tensorio.LoadWeights(weights, nn.State(newModel())))
}

func TestAFolderWithoutMNISTIsAnError(t *testing.T) {
	assert.ErrorContains(t, run(io.Discard, options{data: t.TempDir(), epochs: 1}), "needs a folder with MNIST's files")
}

func TestABadPathToSaveIsFoundBeforeTraining(t *testing.T) {
	assert.ErrorContains(t, run(io.Discard, options{epochs: 1, save: filepath.Join(t.TempDir(), "absent", "w")}), "-save")
}
