package conformance

import (
	"flag"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/devices"
	"github.com/weft/weft/internal/randomgraph"
)

var (
	graphCount = flag.Int("graphs", 150, "how many random graphs to check")
	firstSeed  = flag.Uint64("seed", 0, "the seed of the first random graph")
	largeShare = flag.Float64("large", 0.05, "the share of random graphs that are large, from 0 to 1")
)

// reportedInFull limits the programs printed, since one bug can fail thousands.
const reportedInFull = 5

func TestRandomGraphs(t *testing.T) {
	device, err := devices.Default()
	require.NoError(t, err)
	var mu sync.Mutex
	var failed []uint64
	inParallel(*graphCount, func(i int) {
		c := randomgraph.Generate(*firstSeed+uint64(i), randomgraph.Options{Large: *largeShare})
		if err := randomgraph.Check(device, c); err != nil {
			mu.Lock()
			defer mu.Unlock()
			report := err.Error()
			if failed = append(failed, c.Seed); len(failed) > reportedInFull {
				report, _, _ = strings.Cut(report, "\n")
			}
			t.Errorf("seed %d: %s", c.Seed, report)
		}
	})
	slices.Sort(failed)
	assert.Zero(t, len(failed), "seeds %v fail; repeat one with -run RandomGraphs -graphs 1 -large %v -seed SEED", failed, *largeShare)
	t.Logf("%d graphs on %s", *graphCount, device.Name())
}
