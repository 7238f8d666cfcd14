package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

func TestTransformerChecksCatchAWrongResult(t *testing.T) {
	w := workload{Op: "llama", Optimizer: "adamw", Sizes: []int{2, 4, 2, 5, 2, 3, 7, 9}}
	j, err := transformerTraining(w, viaCompile)
	require.NoError(t, err)
	require.NoError(t, j.check(), "in float32, to its tolerance")
	assert.ErrorContains(t, j.check(), "gradient", "the moments are no longer those of a first step")

	model, sequences, err := newTransformer(w, tensor.Float32)
	require.NoError(t, err)
	cache, token := model.NewCache(tensor.Float32, sequences, 5), tensor.Full(tensor.Int64, 1, sequences, 1)
	assert.ErrorContains(t, checkDecoding(w, model, cache, token, 4, func() (*tensor.Tensor, error) { return token, nil }), "new row")
}
