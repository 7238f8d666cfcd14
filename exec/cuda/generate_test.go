package cuda

import (
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/cuda/internal/cudatest"
	"github.com/weft/weft/exec/internal/cudalike"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/randomgraph"
)

var graphs = flag.Int("graphs", 40, "how many random graphs to compile")

func toolsFor(t *testing.T, capability int) *card.Toolchain {
	p := h100
	p.Capability = capability
	tools, err := toolchain(cudatest.Compiler(t), p)
	require.NoError(t, err)
	return &tools
}

// No card is needed. Older capabilities take the prelude's other branches.
func TestRandomGraphsCompile(t *testing.T) {
	for seed := range *graphs {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			tools := toolsFor(t, []int{90, 80, 75}[seed%3])
			sources, err := tools.Sources(tools.Plan(randomgraph.Generate(uint64(seed), randomgraph.Options{Large: 0.3}).Program.Guard(), seed%2 == 0))
			require.NoError(t, err)
			require.NoError(t, tools.CompileAll(sources))
		})
	}
}

// Capabilities 5.2 and 6.1 have 96 KiB on a processor, and give a block only half.
func TestKernelsFitTheSharedMemoryOfOldCards(t *testing.T) {
	tools := toolsFor(t, 75)
	tools.Target.SharedBytes, tools.Target.Processors = 96<<10, 20
	input := func(shape ...int) *graph.Node { return graph.NewInput(graph.Float32, shape, "data", nil) }
	for _, y := range []*graph.Node{
		graph.Make(graph.Spec{Op: graph.MatMul, Attr: []int{0}}, input(64, 256), input(256, 256)),
		graph.Make(graph.Spec{Op: graph.Conv, DType: graph.Float32, Attr: []int{1, 1, 1, 1, 0, 0}}, input(4, 1, 16, 34, 34), input(1, 32, 16, 3, 3)),
	} {
		sources, err := tools.Sources(tools.Plan(graph.Record([]*graph.Node{y}, 0).Program(), false))
		require.NoError(t, err)
		for _, s := range sources {
			assert.LessOrEqual(t, s.SharedBytes, 48<<10, s.Name)
		}
	}
}

func TestHelperKernelsCompile(t *testing.T) {
	tools := toolsFor(t, 90)
	require.NoError(t, tools.CompileAll([]card.Source{tools.StagingSource(), cudalike.Delay}))
}
