package conformance

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/devices"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/tensor"
)

// philoxAnswers are Random123's known answers for Philox4x32-10: the key, the
// counter's high and low halves, and the result's first two words.
var philoxAnswers = [][4]graph.Bits{
	{0, 0, 0, 0xe169c58d_6627e8d5},
	{math.MaxUint64, math.MaxUint64, math.MaxUint64, 0x41c83b0e_408f276d},
	{0x299f31d0_a4093822, 0x03707344_13198a2e, 0x85a308d3_243f6a88, 0x94fdcceb_d16cfe09},
}

func TestPhiloxKnownAnswers(t *testing.T) {
	t.Parallel()
	device, err := devices.Default()
	require.NoError(t, err)
	var operands []*graph.Node
	for i := range 3 {
		operands = append(operands, graph.Make(graph.Spec{Op: graph.Scalar, DType: graph.Uint64, Bits: graph.Bits(i)}))
	}
	r := graph.Record([]*graph.Node{graph.Map(graph.Random, operands...)}, 0)
	plan, err := device.Plan(r.Key, r.Program)
	require.NoError(t, err)
	for _, answer := range philoxAnswers {
		var out []*exec.Buffer
		out, err = plan.Run(nil, answer[:3], nil)
		require.NoError(t, err)
		got := make([]byte, 8)
		require.NoError(t, out[0].Read(got))
		assert.Equal(t, answer[3], graph.Load(graph.Uint64, got, 0))
	}
	// A seed must go on giving the same numbers, or saved runs would not resume.
	assertHolds(t, tensor.NewRand(0).UniformOf(tensor.Float64), float64(philoxAnswers[0][3]>>11)/(1<<53))
}

const draws = 30000

// drawAll returns draws from every distribution. All but the last three are the same on every device.
func drawAll(r *tensor.Rand) tensors {
	logits := tensor.From([]float32{1, 2, 0, 3, 4}).Log().AddScalar(50).BroadcastTo(draws, 5)
	return tensors{
		r.Uniform(draws), r.UniformOf(tensor.Float64, draws), r.UniformOf(tensor.BF16, draws),
		r.Integers(-3, 4, draws), r.Integers(-1<<62, 1<<63-1, draws), r.Bernoulli(0.3, draws), r.Permutation(draws),
		r.Normal(draws), r.NormalOf(tensor.Float64, draws), r.Categorical(logits),
	}
}

// assertShares is a chi-squared test that a right generator fails for about one seed in a million.
func assertShares(t *testing.T, name string, x []float64, bin func(float64) int, shares ...float64) {
	t.Helper()
	counts := make([]float64, len(shares))
	for _, v := range x {
		b := bin(v)
		require.True(t, 0 <= b && b < len(counts) && shares[b] > 0, "%s drew %v", name, v)
		counts[b]++
	}
	var statistic, freedom float64
	for i, share := range shares {
		if expected := share * float64(len(x)); expected > 0 {
			statistic, freedom = statistic+(counts[i]-expected)*(counts[i]-expected)/expected, freedom+1
		}
	}
	// The bound of Laurent and Massart, for a tail of e⁻¹⁴.
	assert.Less(t, statistic, freedom+2*math.Sqrt(14*freedom)+2*14, "%s: counts %v", name, counts)
}

// assertUniform tests values that should be independent and even on [0, 1): singly, and in pairs.
func assertUniform(t *testing.T, name string, x []float64) {
	t.Helper()
	even := slices.Repeat([]float64{1.0 / 64}, 64)
	assertShares(t, name, x, func(v float64) int { return int(math.Floor(64 * v)) }, even...)
	var pairs []float64
	for pair := range slices.Chunk(x, 2) {
		pairs = append(pairs, 8*math.Floor(8*pair[0])+math.Floor(8*pair[1]))
	}
	assertShares(t, name+" in pairs", pairs, func(v float64) int { return int(v) }, even...)
}

func mapped(x []float64, f func(float64) float64) (y []float64) {
	for _, v := range x {
		y = append(y, f(v))
	}
	return y
}

func TestDistributions(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		drawOn := func(device *tensor.Device) tensors {
			random := tensor.NewRand(2024)
			return mode.mustStep(t, func(tx *tensor.Tx, _ tensors) (out tensors) {
				for _, x := range drawAll(random.In(tx)) {
					out = append(out, x.Cast(tensor.Float64).To(device))
				}
				return out
			})()
		}
		var x [][]float64
		onOracle := drawOn(oracle(t))
		for i, drawn := range drawOn(defaultDevice(t)) {
			if x = append(x, read[float64](t, drawn)); i < len(onOracle)-3 {
				assert.True(t, slices.Equal(read[float64](t, onOracle[i]), x[i]), "draw %d differs from the oracle's", i)
			}
		}
		assert.InDeltaSlice(t, read[float64](t, onOracle[7]), x[7], 1e-4)

		whole := func(v float64) int { return int(v) }
		normalShare := func(v float64) float64 { return math.Erfc(-v/math.Sqrt2) / 2 }
		assertUniform(t, "Uniform", x[0])
		assertUniform(t, "UniformOf(Float64)", x[1])
		assertUniform(t, "UniformOf(BF16)", x[2])
		assertShares(t, "Integers", x[3], func(v float64) int { return int(v + 3) }, slices.Repeat([]float64{1.0 / 7}, 7)...)
		assertUniform(t, "wide Integers", mapped(x[4], func(v float64) float64 { return (v/(1<<62) + 1) / 3 }))
		assertShares(t, "Bernoulli", x[5], whole, 0.7, 0.3)
		assertUniform(t, "Permutation", mapped(x[6][:draws/2], func(v float64) float64 { return v / draws }))
		for i, v := range slices.Sorted(slices.Values(x[6])) {
			require.Equal(t, float64(i), v, "Permutation")
		}
		assertUniform(t, "Normal", mapped(x[7], normalShare))
		assertUniform(t, "NormalOf(Float64)", mapped(x[8], normalShare))
		assertShares(t, "Normal's tails", x[7], func(v float64) int { return min(int(math.Abs(v)/3), 1) }, 1-2*normalShare(-3), 2*normalShare(-3))
		assertShares(t, "Categorical", x[9], whole, 0.1, 0.2, 0, 0.3, 0.4)

		var mixed []float64
		for i := range draws {
			mixed = append(mixed, x[0][i], x[1][i])
		}
		assertUniform(t, "two draws in one step", mixed)
	})
}

func TestThePackagesRandomFunctionsUseTheDefaultGenerator(t *testing.T) {
	defer tensor.DefaultRand().SetState(tensor.DefaultRand().State())
	tensor.Seed(5)
	r, logits := tensor.NewRand(5), tensor.Zeros(9, 4)
	got := tensors{
		tensor.Uniform(9), tensor.UniformOf(tensor.F16, 9), tensor.Normal(9), tensor.NormalOf(tensor.Float64, 9),
		tensor.Integers(0, 99, 9), tensor.Bernoulli(0.5, 9), tensor.Categorical(logits), tensor.Permutation(9),
	}
	want := tensors{
		r.Uniform(9), r.UniformOf(tensor.F16, 9), r.Normal(9), r.NormalOf(tensor.Float64, 9),
		r.Integers(0, 99, 9), r.Bernoulli(0.5, 9), r.Categorical(logits), r.Permutation(9),
	}
	require.NoError(t, tensor.Eval(slices.Concat(got, want)...))
	for i := range want {
		assertHolds(t, got[i], read[float64](t, want[i])...)
	}
}
