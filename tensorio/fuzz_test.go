package tensorio

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

// fuzzReader requires that decode gives an error, or sound tensors no larger than the file could hold.
func fuzzReader(f *testing.F, seeds string, ratio int64, decode func(input) (map[string]*tensor.Tensor, error)) {
	paths, err := filepath.Glob(filepath.Join("testdata", "python", seeds))
	require.NoError(f, err)
	require.NotEmpty(f, paths)
	for _, path := range paths {
		content, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		in, err := newInput(bytes.NewReader(content), int64(len(content)))
		require.NoError(t, err)
		tensors, err := decode(in)
		if err != nil {
			require.NotContains(t, err.Error(), "%!w(")
			return
		}
		var total int64
		for _, x := range tensors {
			require.NoError(t, x.Err())
			total += arrayOf(x).bytes()
		}
		require.LessOrEqual(t, total, ratio*in.size)
	})
}

func single(decode func(input) (*tensor.Tensor, error)) func(input) (map[string]*tensor.Tensor, error) {
	return func(in input) (map[string]*tensor.Tensor, error) {
		t, err := decode(in)
		return map[string]*tensor.Tensor{"": t}, err
	}
}

func FuzzSafetensors(f *testing.F) {
	fuzzReader(f, "*.safetensors", 1, func(in input) (map[string]*tensor.Tensor, error) {
		entries, _, err := decodeHeader(in)
		if err != nil {
			return nil, err
		}
		return readEntries(entries)
	})
}

func FuzzGGUF(f *testing.F) {
	const ratio = 8 // Q4_0 widens 18 bytes to 128
	fuzzReader(f, "../ggml/*.gguf", ratio, func(in input) (map[string]*tensor.Tensor, error) {
		stored, _, err := decodeGGUFHeader(in)
		if err != nil {
			return nil, err
		}
		return readGGUFTensors(in, stored)
	})
}

func FuzzNPY(f *testing.F) { fuzzReader(f, "*.npy", 1, single(decodeNPY)) }

func FuzzNPZ(f *testing.F) { fuzzReader(f, "*.npz", maxDeflateRatio, decodeNPZ) }

func FuzzIDX(f *testing.F) {
	content := []byte("\x00\x00\x0b\x02\x00\x00\x00\x01\x00\x00\x00\x02abcd")
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(content)
	require.NoError(f, err)
	require.NoError(f, w.Close())
	f.Add(content)
	f.Add(packed.Bytes())
	fuzzReader(f, "*.pt", maxDeflateRatio, single(decodeIDX))
}

func FuzzIndex(f *testing.F) {
	f.Add([]byte(`{"metadata": {"total_size": 4}, "weight_map": {"a": "b/../c.safetensors"}}`))
	f.Add([]byte(`{"weight_map": {"a": "../c"}}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		weightMap, _ := decodeIndex(input{ReaderAt: bytes.NewReader(content), size: int64(len(content))})
		for _, shard := range weightMap {
			require.Regexp(t, `^one[/\\]two($|[/\\])`, filepath.Join("one", "two", shard))
		}
	})
}
