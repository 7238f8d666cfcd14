package soak

import (
	"flag"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

var (
	steps     = flag.Int("steps", 10_000, "training steps in TestManySteps")
	gigabytes = flag.Int("gigabytes", 2, "how much TestDroppedTensors evaluates")
)

func TestManySteps(t *testing.T) {
	l := newLearner()
	train := func(count int) {
		var loss *tensor.Tensor
		for range count {
			var err error
			if loss, err = l.step.Run(xor(0)); err != nil {
				t.Fatal(err)
			}
		}
		last, err := tensor.Item[float32](loss)
		require.NoError(t, err)
		assert.Less(t, last, float32(0.01))
	}
	warm := *steps / 4
	train(warm)
	before := measure(t)
	train(*steps - warm)
	assertFlat(t, before, measure(t))
	taken, err := tensor.Item[int](l.steps.Snapshot())
	require.NoError(t, err)
	assert.Equal(t, *steps, taken)
	runtime.KeepAlive(l)
}

func TestDroppedTensors(t *testing.T) {
	const size = 4 * mebibyte
	d, x := defaultDevice(t), tensor.Arange(size).Cast(tensor.Int32)
	require.NoError(t, tensor.Eval(x))
	before, most := measure(t), 0
	for i := range *gigabytes * 1e9 / (4 * size) {
		y := x.Add(tensor.Scalar(i + 2))
		require.NoError(t, tensor.Eval(y))
		stats := d.Stats()
		most = max(most, stats.BytesInUse+stats.BytesCached)
		if i%32 == 0 {
			last, err := tensor.Item[int](y.Max())
			require.NoError(t, err)
			require.Equal(t, size+i+1, last)
		}
	}
	t.Logf("the pool held at most %d MiB", most/mebibyte)
	assert.LessOrEqual(t, most, before.pool()+margin(before.Stats))
	assertFlat(t, before, measure(t))
	runtime.KeepAlive(x)
}
