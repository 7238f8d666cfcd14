package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/graph"
)

func TestTheStartOfAnOrderSortsOnlyItsCandidates(t *testing.T) {
	const rows, length = 4, 1 << 20
	sorted := func(results ...*graph.Node) (keys int) {
		for _, n := range build(t, program(results...)).Program.Nodes {
			if n.Op == graph.Sort {
				keys = max(keys, n.Size())
			}
		}
		return keys
	}
	order := graph.ArgSort32(graph.NewInput(graph.Uint32, graph.Shape{rows, length}, "data", nil))
	assert.Equal(t, rows*4096, sorted(order.Slice(1, 0, 16, 1)))
	assert.Equal(t, rows*4096, sorted(order.SwapAxes(0, 1).Slice(0, 0, 16, 1)))
	assert.Equal(t, rows*length, sorted(order.Slice(0, 0, 1, 1)), "a whole row")
}
