package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

func TestInspect(t *testing.T) {
	path := filepath.Join(t.TempDir(), "weights")
	tensors := map[string]*tensor.Tensor{"weight": tensor.Zeros(2, 3), "a\nb": tensor.Arange(1)}
	require.NoError(t, tensorio.WriteSafetensors(path, tensors, map[string]string{"epoch": "3"}))
	var out strings.Builder
	require.NoError(t, inspect(&out, []string{path}))
	assert.Equal(t, `"a\nb"  int64    [1]    8 bytes
weight  float32  [2 3]  24 bytes
safetensors; tensors: 2, elements: 7, bytes: 32
epoch = 3
`, out.String())
	assert.Error(t, inspect(io.Discard, nil))
	assert.ErrorContains(t, inspect(io.Discard, []string{path + "x"}), "weightsx")
}
