package tensor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

func TestReadIntoFillsASliceOfTheRightLength(t *testing.T) {
	halves := tensor.From([]float32{1, 2, 3}).MulScalar(0.5)
	same, wider := make([]float32, 3), make([]float64, 3)
	require.NoError(t, tensor.ReadInto(same, halves))
	require.NoError(t, tensor.ReadInto(wider, halves))
	assert.Equal(t, []float32{0.5, 1, 1.5}, same)
	assert.Equal(t, []float64{0.5, 1, 1.5}, wider)
	assert.ErrorContains(t, tensor.ReadInto(same[:2], halves), "the slice has 2 elements, not 3")
	assert.ErrorContains(t, tensor.ReadInto(make([]int, 3), halves), "element 0 is 0.5")
	assert.Error(t, tensor.ReadInto(same, nil))
}

// On a GPU, small results move from host memory to the device's once they go unread, and back again.
func TestResultsAreRightWhetherOrNotEarlierOnesWereRead(t *testing.T) {
	double := tensor.Compile(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return x.MulScalar(2) })
	var results []*tensor.Tensor
	for round := range 3 {
		for range 200 {
			y, err := double.Run(tensor.From([]int64{0, 1, 2, int64(len(results))}))
			require.NoError(t, err)
			results = append(results, y)
		}
		for i := 200 * round; i < len(results); i++ {
			got, err := tensor.Read[int](results[i])
			require.NoError(t, err)
			require.Equal(t, []int{0, 2, 4, 2 * i}, got)
		}
	}
}

func TestALoopOverBatchesReusesItsPlans(t *testing.T) {
	data := tensor.Arange(600).Reshape(200, 3)
	require.NoError(t, tensor.Eval(data))
	total := tensor.Compile(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return x.Sum() })
	before := data.Device().Stats().Plans
	for start := 0; start < 200; start += 10 {
		sum, err := total.Run(data.Slice(0, start, start+10))
		require.NoError(t, err)
		got, err := tensor.Item[int](sum)
		require.NoError(t, err)
		assert.Equal(t, 30*3*start+435, got)
		row, err := tensor.Read[int](data.Index(0, start).Neg())
		require.NoError(t, err)
		assert.Equal(t, []int{-3 * start, -3*start - 1, -3*start - 2}, row)
	}
	assert.LessOrEqual(t, data.Device().Stats().Plans-before, 5)
}
