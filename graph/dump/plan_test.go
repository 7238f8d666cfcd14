package dump_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/dump"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/randomgraph"
	"github.com/weft/weft/kernels/gpu"
)

func TestTrackingChangesNoPlanAndExplainsEachBoundary(t *testing.T) {
	target := gpu.Target{Dialect: gpu.CUDA, Processors: 132, Warp: 32, SharedBytes: 228 << 10, MatrixUnits: true}
	for seed := range uint64(200) {
		build := func() (*graph.Program, *plan.Plan) {
			p := randomgraph.Generate(seed, randomgraph.Options{Large: 0.1}).Program
			return p, plan.Build(p.Guard(), target.Limits(seed%2 == 0))
		}
		_, plain := build()
		stop := graph.Track()
		written, tracked := build()
		stop()
		require.Equal(t, plain.String(), tracked.String(), "seed %d", seed)

		data, err := json.Marshal(dump.New("", written, dump.PlanOf(tracked, "", nil)))
		require.NoError(t, err)
		d, err := dump.Parse(data)
		require.NoError(t, err, "seed %d", seed)
		for _, l := range d.Plan.Launches {
			for _, r := range l.NotFused {
				require.Contains(t, d.Plan.Launches[r.Launch].Nodes, r.Node, "seed %d", seed)
			}
			for _, a := range l.Reads {
				require.True(t, a.Area == "input" || a.Bytes == 0 || len(l.NotFused) > 0, "seed %d", seed)
			}
			for _, n := range l.Nodes {
				require.NotZero(t, d.Plan.Graph.Nodes[n].Origin, "seed %d: node %d has no line", seed, n)
			}
		}
	}
}
