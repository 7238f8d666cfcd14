package tensorio_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

type (
	tensors = map[string]*tensor.Tensor
	vars    = map[string]*tensor.Var
)

var sampleMetadata = map[string]string{"note": `naïve <&> "quoted"`}

// samples returns the same arrays as samples in testdata/peer.py.
func samples() tensors {
	all := tensors{
		"extremes": tensor.From([]int64{math.MinInt64, math.MaxInt64}),
		"special":  tensor.From([]float32{float32(math.Copysign(0, -1)), float32(math.Inf(1)), float32(math.Inf(-1)), 1e-45}),
		"scalar":   tensor.From([]int16{-7}).Reshape(),
		"empty":    tensor.From([]float32{}, 0, 3),
		"层/é":      tensor.From([]float64{1.5}),
	}
	values := make([]int32, 24)
	for i := range values {
		values[i] = int32(i * 5 % 121)
	}
	for d := tensor.Bool; d <= tensor.Float64; d++ {
		if d != tensor.BF16 {
			all[d.String()] = tensor.From(values, 2, 3, 4).Cast(d)
		}
	}
	return all
}

func sampleBF16() *tensor.Tensor {
	return tensor.From([]float32{1, -2.5, 3.140625, float32(math.Inf(1))}).Cast(tensor.BF16)
}

// describe gives a tensor's type, shape and bits.
func describe(t testing.TB, x *tensor.Tensor) string {
	t.Helper()
	data, err := x.Bytes()
	require.NoError(t, err)
	return fmt.Sprintf("%v%v %x", x.DType(), x.Shape(), data)
}

func describeAll(t testing.TB, all tensors) map[string]string {
	t.Helper()
	described := map[string]string{}
	for name, x := range all {
		described[name] = describe(t, x)
	}
	return described
}

func varsOf(all tensors) vars {
	made := vars{}
	for name, x := range all {
		made[name] = tensor.NewVar(x)
	}
	return made
}

func valuesOf(t testing.TB, all vars) map[string]string {
	t.Helper()
	values := tensors{}
	for name, v := range all {
		values[name] = v.Snapshot()
	}
	return describeAll(t, values)
}

func fixture(name string) string { return filepath.Join("testdata", "python", name) }

func newPath(t testing.TB, name string) string { return filepath.Join(t.TempDir(), name) }

func fileOf(t testing.TB, content []byte) string {
	t.Helper()
	path := newPath(t, "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func contentOf(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func filesBeside(t testing.TB, path string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

func publicData(t *testing.T, name string) string {
	t.Helper()
	folder := os.Getenv("WEFT_TESTDATA")
	if folder == "" {
		t.Skip("WEFT_TESTDATA does not name the folder of public data")
	}
	return filepath.Join(folder, name)
}

// allocatedBy returns the bytes of Go's heap that f asks for.
func allocatedBy(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}
