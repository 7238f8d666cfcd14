package tile

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/randomgraph"
	"github.com/weft/weft/kernels"
)

var graphCount = flag.Uint64("graphs", 1000, "how many random graphs to run in random layouts")

// Small graphs would take one tile of the cheapest layout. Any other layout, with any tile, must be as right.
func TestEveryLayoutAndTileIsRight(t *testing.T) {
	count, sets := *graphCount, vector.Sets()
	if testing.Short() {
		count /= 5
	}
	for seed := range count {
		random := rand.New(rand.NewPCG(seed, 0))
		device := exec.NewDevice("random layouts", anyLayout{Rand: random, set: sets[random.IntN(len(sets))]})
		require.NoError(t, randomgraph.Check(device, randomgraph.Generate(seed, randomgraph.Options{})))
	}
}

type anyLayout struct {
	exec.HostMemory
	*rand.Rand
	set *vector.Set
}

func (anyLayout) Describe() string { return "random layouts" }

func (b anyLayout) Load(p *graph.Program) (exec.Executable, error) {
	planned := plan.Build(p, plan.Limits{
		LaunchNs: 1000, BytesPerNs: 10, OpsPerNs: 10, MulAdd: true,
		Matmul: func(plan.Product) plan.Kind { return plan.Loop },
		Chunk:  func(_, length, _ int) int { return min(length, 100) },
	})
	e := &executable{arenaBytes: planned.ArenaBytes}
	for _, launch := range planned.Launches {
		for _, g := range launch.Groups {
			if g.Kind == plan.Single && !g.IsPatch() {
				e.kernels = append(e.kernels, sorter(g))
			} else {
				e.kernels = append(e.kernels, b.compile(kernels.Lower(g), p.Overwrites).run)
			}
		}
	}
	return e, nil
}

func (b anyLayout) compile(n *kernels.Nest, overwrites map[int]int) *kernel {
	for all := layouts(n); ; {
		l := all[b.IntN(len(all))]
		l.chooseTile(false)
		sides := []int{1, 2, 3, 5, 16, 17, 32, tileElements}
		if l.tile[y] = min(l.extent[y], sides[b.IntN(len(sides))]); l.cut == 0 {
			l.tile[x] = min(l.extent[x], sides[b.IntN(len(sides))])
		}
		c := newCompiler(n, l, b.set, overwrites)
		c.leastStreamed *= b.IntN(2)
		if c.compile(); !math.IsInf(c.ns, 1) {
			c.allocate()
			return c.kernel
		}
	}
}

func sorter(g *plan.Group) func(*exec.Bindings) {
	return func(b *exec.Bindings) {
		keys := vector.As[uint64](Memory(b, g.Writes[0].Place))[:g.Anchor.Size()]
		length := g.Anchor.Shape[len(g.Anchor.Shape)-1]
		for i, key := range vector.As[uint32](Memory(b, g.Reads[0].Place))[:len(keys)] {
			keys[i] = uint64(key)<<32 | uint64(i%length)
		}
		for row := range slices.Chunk(keys, length) {
			slices.Sort(row)
		}
	}
}

type executable struct {
	kernels    []func(*exec.Bindings)
	arenaBytes int
}

func (e *executable) ArenaBytes() int { return e.arenaBytes }
func (e *executable) Launches() int   { return len(e.kernels) }
func (e *executable) Close()          {}

func (e *executable) Launch(b *exec.Bindings) error {
	for _, run := range e.kernels {
		run(b)
	}
	return nil
}
