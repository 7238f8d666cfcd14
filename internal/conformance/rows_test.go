package conformance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft/weft/tensor"
)

// A GPU deals out rows differently once they are enough to give each of its threads several.
func TestManyShortRows(t *testing.T) {
	skipIfTooHeavy(t)
	for _, size := range [][2]int{{140_003, 5}, {140_000, 6}} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			// Small integers add up exactly in any order.
			values := drawn(size[0]*size[1], func(r *rand.Rand) float32 { return float32(r.IntN(99)) }, 7)
			var peaks, lowered, running []float32
			for row := range slices.Chunk(values, size[1]) {
				peak, total := slices.Max(row), float32(0)
				for _, v := range row {
					total += v
					lowered, running = append(lowered, v-peak), append(running, total)
				}
				peaks = append(peaks, peak)
			}
			x := tensor.From(values, size[:]...)
			requireSame(t, peaks, read[float32](t, x.Max(1)))
			requireSame(t, lowered, read[float32](t, x.Sub(x.MaxKeep(1))))
			requireSame(t, running, read[float32](t, x.CumSum(1)))
		})
	}
}
