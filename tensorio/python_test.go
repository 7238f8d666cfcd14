package tensorio_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

func runPeer(t *testing.T, args ...string) []byte {
	t.Helper()
	python := os.Getenv("WEFT_TEST_PYTHON")
	if python == "" {
		t.Skip("WEFT_TEST_PYTHON does not name a Python that has numpy and safetensors")
	}
	command := exec.CommandContext(t.Context(), python, append([]string{"testdata/peer.py"}, args...)...)
	command.Stderr = t.Output()
	output, err := command.Output()
	require.NoError(t, err)
	return output
}

func TestPythonReadsWhatWeWrite(t *testing.T) {
	folder, all := t.TempDir(), samples()
	at := func(name string) string { return filepath.Join(folder, name) }
	require.NoError(t, tensorio.WriteSafetensors(at("samples.safetensors"), all, sampleMetadata))
	require.NoError(t, tensorio.WriteSafetensors(at("bfloat16.safetensors"), tensors{"bfloat16": sampleBF16()}, nil))
	require.NoError(t, tensorio.WriteSharded(at("model.safetensors.index.json"), all, nil, 300))
	require.NoError(t, tensorio.Checkpoint{Model: varsOf(all)}.Save(at("checkpoint.safetensors"), nil))
	require.NoError(t, tensorio.WriteNPZ(at("samples.npz"), all))
	require.NoError(t, tensorio.WriteCompressedNPZ(at("compressed.npz"), all))
	for i, name := range slices.Sorted(maps.Keys(all)) {
		require.NoError(t, tensorio.WriteNPY(at(fmt.Sprint(i, ".npy")), all[name]))
	}
	t.Logf("%s", runPeer(t, "check", folder))
}

func TestWeReadWhatPythonWrote(t *testing.T) {
	want := describeAll(t, samples())
	for _, name := range []string{"samples.safetensors", "model.safetensors.index.json"} {
		got, metadata, err := tensorio.ReadSafetensors(fixture(name))
		require.NoError(t, err)
		assert.Equal(t, want, describeAll(t, got), name)
		assert.Equal(t, sampleMetadata, metadata, name)
	}
	for _, name := range []string{"samples.npz", "fortran-big-endian.npz"} {
		got, err := tensorio.ReadNPZ(fixture(name))
		require.NoError(t, err)
		assert.Equal(t, want, describeAll(t, got), name)
	}
	for _, name := range []string{"version1.npy", "version2.npy", "version3.npy"} {
		got, err := tensorio.ReadNPY(fixture(name))
		require.NoError(t, err)
		assert.Equal(t, want["float32"], describe(t, got), name)
	}
	got, _, err := tensorio.ReadSafetensors(fixture("torch.safetensors"))
	require.NoError(t, err)
	transposed := tensor.From([]float32{0, 3, 1, 4, 2, 5}, 3, 2)
	assert.Equal(t, describeAll(t, tensors{"bfloat16": sampleBF16(), "transposed": transposed}), describeAll(t, got))
}

func TestPublicNumPyFiles(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(publicData(t, "npy"), "*.np[yz]"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			got, err := tensors{}, error(nil)
			if filepath.Ext(path) == ".npz" {
				got, err = tensorio.ReadNPZ(path)
			} else {
				got[""], err = tensorio.ReadNPY(path)
			}
			if filepath.Base(path) == "ragged-array.npy" {
				require.ErrorContains(t, err, "pickle")
				return
			}
			require.NoError(t, err)
			var want map[string]string
			require.NoError(t, json.Unmarshal(runPeer(t, "dump", path), &want))
			assert.Equal(t, want, describeAll(t, got))
		})
	}
}
