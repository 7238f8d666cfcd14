package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"image/png"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/examples/internal/mnist"
	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
	"github.com/weft/weft/test/hipcuda"
	"github.com/weft/weft/test/intel/audit"
)

// TestMain lets the test binary stand in for the program.
func TestMain(m *testing.M) {
	if os.Getenv("MLP_TEST_CHILD") == "" {
		os.Exit(audit.Intel(hipcuda.Main(m)))
	}
	main()
}

func program(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), "MLP_TEST_CHILD=1")
	return cmd
}

func accuracy(t *testing.T, o options) (percent float64) {
	var out strings.Builder
	require.NoError(t, run(&out, o))
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	_, err := fmt.Sscanf(lines[len(lines)-1], "test accuracy: %f%%", &percent)
	require.NoError(t, err)
	return percent
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it trains a whole model")
	}
}

func TestSpiralsAreLearntDrawnSavedAndLoaded(t *testing.T) {
	skipIfShort(t)
	weights, picture := filepath.Join(t.TempDir(), "w.safetensors"), filepath.Join(t.TempDir(), "plot.png")
	trained := accuracy(t, options{epochs: 10, save: weights, png: picture})
	assert.Greater(t, trained, 97.0)
	assert.Equal(t, trained, accuracy(t, options{load: weights}))

	file, err := os.Open(picture)
	require.NoError(t, err)
	defer func() { assert.NoError(t, file.Close()) }()
	config, err := png.DecodeConfig(file)
	require.NoError(t, err)
	assert.Equal(t, pixels, config.Width)
}

func TestMNISTIsLearnt(t *testing.T) {
	skipIfShort(t)
	data := os.Getenv("WEFT_TESTDATA")
	if data == "" {
		t.Skip("WEFT_TESTDATA does not name a folder that holds mnist/")
	}
	oracle, err := tensor.OpenDevice("oracle")
	require.NoError(t, err)
	if tensor.Scalar(0).Device().Describe() == oracle.Describe() {
		t.Skip("it takes minutes on the reference evaluator")
	}
	assert.GreaterOrEqual(t, accuracy(t, options{data: filepath.Join(data, "mnist"), epochs: 10}), 96.0)
}

func TestAKilledRunResumesToTheSameBits(t *testing.T) {
	skipIfShort(t)
	broken, unbroken := filepath.Join(t.TempDir(), "broken"), filepath.Join(t.TempDir(), "unbroken")
	child := program(t, "-checkpoint", broken, "-epochs", "1000000")
	stdout, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	lines := bufio.NewScanner(stdout)
	for range 2 { // the heading, then the first epoch
		require.True(t, lines.Scan())
	}
	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())

	model := newMLP(2, 64, arms)
	done, err := resume(tensorio.Checkpoint{Model: nn.State(model), Optimizer: optim.NewAdamW(nn.Parameters(model), 0).State()}, broken)
	require.NoError(t, err)
	require.Positive(t, done)
	var states [2]map[string][]byte
	for i, path := range []string{broken, unbroken} {
		out, err := program(t, "-checkpoint", path, "-epochs", strconv.Itoa(done+1)).CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Equal(t, 1+i*done, strings.Count(string(out), "epoch"))
		saved, _, err := tensorio.ReadSafetensors(path)
		require.NoError(t, err)
		states[i] = map[string][]byte{}
		for name, value := range saved {
			states[i][name], err = value.Bytes()
			require.NoError(t, err)
		}
	}
	assert.Greater(t, len(states[0]), 18, "weights and moments")
	assert.Equal(t, states[0], states[1])
}

func TestStepsMatchFloat64OnTheOracleAndAreOneRunEach(t *testing.T) {
	skipIfShort(t)
	oracle, err := tensor.OpenDevice("oracle")
	require.NoError(t, err)
	device, err := tensor.DefaultDevice()
	require.NoError(t, err)
	precise := func(x *tensor.Tensor) *tensor.Tensor { return x.To(device).To(oracle).Cast(tensor.Float64) }
	twin := func(l *nn.Linear) *nn.Linear {
		return &nn.Linear{Weight: tensor.NewVar(precise(l.Weight.Snapshot())), Bias: tensor.NewVar(precise(l.Bias.Snapshot()))}
	}
	tensor.Seed(0)
	model := newMLP(784, 512, 10)
	reference := &MLP{twin(model.FC1), twin(model.FC2), twin(model.FC3)}
	step := compileStep(model, optim.NewAdamW(nn.Parameters(model), 1e-3))
	referenceStep := compileStep(reference, optim.NewAdamW(nn.Parameters(reference), 1e-3))
	loss := func(step *tensor.Func[Batch, *tensor.Tensor], b Batch) float64 {
		result, err := step.Run(b)
		require.NoError(t, err)
		value, err := tensor.Item[float64](result)
		require.NoError(t, err)
		return value
	}

	var last float64
	centers := tensor.Uniform(10, 784)
	for i := range 20 {
		labels := tensor.Integers(0, 10, 128)
		b := Batch{centers.Take(0, labels).MulScalar(0.3).Add(tensor.Normal(128, 784).MulScalar(0.3)), labels}
		require.NoError(t, tensor.Eval(b.X, b.Labels))
		before := device.Stats().Runs
		last = loss(step, b)
		if i > 0 { // the first also makes the optimizer's state
			assert.Equal(t, before+1, device.Stats().Runs)
		}
		assert.InDelta(t, loss(referenceStep, Batch{precise(b.X), b.Labels.To(device).To(oracle)}), last, 1e-4, "step %d", i)
	}
	assert.Less(t, last, 1.0, "the steps learnt something")
}

func TestABadDeviceIsAnError(t *testing.T) {
	child := program(t)
	child.Env = append(child.Env, "WEFT_DEVICE=abacus")
	out, err := child.CombinedOutput()
	assert.Error(t, err)
	assert.Regexp(t, `^mlp: WEFT_DEVICE: .*"abacus".*cpu.*\n$`, string(out))
}

// writeIDX writes zeros of a shape, less some bytes.
func writeIDX(t *testing.T, path string, missing int, shape ...int) {
	header, size := []byte{0, 0, 8, byte(len(shape))}, 1
	for _, length := range shape {
		header, size = binary.BigEndian.AppendUint32(header, uint32(length)), size*length
	}
	require.NoError(t, os.WriteFile(path, append(header, make([]byte, size-missing)...), 0o600))
}

func TestDataFolders(t *testing.T) {
	folder := t.TempDir()
	in := func(name string) string { return filepath.Join(folder, name) }
	failure := func() error { return run(io.Discard, options{data: folder}) }
	rows := func() [2]int {
		train, test, err := mnist.Load(folder, 28*28)
		require.NoError(t, err)
		return [2]int{train.X.Dim(0), test.X.Dim(0)}
	}
	assert.ErrorContains(t, failure(), "needs a folder with MNIST's files")

	writeIDX(t, in("t10k-images-idx3-ubyte"), 100, 10, 28, 28)
	assert.Regexp(t, "t10k-images-idx3-ubyte.*truncated", failure())

	writeIDX(t, in("t10k-images-idx3-ubyte"), 0, 10, 28, 28)
	writeIDX(t, in("t10k-labels-idx1-ubyte"), 0, 9)
	assert.ErrorContains(t, failure(), "[10 28 28] and [9]")

	writeIDX(t, in("t10k-labels-idx1-ubyte"), 0, 10)
	assert.Equal(t, [2]int{8, 2}, rows())

	writeIDX(t, in("train-images-idx3-ubyte"), 0, 6, 28, 28)
	assert.ErrorContains(t, failure(), "train-labels")

	writeIDX(t, in("train-labels-idx1-ubyte"), 0, 6)
	assert.Equal(t, [2]int{6, 10}, rows())
}
