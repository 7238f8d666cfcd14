package tensor_test

import (
	"bytes"
	"encoding/json"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

// profiled takes four steps, the middle two in a profile unless plain. They have a small input from the
// host, a product large enough for a GPU's library, and an update in place.
func profiled(t *testing.T, plain bool) (results [][]byte, timings *tensor.Timings, line string) {
	if name := defaultDevice(t).String(); name == "oracle" || name == "nvrtc" {
		t.Skipf("the device %s cannot be profiled", name)
	}
	w := tensor.NewVar(tensor.Arange(1<<20).Cast(tensor.Float32).Sin().Reshape(1024, 1024))
	size := 1024
	if defaultDevice(t).String() == "cpu" {
		size = 16
	}
	step := tensor.Compile(func(tx *tensor.Tx, scale *tensor.Tensor) *tensor.Tensor {
		x := tx.Get(w).Slice(0, 0, size).Mul(scale)
		x, line = x.MatMul(tx.Get(w)), thisLine()
		tx.Set(w, tx.Get(w).Add(x.Tanh().Mean(0)))
		return x.Sum(1)
	})
	take := func(scale float32) {
		raw, err := mustRun(t, step.Run, vectorOf(scale)).Bytes()
		require.NoError(t, err)
		results = append(results, raw)
	}
	middle := func() error { take(0.2); take(0.3); return nil }
	take(0.1)
	var err error
	if plain {
		err = middle()
	} else {
		timings, err = tensor.Profile(middle)
	}
	require.NoError(t, err)
	take(0.4)
	raw, err := w.Snapshot().Bytes()
	require.NoError(t, err)
	return append(results, raw), timings, strings.TrimRight(line, ": ")
}

func TestProfile(t *testing.T) {
	want, _, _ := profiled(t, true)
	got, timings, line := profiled(t, false)
	assert.True(t, bytes.Equal(bytes.Join(want, nil), bytes.Join(got, nil)), "the results and the Var have the same bits")
	assert.Regexp(t, `1024 by 1024x1024\] at `+line, timings.String())
	assert.Contains(t, timings.String(), "total of 2 runs")

	folder := t.TempDir()
	require.NoError(t, timings.Save(folder))
	text, err := os.ReadFile(filepath.Join(folder, "trace.json"))
	require.NoError(t, err)
	var trace struct{ TraceEvents []struct{ Dur float64 } }
	require.NoError(t, json.Unmarshal(text, &trace))
	micros := 0.0
	for _, e := range trace.TraceEvents {
		micros += e.Dur
	}
	assert.InEpsilon(t, timings.Total().Seconds()*1e6, micros, 1e-9)

	t.Run("pprof", func(t *testing.T) {
		if _, err := exec.LookPath("go"); err != nil || testing.Short() {
			t.Skip("this builds and runs go tool pprof")
		}
		top, err := exec.Command("go", "tool", "pprof", "-top", "-lines", "-nodefraction=0", filepath.Join(folder, "profile.pb.gz")).CombinedOutput()
		require.NoError(t, err, string(top))
		assert.Contains(t, string(top), "/"+line+"\n")
	})
}

func TestProfilesDoNotNest(t *testing.T) {
	_, err := tensor.Profile(func() error {
		_, err := tensor.Profile(func() error { return nil })
		return err
	})
	assert.ErrorContains(t, err, "another profile is running")
	_, err = tensor.Profile(nil)
	assert.ErrorContains(t, err, "nil")
}

func TestLogPrintsOnEveryRun(t *testing.T) {
	var printed strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&printed)
	total := tensor.NewVar(vectorOf(0, 0))
	step := func(tx *tensor.Tx, i *tensor.Tensor) *tensor.Tensor {
		picked := vectorOf(1, 2, 3).Take(0, i)
		tx.Log("picked", picked.Neg())
		tx.Set(total, tx.Get(total).Add(picked))
		return picked
	}
	eager := func(i *tensor.Tensor) (*tensor.Tensor, error) { return tensor.Run(step, i) }
	for _, run := range []func(*tensor.Tensor) (*tensor.Tensor, error){tensor.Compile(step).Run, eager} {
		printed.Reset()
		for range 3 {
			assertHolds(t, mustRun(t, run, indicesOf(0, 2)), 1, 3)
		}
		assert.Equal(t, 3, strings.Count(printed.String(), ": picked: [-1. -3.]\n"), printed.String())
		assert.Contains(t, printed.String(), " profile_test.go:")
		_, err := run(indicesOf(0, 3))
		assert.ErrorIs(t, err, tensor.ErrIndex)
	}
	assertHolds(t, total.Snapshot(), 6, 18)
}
