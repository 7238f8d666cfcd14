package conformance

import (
	"flag"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/devices"
	"github.com/weft/weft/internal/randomgraph"
)

var (
	graphCount = flag.Uint64("graphs", 150, "how many random graphs to check")
	firstSeed  = flag.Uint64("seed", 0, "the seed of the first random graph")
	largeShare = flag.Float64("large", 0.05, "the share of random graphs that are large, from 0 to 1")
)

// reportedInFull limits the programs printed, since one bug can fail thousands.
const reportedInFull = 5

func TestRandomGraphs(t *testing.T) {
	device, err := devices.Default()
	require.NoError(t, err)
	var (
		next    atomic.Uint64
		workers sync.WaitGroup
		mu      sync.Mutex
		failed  []uint64
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < *graphCount; i = next.Add(1) - 1 {
				c := randomgraph.Generate(*firstSeed+i, randomgraph.Options{Large: *largeShare})
				if err := randomgraph.Check(device, c); err != nil {
					mu.Lock()
					if failed = append(failed, c.Seed); len(failed) <= reportedInFull {
						t.Error(err)
					} else {
						t.Errorf("seed %d: %s", c.Seed, firstLine(err))
					}
					mu.Unlock()
				}
			}
		})
	}
	workers.Wait()
	slices.Sort(failed)
	assert.Zero(t, len(failed), "seeds %v fail; repeat one with -run RandomGraphs -graphs 1 -large %v -seed SEED", failed, *largeShare)
	t.Logf("%d graphs on %s", *graphCount, device.Name())
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
