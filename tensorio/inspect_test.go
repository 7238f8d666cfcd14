package tensorio

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

func TestInspectAgreesWithTheReaders(t *testing.T) {
	type named = map[string]*tensor.Tensor
	safetensors := func(path string) (named, error) { ts, _, err := ReadSafetensors(path); return ts, err }
	gguf := func(path string) (named, error) { ts, _, err := ReadGGUF(path); return ts, err }
	npy := func(path string) (named, error) { x, err := ReadNPY(path); return named{"": x}, err }
	idx := func(path string) (named, error) { x, err := ReadIDX(path); return named{"": x}, err }

	var zipped bytes.Buffer
	raw, w := []byte{0, 0, 8, 2, 0, 0, 0, 1, 0, 0, 0, 2, 7, 9}, gzip.NewWriter(&zipped)
	_, err := w.Write(raw)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	plainIDX, zippedIDX := filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	require.NoError(t, os.WriteFile(plainIDX, raw, 0o600))
	require.NoError(t, os.WriteFile(zippedIDX, zipped.Bytes(), 0o600))

	for path, read := range map[string]func(string) (named, error){
		"testdata/checkpoint-v1.safetensors": safetensors, "testdata/python/model.safetensors.index.json": safetensors,
		"testdata/python/samples.safetensors": safetensors, "testdata/ggml/samples.gguf": gguf, "testdata/python/version2.npy": npy,
		"testdata/python/samples.npz": ReadNPZ, "testdata/python/fortran-big-endian.npz": ReadNPZ, plainIDX: idx, zippedIDX: idx,
	} {
		want, err := read(path)
		require.NoError(t, err)
		c, err := Inspect(path)
		require.NoError(t, err)
		require.Len(t, c.Tensors, len(want), path)
		for _, s := range c.Tensors {
			assert.Equal(t, arrayOf(want[s.Name]).String(), array{dtype: s.DType, shape: s.Shape}.String(), path)
			assert.Equal(t, s.Quantized == "", s.Bytes == arrayOf(want[s.Name]).bytes(), "%s in %s", s.Name, path)
		}
	}
}

func TestInspectSaysWhatElseAFileIs(t *testing.T) {
	for name, want := range map[string]string{"zip.pt": "PyTorch", "plain.pkl": "pickle", "object.npz": "object array", "": "folder"} {
		_, err := Inspect(filepath.Join("testdata/python", name))
		assert.ErrorContains(t, err, want)
	}
}
