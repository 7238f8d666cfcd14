package tensor

import (
	"context"
	"sync/atomic"
	"testing"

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
