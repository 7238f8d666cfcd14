package cuda

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

// Cards other than the H100 multiply with other instructions, and some have less than half its shared memory.
func TestAttentionCompilesForOtherCards(t *testing.T) {
	for _, c := range []struct{ capability, sharedBytes, size int }{{80, 164 << 10, 64}, {86, 100 << 10, 128}} {
		t.Run(fmt.Sprint(c.capability), func(t *testing.T) {
			t.Parallel()
			x, scores := graph.NewInput(graph.F16, graph.Shape{4, 16, 300, c.size}, "data", nil), graph.Shape{4, 16, 300, 300}
			one := graph.Fill(graph.Float32, scores, graph.FromInt(graph.Float32, 1))
			y := graph.Make(graph.Spec{Op: graph.Attention, Attr: []int{0}},
				x, x, x, graph.Fill(graph.Float32, nil, one.Bits), graph.Fill(graph.Int64, nil, 0), graph.Fill(graph.Bool, scores, 1), one, one)
			grads, err := graph.Grad([]*graph.Node{y}, []*graph.Node{x}, []*graph.Node{x})
			require.NoError(t, err)
			tools := toolsFor(t, c.capability)
			tools.Target.SharedBytes = c.sharedBytes
			p := tools.Plan(graph.Record(grads, 0).Program(), true)
			assert.Equal(t, plan.Flash, p.Launches[0].Groups[0].Kind)
			sources, err := tools.Sources(p)
			require.NoError(t, err)
			for _, s := range sources {
				assert.Less(t, s.SharedBytes, c.sharedBytes)
			}
			require.NoError(t, tools.CompileAll(sources))
		})
	}
}
