package tensor

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/oracle"
	"github.com/weft/weft/graph"
)

// slowCompiler calls a function before it loads a program.
type slowCompiler struct {
	oracle.Backend
	before func(*graph.Program)
}

func (s slowCompiler) Load(p *graph.Program) (exec.Executable, error) {
	s.before(p)
	return s.Backend.Load(p)
}

func TestAStuckCompileHoldsUpNeitherACancelledWaitNorOtherWork(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	proceed := make(chan struct{})
	var compiles atomic.Int32
	d, err := wrapDevice(exec.NewDevice("slow", slowCompiler{before: func(p *graph.Program) {
		if p.Outputs[0].Size() == 3 && p.Outputs[0].Op == graph.Neg {
			compiles.Add(1)
			cancel()
			<-proceed
		}
	}}), nil)
	require.NoError(t, err)
	stuck := Ones(3).To(d).Neg()
	require.ErrorIs(t, Wait(ctx, stuck), context.Canceled)

	other, err := Item[float32](NewVar(Ones(1).To(d).Neg()).Snapshot())
	require.NoError(t, err)
	assert.EqualValues(t, -1, other)

	close(proceed)
	values, err := Read[float32](stuck)
	require.NoError(t, err)
	assert.Equal(t, []float32{-1, -1, -1}, values)
	assert.EqualValues(t, 1, compiles.Load())
}

// heldDevice runs nothing until proceed is closed.
type heldDevice struct {
	oracle.Backend
	begun   *atomic.Int32
	proceed chan struct{}
}

type heldPlan struct {
	exec.Executable
	device heldDevice
}

func (d heldDevice) Load(p *graph.Program) (exec.Executable, error) {
	e, err := d.Backend.Load(p)
	return heldPlan{e, d}, err
}

func (p heldPlan) Launch(b *exec.Bindings) error {
	p.device.begun.Add(1)
	<-p.device.proceed
	return p.Executable.Launch(b)
}

func TestCancelledWaitsDoNotPileUp(t *testing.T) {
	for tensors, runs := range map[int]int{1: 1, 2 * maxAbandoned: maxAbandoned} {
		synctest.Test(t, func(t *testing.T) {
			held := heldDevice{begun: new(atomic.Int32), proceed: make(chan struct{})}
			d, err := wrapDevice(exec.NewDevice("held", held), nil)
			require.NoError(t, err)
			lazy := make([]*Tensor, tensors)
			for i := range lazy {
				lazy[i] = Ones(1).To(d).Neg()
			}
			for i := range 2 * maxAbandoned {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				assert.ErrorIs(t, Wait(ctx, lazy[i%tensors]), context.DeadlineExceeded)
				cancel()
			}
			assert.EqualValues(t, runs, held.begun.Load())

			time.AfterFunc(time.Second, func() { close(held.proceed) })
			require.NoError(t, Wait(t.Context(), lazy...))
			for _, x := range lazy {
				assert.Equal(t, "[-1.]", x.String())
			}
		})
	}
}
