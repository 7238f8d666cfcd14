package tensor_test

import (
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/tensor"
)

const sampleSize = 20000

func readSample[T tensor.Element](t *testing.T, draws *tensor.Tensor) []T {
	t.Helper()
	values, err := tensor.Read[T](draws)
	require.NoError(t, err)
	return values
}

// The Kolmogorov-Smirnov test, at a significance of 0.001.
func TestDrawsFollowTheirDistributions(t *testing.T) {
	r := tensor.NewRand(1)
	flat := func(x float64) float64 { return x }
	bell := func(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 }
	const wide = 3 << 61 // a plain remainder of 64 bits would favour two thirds of this range
	for i, c := range []struct {
		draws *tensor.Tensor
		cdf   func(float64) float64
	}{
		{r.Uniform(sampleSize), flat},
		{r.UniformOf(tensor.Float64, sampleSize), flat},
		{r.UniformOf(tensor.F16, sampleSize), flat},
		{r.Normal(sampleSize), bell},
		{r.NormalOf(tensor.Float64, sampleSize), bell},
		{r.Integers(-5000, 5000, sampleSize), func(x float64) float64 { return (x + 5000) / 10000 }},
		{r.Integers(0, wide, sampleSize), func(x float64) float64 { return x / wide }},
	} {
		distance := 0.0
		for rank, x := range slices.Sorted(slices.Values(readSample[float64](t, c.draws.Cast(tensor.Float64)))) {
			distance = max(distance, math.Abs(c.cdf(x)-float64(rank)/sampleSize))
		}
		assert.Less(t, distance, 1.95/math.Sqrt(sampleSize), i)
	}
}

func TestDiscreteDrawsHaveTheirFrequencies(t *testing.T) {
	r := tensor.NewRand(2)
	odds := []float64{0, 0.1, 0.6, 0, 0.3}
	for i, c := range []struct {
		draws *tensor.Tensor
		want  []float64
	}{
		{r.Bernoulli(0.2, sampleSize), []float64{0.8, 0.2}},
		{r.Bernoulli(0, sampleSize), []float64{1, 0}},
		{r.Bernoulli(1, sampleSize), []float64{0, 1}},
		{r.Integers(1, 3, sampleSize), []float64{0, 0.5, 0.5, 0}},
		{r.Categorical(tensor.From(odds).Log().Cast(tensor.Float32).BroadcastTo(sampleSize, 5)), odds},
		{r.Categorical(tensor.Full(tensor.Float32, 1e10, sampleSize, 2)), []float64{0.5, 0.5}},
	} {
		counts := make([]float64, len(c.want))
		for _, class := range readSample[int](t, c.draws) {
			counts[class]++
		}
		for class, p := range c.want {
			assert.InDelta(t, p*sampleSize, counts[class], 4*math.Sqrt(sampleSize*p*(1-p)), "case %d, class %d", i, class)
		}
	}
}

func TestNarrowUniformStaysBelowOne(t *testing.T) {
	assert.Equal(t, 255.0/256, slices.Max(readSample[float64](t, tensor.NewRand(3).UniformOf(tensor.BF16, sampleSize))))
}

func TestExactDrawsAreFunctionsOfPhilox(t *testing.T) {
	const seed, n = 7, 300
	const low, high = math.MinInt64 + 5, math.MaxInt64 / 3
	uniform := readSample[float32](t, tensor.NewRand(seed).Uniform(n))
	integers := readSample[int64](t, tensor.NewRand(seed).Integers(low, high, n))
	order := readSample[uint64](t, tensor.NewRand(seed).Permutation(n))
	for i := range uint64(n) {
		bits := graph.Philox(seed, 0, i)
		require.Equal(t, float32(bits>>40)/(1<<24), uniform[i])

		want := new(big.Int).SetUint64(bits)
		want.Lsh(want, 64).Add(want, new(big.Int).SetUint64(graph.Philox(bits, 0, 0)))
		want.Mul(want, new(big.Int).SetUint64(high-low)).Rsh(want, 128).Add(want, big.NewInt(low))
		require.Equal(t, want.Int64(), integers[i])

		require.Less(t, order[i], uint64(n))
		if i > 0 {
			require.Less(t, graph.Philox(seed, 0, order[i-1]), graph.Philox(seed, 0, order[i]))
		}
	}
}
