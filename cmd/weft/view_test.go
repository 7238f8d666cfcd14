package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

func TestViewRemakesThePage(t *testing.T) {
	defer tensor.TrackLines()()
	dir := t.TempDir()
	require.NoError(t, tensor.Dump(dir, tensor.From([]float32{1, 2}).Exp()))
	folder := filepath.Join(dir, "001")
	var printed strings.Builder
	require.NoError(t, view(&printed, []string{folder}))
	made, err := os.ReadFile(strings.TrimSpace(printed.String()))
	require.NoError(t, err)
	want, err := os.ReadFile(filepath.Join(folder, "view.html"))
	require.NoError(t, err)
	assert.Equal(t, string(want), string(made))

	assert.ErrorContains(t, view(io.Discard, nil), "needs a dump")
	assert.ErrorContains(t, view(io.Discard, []string{filepath.Join(folder, "written.txt")}), "not a dump")
	assert.ErrorContains(t, view(io.Discard, []string{folder, filepath.Join(folder, "dump.json")}), "must end in .html")
}
