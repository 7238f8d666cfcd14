package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/graph"
)

func TestALongSumOfATransposeIsSplitLikeASumOfColumns(t *testing.T) {
	spaces := func(y *graph.Node) (all [][2]int) {
		for _, l := range build(t, program(y)).Launches {
			for _, g := range l.Groups {
				all = append(all, [2]int{g.Space.Rows, g.Space.Cols})
			}
		}
		return all
	}
	x := input(4096, 64)
	ofColumns := spaces(x.Reduce(graph.ReduceSum, 0))
	assert.Len(t, ofColumns, 2)
	assert.Equal(t, ofColumns, spaces(x.SwapAxes(0, 1).Reduce(graph.ReduceSum, 1)))
	assert.Equal(t, ofColumns, spaces(matmul(x.SwapAxes(0, 1), input(4096, 1))))
	// A layer's weight is transposed twice on the way, so its rows stay whole.
	assert.Equal(t, [][2]int{{64, 4096}}, spaces(matmul(input(1, 4096), input(64, 4096).SwapAxes(0, 1))))
	halves := func(shape ...int) *graph.Node { return graph.NewInput(graph.BF16, shape, "data", nil) }
	assert.Equal(t, [][2]int{{64, 4096}}, spaces(matmul(halves(1, 4096), halves(64, 4096).SwapAxes(0, 1))))
}
