package exec_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
)

func TestAFullDeviceDropsItsPlansBeforeItGivesUp(t *testing.T) {
	q, d := newQueue(5 * large)
	q.allocated = large // by another program
	for size := range 5 {
		planOf(t, d, nil, small+4*size)
	}
	x := filled(d, 0, 2*large)
	_, err := planOf(t, d, nil, 3*large).Run([]*exec.Buffer{x}, nil, nil)
	require.ErrorIs(t, err, exec.ErrOutOfMemory)
	assert.ErrorContains(t, err, "allocating 3145728 bytes, with 2097152 in use")
	assert.Zero(t, d.Stats().PlansCached)
	assert.GreaterOrEqual(t, int(q.closed.Load()), 5)
}

func TestSmallBuffersMakeRoomForALargeOne(t *testing.T) {
	q, d := newQueue(4 * large)
	var held []*exec.Buffer
	for range 3 * large / medium {
		held = append(held, filled(d, 1, medium))
	}
	assert.Equal(t, 3*large, q.allocated)
	kept := held[0]
	runtime.KeepAlive(held)
	assertFilled(t, run(t, planOf(t, d, nil, 3*large), kept), 2, 3*large)
	assertFilled(t, kept, 1, medium)
}

func TestALimitBelowASlab(t *testing.T) {
	q, d := newQueue(100 * large)
	d.SetLimit(4 * medium)
	p, x := planOf(t, d, nil, medium), filled(d, 0, medium)
	for range 10 {
		x = run(t, p, x)
	}
	assertFilled(t, x, 10, medium)
	assert.LessOrEqual(t, q.allocated, 4*medium)
}

func TestLoweringTheLimitGivesMemoryBack(t *testing.T) {
	q, d := newQueue(100 * large)
	filled(d, 0, 8*large)
	x := filled(d, 1, large)
	d.SetLimit(2 * large)
	assert.Equal(t, large, q.allocated)
	assertFilled(t, x, 1, large)
	d.SetLimit(0)
	assert.Equal(t, 100*large, d.Stats().LimitBytes)
}

func TestALoweredLimitAlsoBindsWhatWasInUse(t *testing.T) {
	q, d := newQueue(100 * large)
	p, x := planOf(t, d, nil, large), filled(d, 0, small)
	results := []*exec.Buffer{run(t, p, x), run(t, p, x), run(t, p, x)}
	d.SetLimit(3 * large / 2)
	for _, b := range results {
		b.Free()
	}
	kept := run(t, p, filled(d, 0, small))
	assert.Equal(t, large, q.allocated)
	_, err := p.Run([]*exec.Buffer{kept}, nil, nil)
	assert.ErrorIs(t, err, exec.ErrOutOfMemory)
}

func TestRunningOutNamesTheMemoryThatSmallBuffersPin(t *testing.T) {
	_, d := newQueue(4 * large)
	var all []*exec.Buffer
	for range 4 * large / medium {
		all = append(all, filled(d, 0, medium))
	}
	for i, b := range all {
		if i%(large/medium) > 0 {
			b.Free()
		}
	}
	_, err := planOf(t, d, nil, large).Run(all[:1], nil, nil)
	assert.ErrorContains(t, err, fmt.Sprint(4*(large-medium), " more bytes lie unused"))
	runtime.KeepAlive(all)
}

func TestOthersGarbageFailsNoRun(t *testing.T) {
	_, d := newQueue(100 * large)
	d.SetLimit(12 * large)
	p := planOf(t, d, nil, large)
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			for range 20 {
				run(t, p, filled(d, 0, small))
			}
		})
	}
	all.Wait()
	assert.LessOrEqual(t, d.Stats().PeakBytes, 12*large)
}
