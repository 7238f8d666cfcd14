package exec_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
)

// gate holds up all who pass it until it is opened.
type gate struct {
	arrived atomic.Int32
	opened  chan struct{}
}

func newGate() *gate { return &gate{opened: make(chan struct{})} }

func (g *gate) pass() {
	g.arrived.Add(1)
	<-g.opened
}

// crowd returns how many of that many calls reach g while it is shut.
func (g *gate) crowd(calls int, call func(i int)) int {
	var all sync.WaitGroup
	for i := range calls {
		all.Go(func() { call(i) })
		synctest.Wait()
	}
	defer all.Wait()
	defer close(g.opened)
	return int(g.arrived.Load())
}

func TestFewGoroutinesWaitInTheDriverAtOnce(t *testing.T) {
	for name, wait := range map[string]func(*testing.T, *exec.Device, *exec.Buffer){
		"Synchronize": func(t *testing.T, d *exec.Device, _ *exec.Buffer) { assert.NoError(t, d.Synchronize()) },
		"Read":        func(t *testing.T, _ *exec.Device, b *exec.Buffer) { assertFilled(t, b, 1, medium) },
	} {
		synctest.Test(t, func(t *testing.T) {
			q, d := newQueue(100 * large)
			buffers := make([]*exec.Buffer, 40)
			for i := range buffers {
				buffers[i] = filled(d, 1, medium)
			}
			g := newGate()
			q.onWait = g.pass
			assert.LessOrEqual(t, g.crowd(len(buffers), func(i int) { wait(t, d, buffers[i]) }), 16, name)
		})
	}
}

func TestAWaitDoesNotHoldUpFree(t *testing.T) {
	q, d := newQueue(100 * large)
	y := run(t, planOf(t, d, nil, small), filled(d, 0, small))
	q.onWait = y.Free
	assert.NoError(t, y.Wait())
	assert.ErrorIs(t, y.Read(make([]byte, small)), exec.ErrFreed)
}

// gatedHost is a back end on the host whose runs only pass a gate.
type gatedHost struct {
	exec.HostMemory
	*gate
}

func (gatedHost) Describe() string                               { return "a gated host" }
func (h gatedHost) Load(*graph.Program) (exec.Executable, error) { return h, nil }
func (gatedHost) ArenaBytes() int                                { return 0 }
func (gatedHost) Launches() int                                  { return 1 }
func (gatedHost) Close()                                         {}

func (h gatedHost) Launch(*exec.Bindings) error {
	h.pass()
	return nil
}

func TestLargeRunsOnTheHostTakeTurns(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	const calls = 20
	for size, want := range map[int]int{small: calls, large: 8} {
		synctest.Test(t, func(t *testing.T) {
			g := newGate()
			d := exec.NewDevice("gated", gatedHost{gate: g})
			p := planOf(t, d, nil, size)
			assert.Equal(t, want, g.crowd(calls, func(int) { run(t, p, filled(d, 0, small)).Free() }))
		})
	}
}
