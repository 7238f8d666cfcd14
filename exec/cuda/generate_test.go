package cuda

import (
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/cuda/internal/cudatest"
	"github.com/weft/weft/internal/randomgraph"
)

var graphs = flag.Int("graphs", 40, "how many random graphs to compile")

// No card is needed. Older capabilities take the prelude's other branches.
func TestRandomGraphsCompile(t *testing.T) {
	d := &dry{compiler: cudatest.Compiler(t)}
	for seed := range *graphs {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			p := buildPlan(randomgraph.Generate(uint64(seed), randomgraph.Options{Large: 0.3}).Program.Guard(), h100, seed%2 == 0)
			require.NoError(t, d.compile(p, []int{90, 80, 75}[seed%3]))
		})
	}
}

func TestStagingKernelCompiles(t *testing.T) {
	_, err := cudatest.Compiler(t).Compile(stagingSource.text, stagingSource.name, 90, stagingSource.options...)
	require.NoError(t, err)
}
