package cuda

import (
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/cuda/internal/cudatest"
	"github.com/weft/weft/exec/internal/cudalike"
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

func TestHelperKernelsCompile(t *testing.T) {
	tools := toolsFor(t, 90)
	require.NoError(t, tools.CompileAll([]card.Source{tools.StagingSource(), cudalike.Delay}))
}
