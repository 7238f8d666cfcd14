package cpu

import (
	"flag"
	"math/rand/v2"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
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

func TestRandomGraphsOnEachInstructionSet(t *testing.T) {
	for _, set := range vector.Sets() {
		device := exec.NewDevice(set.Name, &backend{set: set})
		for seed := range uint64(150) {
			require.NoError(t, randomgraph.Check(device, randomgraph.Generate(seed, randomgraph.Options{})))
		}
	}
}

func TestChoosingAnInstructionSet(t *testing.T) {
	t.Setenv("WEFT_CPU", "go")
	b, err := Open()
	require.NoError(t, err)
	assert.Contains(t, b.Describe(), "(go)")

	t.Setenv("WEFT_CPU", "sse")
	_, err = Open()
	assert.ErrorContains(t, err, `WEFT_CPU is "sse", but this processor can run only`)
}

// launch runs an executable on copies of the arguments, and returns its outputs.
func launch(e exec.Executable, p *graph.Program, args randomgraph.Arguments) (outputs [][]byte, err error) {
	b := exec.Bindings{Scalars: args.Scalars, Arena: exec.Memory{Host: make([]byte, e.ArenaBytes())}}
	for _, data := range args.Inputs {
		b.Inputs = append(b.Inputs, exec.Memory{Host: append([]byte{}, data...)})
	}
	for i, n := range p.Outputs {
		m := exec.Memory{Host: make([]byte, n.Bytes())}
		if input, ok := p.Overwrites[i]; ok {
			m = b.Inputs[input]
		}
		b.Outputs, outputs = append(b.Outputs, m), append(outputs, m.Host)
	}
	return outputs, e.Launch(&b)
}

func load(t testing.TB, p *graph.Program) exec.Executable {
	b, err := Open()
	require.NoError(t, err)
	e, err := b.Load(p)
	require.NoError(t, err)
	return e
}

func TestThreadsAndCallersDoNotChangeTheBits(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	count := uint64(20)
	if testing.Short() {
		count = 4
	}
	for seed := range count {
		c := randomgraph.Generate(seed, randomgraph.Options{Large: 1})
		p := c.Program.Guard()
		runtime.GOMAXPROCS(1)
		want, err := launch(load(t, p), p, c.Arguments[0])
		require.NoError(t, err)

		runtime.GOMAXPROCS(2 + int(seed%6))
		var callers sync.WaitGroup
		e := load(t, p)
		for range 2 {
			callers.Go(func() {
				got, err := launch(e, p, c.Arguments[0])
				assert.NoError(t, err)
				assert.True(t, assert.ObjectsAreEqual(want, got), "seed %d", seed)
			})
		}
		callers.Wait()
	}
}

func input(number int, d graph.DType, shape ...int) *graph.Node {
	return graph.Make(graph.Spec{Op: graph.Input, DType: d, Shape: shape, Attr: []int{number}})
}

// program takes all its nodes in order, and returns the last.
func program(inputs int, nodes ...*graph.Node) *graph.Program {
	for i, n := range nodes {
		n.Index = int32(i)
	}
	return &graph.Program{Nodes: nodes, Outputs: nodes[len(nodes)-1:], Inputs: inputs}
}

func TestOneFlagChoosesWhetherToUpdate(t *testing.T) {
	const size = 5000
	x, flag := input(0, graph.Uint8, size), input(1, graph.Bool, 1)
	everywhere, doubled := flag.Broadcast(x.Shape), graph.Map(graph.Add, x, x)
	p := program(2, x, flag, everywhere, doubled, graph.Map(graph.Where, everywhere, doubled, x))
	p.Overwrites = map[int]int{0: 0}
	e := load(t, p)
	for _, set := range []byte{1, 0, 1} {
		got, err := launch(e, p, randomgraph.Arguments{Inputs: [][]byte{slices.Repeat([]byte{3}, size), {set}}})
		require.NoError(t, err)
		assert.Equal(t, slices.Repeat([]byte{3 << set}, size), got[0])
	}
}

func TestRadixSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, mask := range []uint32{0, 0x7, 0xff00, 0xffff_ff00, 0xffff_ffff} {
		row := make([]uint64, 100+random.IntN(1000))
		for i := range row {
			row[i] = uint64(random.Uint32()&mask)<<32 | uint64(i)
		}
		want := slices.Sorted(slices.Values(row))
		sortRow(row, make([]uint64, len(row)))
		assert.Equal(t, want, row)
	}
}

func TestLongSumsStayAccurate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct{ before, length, after int }{{1, 1 << 21, 1}, {16, 1 << 17, 1}, {1, 1 << 16, 32}, {16, 1 << 14, 8}} {
		x := input(0, graph.Float32, c.before, c.length, c.after)
		sum := x.Reduce(graph.ReduceSum, 1)
		p := program(1, x, sum)

		data, want := make([]byte, x.Bytes()), make([]float64, sum.Size())
		for i := range x.Size() {
			v := 0.1 + random.Float32()/1000
			vector.As[float32](data)[i] = v
			want[i/(c.length*c.after)*c.after+i%c.after] += float64(v)
		}
		got, err := launch(load(t, p), p, randomgraph.Arguments{Inputs: [][]byte{data}})
		require.NoError(t, err)
		for i, total := range vector.As[float32](got[0]) {
			assert.InEpsilon(t, want[i], total, 5e-7, "%v", c)
		}
	}
}

// BenchmarkStoppingTheWorld reports how long the collector waits for threads that are busy with large kernels.
func BenchmarkStoppingTheWorld(b *testing.B) {
	x, wide := input(0, graph.Float32, 2048, 2048), input(0, graph.Float32, 1, 1<<25)
	for name, p := range map[string]func() *graph.Program{
		"matmul": func() *graph.Program {
			return program(1, x, graph.Make(graph.Spec{Op: graph.MatMul, Attr: []int{0}}, x, x))
		},
		"map": func() *graph.Program { return program(1, wide, graph.Map(graph.Erf, wide)) },
		"sum": func() *graph.Program { return program(1, wide, wide.Reduce(graph.ReduceSum, 1)) },
	} {
		b.Run(name, func(b *testing.B) {
			p := p()
			e, memory := load(b, p), func(bytes int) exec.Memory { return exec.Memory{Host: slices.Repeat([]byte{0x3c}, bytes)} }
			bindings := exec.Bindings{
				Inputs: []exec.Memory{memory(p.Nodes[0].Bytes())}, Outputs: []exec.Memory{memory(p.Outputs[0].Bytes())}, Arena: memory(e.ArenaBytes()),
			}
			var done atomic.Bool
			var running sync.WaitGroup
			running.Go(func() {
				for !done.Load() {
					assert.NoError(b, e.Launch(&bindings))
				}
			})
			before := waitsToStop()
			for b.Loop() {
				runtime.GC()
			}
			after, longest := waitsToStop(), 0.0
			done.Store(true)
			running.Wait()
			for i, count := range after.Counts {
				if count > before.Counts[i] {
					longest = after.Buckets[i+1]
				}
			}
			b.ReportMetric(1e6*longest, "longest-µs")
		})
	}
}

func waitsToStop() *metrics.Float64Histogram {
	samples := []metrics.Sample{{Name: "/sched/pauses/stopping/gc:seconds"}}
	metrics.Read(samples)
	return samples[0].Value.Float64Histogram()
}
