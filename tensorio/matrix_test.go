package tensorio_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

func numbered(rows, columns int) *mat.Dense {
	m := mat.NewDense(rows, columns, nil)
	m.Apply(func(i, j int, _ float64) float64 { return float64(i*columns + j) }, m)
	return m
}

// On a GPU, the larger views go straight to and from the device.
func TestViewsAreCopiedInPlace(t *testing.T) {
	_, err := tensor.DefaultDevice()
	require.NoError(t, err)
	for name, view := range map[string]func(*mat.Dense) mat.Matrix{
		"whole":  func(m *mat.Dense) mat.Matrix { return m },
		"block":  func(m *mat.Dense) mat.Matrix { return m.Slice(3, 700, 2, 9) },
		"corner": func(m *mat.Dense) mat.Matrix { return m.Slice(698, 700, 8, 11) },
		"column": func(m *mat.Dense) mat.Matrix { return m.ColView(10) },
		"row":    func(m *mat.Dense) mat.Matrix { return m.Slice(5, 6, 1, 4) },
	} {
		for _, through := range []tensor.DType{tensor.Float64, tensor.Int32} {
			got, want := numbered(700, 11), numbered(700, 11)
			x := tensorio.FromMatrix(view(got))
			require.NoError(t, tensorio.ReadMatrix(view(got), x.Add(x).Cast(through)), name)
			switch v := view(want).(type) {
			case *mat.Dense:
				v.Scale(2, v)
			case *mat.VecDense:
				v.ScaleVec(2, v)
			}
			assert.True(t, mat.Equal(want, got), "%s through %v", name, through)
		}
	}
}

func TestBadViewsAreRefused(t *testing.T) {
	values, x := make([]float32, 7), tensor.Zeros(2, 3)
	for want, err := range map[string]error{
		"is 3 by 2":          tensorio.ReadMatrix(numbered(3, 2), x),
		"mat.Transpose":      tensorio.ReadMatrix(numbered(3, 2).T(), x),
		"not this *mat.":     tensorio.ReadMatrix((*mat.Dense)(nil), x),
		"not this <nil>":     tensorio.ReadMatrix(nil, x),
		"cannot be 2 apart":  tensor.ReadStrided(values, 2, x),
		"too few for 2 rows": tensor.ReadStrided(values, 5, x),
		"two axes":           tensor.ReadStrided(values, 5, tensor.Zeros(2)),
		"cannot hold":        tensor.ReadStrided(make([]int8, 7), 4, x.AddScalar(0.5)),
		"too few for 3 rows": tensor.FromStrided(values, 3, 1, 1<<62).Err(),
		"cannot use shape":   tensor.FromStrided(values, -1, 1, 1).Err(),
	} {
		assert.ErrorContains(t, err, want)
	}
	empty := tensor.FromStrided([]float32(nil), 4, 0, 0)
	assert.Equal(t, []int{4, 0}, empty.Shape())
	assert.NoError(t, tensor.ReadStrided(values, 1, empty))
}
