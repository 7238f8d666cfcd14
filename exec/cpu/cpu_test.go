package cpu

import (
	"flag"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/randomgraph"
)

var planCount = flag.Uint64("plans", 500, "how many random graphs' plans to verify")

func TestPlansAreSound(t *testing.T) {
	for seed := range *planCount {
		c := randomgraph.Generate(seed, randomgraph.Options{Large: 0.02})
		planned := plan.Build(c.Program.Guard(), limits)
		require.NoError(t, planned.Verify(), "seed %d\n%v", seed, planned)
	}
}
