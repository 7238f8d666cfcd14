package nn_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

type pair struct{ Rows, ids *tensor.Tensor }

func numbered(n int) pair {
	ids := tensor.Arange(n)
	return pair{tensor.Stack(1, ids, ids.Neg()), ids}
}

func batchesOf(t *testing.T, l *nn.Loader[pair], first, end int) (batches [][]float64) {
	for step, b := range l.Steps(first, end) {
		require.Equal(t, first+len(batches), step)
		require.Equal(t, values(t, b.ids), values(t, b.Rows.Index(1, 0)))
		batches = append(batches, values(t, b.ids))
	}
	return batches
}

func TestLoaderShufflesEachEpochAndResumes(t *testing.T) {
	l := nn.NewLoader(numbered(23), 5, 1)
	require.Equal(t, 5, l.Len())
	all := batchesOf(t, l, 0, 10)
	first, second := slices.Concat(all[:5]...), slices.Concat(all[5:]...)
	assert.ElementsMatch(t, values(t, tensor.Arange(23)), first)
	assert.ElementsMatch(t, first, second)
	assert.NotEqual(t, first, second)
	assert.Len(t, all[4], 3)

	assert.Equal(t, all[7:], batchesOf(t, nn.NewLoader(numbered(23), 5, 1), 7, 10))
	assert.NotEqual(t, all[:1], batchesOf(t, nn.NewLoader(numbered(23), 5, 2), 0, 1))
	for b := range l.Epoch(1) {
		assert.Equal(t, all[5], values(t, b.ids))
		break
	}

	l.DropLast = true
	assert.Equal(t, slices.Concat(all[:4], all[5:9]), batchesOf(t, l, 0, 8))
}

func TestLoaderCompilesNothingAfterTheFirstEpochs(t *testing.T) {
	device, err := tensor.DefaultDevice()
	require.NoError(t, err)
	l := nn.NewLoader(tensors{tensor.Arange(23)}, 5, 1)
	assert.Len(t, slices.Collect(l.Epoch(0)), 5)
	assert.Len(t, slices.Collect(l.Epoch(1)), 5)
	before := device.Stats()
	assert.Len(t, slices.Collect(l.Epoch(2)), 5)
	assert.Equal(t, before.Plans, device.Stats().Plans)
	assert.Equal(t, before.Runs+6, device.Stats().Runs, "a permutation, and a gather for each batch")
}

func TestBadLoadersYieldTheirError(t *testing.T) {
	short := nn.NewLoader(numbered(3), 4, 0)
	short.DropLast = true
	for want, l := range map[string]*nn.Loader[pair]{
		"one length":    nn.NewLoader(pair{tensor.Ones(3), tensor.Ones(4)}, 2, 0),
		"above 0":       nn.NewLoader(numbered(0), 2, 0),
		"a batch size":  nn.NewLoader(numbered(3), 0, 0),
		"no batch of 4": short,
	} {
		assert.ErrorContains(t, l.Err(), want)
		batches := slices.Collect(l.Epoch(0))
		require.Len(t, batches, 1)
		assert.ErrorContains(t, batches[0].Rows.Err(), want)
	}
	assert.Error(t, nn.NewLoader("text", 2, 0).Err())
	assert.Error(t, slices.Collect((*nn.Loader[pair])(nil).Epoch(0))[0].Rows.Err())
	assert.Error(t, slices.Collect(nn.NewLoader(numbered(3), 2, 0).Epoch(-1))[0].Rows.Err())
}
