package tensor_test

import (
	"testing"

	"github.com/weft/weft/tensor"
)

func TestSumsOfLongTransposedLines(t *testing.T) {
	const batch, length, width = 2, 3001, 5
	values, want := make([]float32, batch*length*width), make([]float32, batch*width)
	for i := range values {
		values[i] = float32(i % 13)
		want[i/(length*width)*width+i%width] += values[i]
	}
	lines := tensor.From(values, batch, length, width).T()
	assertHolds(t, lines.Sum(-1), want...)
	assertHolds(t, lines.MatMul(tensor.Ones(length)), want...)
}
