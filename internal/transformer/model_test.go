package transformer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

var variants = map[string]Config{
	"gpt2":  {Layers: 2, Width: 12, Heads: 3, Hidden: 20, Vocabulary: 11, Length: 8},
	"llama": {Layers: 2, Width: 12, Heads: 4, KVHeads: 2, HeadSize: 6, Hidden: 20, Vocabulary: 11, Length: 8, Llama: true, Untied: true},
}

func values(t *testing.T, x *tensor.Tensor) []float64 {
	t.Helper()
	v, err := tensor.Read[float64](x)
	require.NoError(t, err)
	return v
}

func TestDecodingGivesTheLogitsOfTheWholeSequence(t *testing.T) {
	type input struct {
		IDs, Position *tensor.Tensor
		Cache         Cache
	}
	for name, c := range variants {
		t.Run(name, func(t *testing.T) {
			m, err := New(c, tensor.Float32)
			require.NoError(t, err)
			ids, cache := tensor.Integers(0, 11, 2, 8), m.NewCache(tensor.Float32, 2, 8)
			want, err := tensor.Run(m.Forward, ids)
			require.NoError(t, err)
			next := tensor.Compile(func(tx *tensor.Tx, in input) *tensor.Tensor { return m.Next(tx, in.IDs, in.Position, in.Cache) })
			start := 0
			for _, end := range []int{3, 4, 5, 8} {
				got, err := next.Run(input{ids.Slice(1, start, end), tensor.Scalar(start), cache})
				require.NoError(t, err)
				assert.InDeltaSlice(t, values(t, want.Index(1, end-1)), values(t, got), 1e-5)
				start = end
			}
			beyond, err := next.Run(input{ids.Slice(1, 0, 1), tensor.Scalar(8), cache})
			if err == nil {
				_, err = beyond.Bytes()
			}
			assert.ErrorIs(t, err, tensor.ErrIndex)
		})
	}
}

func TestBuildAsksForTheNamesOfTheState(t *testing.T) {
	for _, c := range variants {
		asked := map[string][]int{}
		m, err := Build(c, func(name string, shape ...int) *tensor.Tensor {
			asked[name] = shape
			return tensor.Zeros(shape...)
		})
		require.NoError(t, err)
		state := map[string][]int{}
		for name, v := range nn.State(m) {
			state[name] = v.Shape()
		}
		assert.Equal(t, asked, state)
	}
	_, err := Build(variants["gpt2"], func(string, ...int) *tensor.Tensor { return tensor.Zeros(3) })
	assert.ErrorContains(t, err, "tokens.weight has shape [3]")
	_, err = New(Config{}, tensor.Float32)
	assert.ErrorContains(t, err, "above 0")
}
