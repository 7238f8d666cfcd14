package tensorio_test

import (
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

func requireHolds(t *testing.T, path string, want tensors) {
	t.Helper()
	got, _, err := tensorio.ReadSafetensors(path)
	require.NoError(t, err)
	require.Equal(t, describeAll(t, want), describeAll(t, got))
}

// A file's first bytes are its header's length, which can look like the start of JSON, HTML or a pickle.
func TestEveryHeaderLengthIsRecognised(t *testing.T) {
	path := newPath(t, "a")
	for _, length := range []int{'{', '<', 0x0280, 0x8b1f, 0x7b20} {
		require.NoError(t, os.WriteFile(path, safetensorsOf(fmt.Sprintf("%-*s", length, `{"__metadata__":null}`), 0), 0o600))
		requireHolds(t, path, nil)
	}
}

func TestShardsAreReplacedAsASet(t *testing.T) {
	index := newPath(t, "m.safetensors.index.json")
	neighbour := filepath.Join(filepath.Dir(index), "m-b.safetensors.index.json")
	require.NoError(t, tensorio.WriteSharded(neighbour, tensors{"x": tensor.Ones(1)}, nil, 1))
	others := filesBeside(t, index)
	write := func(v float64, shardBytes int64, files ...string) tensors {
		all := tensors{"a": tensor.Full(tensor.Int8, v, 4), "b": tensor.Full(tensor.Int8, v, 4), "c": tensor.Full(tensor.Int8, v, 20)}
		require.NoError(t, tensorio.WriteSharded(index, all, nil, shardBytes))
		requireHolds(t, index, all)
		assert.ElementsMatch(t, append(append(files, others...), filepath.Base(index)), filesBeside(t, index))
		return all
	}
	write(1, 8, "m-00001-of-00002.safetensors", "m-00002-of-00002.safetensors")
	write(2, 8, "m-00001-of-00002-b.safetensors", "m-00002-of-00002-b.safetensors")
	old := write(3, 100, "m-00001-of-00001.safetensors")

	// The name of the second shard's tensor is refused after the first shard is written.
	before := filesBeside(t, index)
	require.Error(t, tensorio.WriteSharded(index, tensors{"a": tensor.Ones(4), "\xff": tensor.Ones(4)}, nil, 1))
	requireHolds(t, index, old)
	assert.Equal(t, before, filesBeside(t, index))
}

func TestIndexes(t *testing.T) {
	outside := newPath(t, "outside.safetensors")
	inside := filepath.Join(filepath.Dir(outside), "model", "inside.safetensors")
	require.NoError(t, os.Mkdir(filepath.Dir(inside), 0o700))
	all := tensors{"a": tensor.Ones(1)}
	require.NoError(t, tensorio.WriteSafetensors(outside, all, nil))
	require.NoError(t, tensorio.WriteSafetensors(inside, all, nil))
	indexOf := func(name, shard string) string {
		path := filepath.Join(filepath.Dir(inside), "index.json")
		require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, "\ufeff\r\n{\"weight_map\": {%q: %q}}\r\n", name, shard), 0o600))
		return path
	}
	read := readers["safetensors"]
	requireHolds(t, indexOf("a", "./inside.safetensors"), all)
	for _, shard := range []string{outside, "../outside.safetensors", "x/../../outside.safetensors", `..\outside.safetensors`, ""} {
		assert.ErrorContains(t, read(indexOf("a", shard)), "not within the index's folder")
	}
	assert.ErrorContains(t, read(indexOf("b", "inside.safetensors")), `places "b" in inside.safetensors`)
	assert.ErrorContains(t, read(indexOf("a", "index.json")), "not a safetensors file")
	err := read(indexOf("a", "absent.safetensors"))
	assert.ErrorContains(t, err, "absent.safetensors")
	assert.NotErrorIs(t, err, fs.ErrNotExist, "that would tell a program that there is nothing to resume from")
}

// peakGrowth samples how far Go's heap grows while f runs.
func peakGrowth(f func()) int {
	heap := func() int {
		sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		metrics.Read(sample)
		return int(sample[0].Value.Uint64())
	}
	runtime.GC()
	start, peak, done := heap(), 0, make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	for {
		peak = max(peak, heap())
		select {
		case <-done:
			return max(peak, heap()) - start
		case <-time.After(200 * time.Microsecond):
		}
	}
}

func TestBigFilesTakeNoSecondCopy(t *testing.T) {
	if testing.Short() {
		t.Skip("it moves hundreds of megabytes")
	}
	const size = 160 << 20
	for name, shapes := range map[string][][]int{"many tensors": slices.Repeat([][]int{{size / 40 / 8}}, 40), "one tensor": {{1, 5, size / 5 / 8}}} {
		t.Run(name, func(t *testing.T) {
			if oracle, _ := tensor.OpenDevice("oracle"); len(shapes) == 1 && tensor.Zeros().Device().Describe() == oracle.Describe() {
				t.Skip("the oracle copies a whole tensor to take a slice of it")
			}
			noise, written, model := rand.NewChaCha8([32]byte{}), crc32.NewIEEE(), vars{}
			for i, shape := range shapes {
				model[fmt.Sprintf("%02d", i)] = tensor.NewVar(tensor.FromReader(io.TeeReader(noise, written), tensor.Int64, shape...))
			}
			path := newPath(t, "big.safetensors")
			assert.Less(t, peakGrowth(func() { assert.NoError(t, tensorio.SaveWeights(path, model)) }), size/2)
			content := contentOf(t, path)
			assert.Equal(t, written.Sum32(), crc32.ChecksumIEEE(content[len(content)-size:]))
			assert.Less(t, allocatedBy(func() { assert.NoError(t, readers["safetensors"](path)) }), size+1<<20)
			assert.Less(t, allocatedBy(func() { assert.NoError(t, tensorio.LoadWeights(path, model)) }), size+1<<20)
		})
	}
}

// A tensor that is written in pieces passes through kernels, which must not touch even a NaN's bits.
func TestPiecesKeepEveryBit(t *testing.T) {
	const size = 9 << 20
	for _, d := range []tensor.DType{tensor.F16, tensor.BF16, tensor.Float32} {
		written, path := crc32.NewIEEE(), newPath(t, "a")
		x := tensor.FromReader(io.TeeReader(rand.NewChaCha8([32]byte{}), written), d, size/d.Size())
		require.NoError(t, tensorio.WriteSafetensors(path, tensors{"x": x}, nil))
		content := contentOf(t, path)
		assert.Equal(t, written.Sum32(), crc32.ChecksumIEEE(content[len(content)-size:]), d)
	}
}
