package tensor_test

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

func elsewhere(f func()) {
	var done sync.WaitGroup
	done.Go(f)
	done.Wait()
}

func TestAnUnreadErrorWaitsForItsOwnGoroutine(t *testing.T) {
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		total := tensor.NewVar(vectorOf(0))
		add := makeStep(func(tx *tensor.Tx, index *tensor.Tensor) *tensor.Tensor {
			tx.Set(total, tx.Get(total).Add(vectorOf(1).Take(0, index)))
			return tx.Get(total).Neg()
		})
		bad := mustRun(t, add, indicesOf(5))
		require.NoError(t, defaultDevice(t).Synchronize())
		elsewhere(func() {
			assertHolds(t, resultOf(add(indicesOf(0))), -1)
			assertHolds(t, resultOf(add(indicesOf(0))), -2)
		})
		_, err := add(indicesOf(0))
		assert.ErrorContains(t, err, "an earlier step failed")
		assert.ErrorIs(t, errorOf(bad), tensor.ErrIndex)
		assertHolds(t, mustRun(t, add, indicesOf(0)), -3)
	})
}

func TestAStepWithNoResultsTellsTheNextWriter(t *testing.T) {
	v := tensor.NewVar(vectorOf(0))
	set := func(index int) error {
		return tensor.Do(func(tx *tensor.Tx) { tx.Set(v, vectorOf(1).Take(0, indicesOf(index))) })
	}
	elsewhere(func() { assert.NoError(t, set(5)) })
	require.NoError(t, defaultDevice(t).Synchronize())
	assert.ErrorIs(t, set(0), tensor.ErrIndex)
}

func TestAStepsGoroutinesShareItsTx(t *testing.T) {
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		shared, own := tensor.NewVar(vectorOf(2)), make([]*tensor.Var, goroutineCount)
		for i := range own {
			own[i] = tensor.NewVar(vectorOf(float32(i)))
		}
		step := makeStep(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
			var all sync.WaitGroup
			for _, v := range own {
				all.Go(func() {
					tx.SetTraining(true)
					tx.AllowTF32(false)
					tx.SetPrecision(tensor.Float32)
					assert.True(t, tx.Training())
					assert.NoError(t, tx.Rand().Uniform(1).Err())
					tx.Set(v, tx.Get(v).Add(tx.Autocast(x).MatMul(tx.Get(shared))))
				})
			}
			all.Wait()
			return x
		})
		for range 3 {
			mustRun(t, step, vectorOf(5))
		}
		for i, v := range own {
			assertHolds(t, v.Snapshot(), float32(i+30))
		}
	})
}

func TestASignatureIsCompiledOnceAndStallsNoOther(t *testing.T) {
	var traces atomic.Int32
	tracing, proceed := make(chan nothing), make(chan nothing)
	f := tensor.Compile(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		if x.Size() == 2 && traces.Add(1) == 1 {
			close(tracing)
			<-proceed
		}
		return x.Abs().Neg().Abs().Sum()
	})
	assertHolds(t, mustRun(t, f.Run, vectorOf(1)), 1)
	plans := defaultDevice(t).Stats().Plans
	var callers sync.WaitGroup
	for range goroutineCount {
		callers.Go(func() { assertHolds(t, resultOf(f.Run(vectorOf(1, 2))), 3) })
	}
	<-tracing
	for range 20 { // past two calls that would trace it again
		assertHolds(t, mustRun(t, f.Run, vectorOf(4)), 4)
	}
	close(proceed)
	callers.Wait()
	assert.LessOrEqual(t, defaultDevice(t).Stats().Plans, plans+1)
	assert.EqualValues(t, 2, traces.Load(), "once, and once more to check it")
}

func TestAStepThatWritesFromInsideATraceIsAnError(t *testing.T) {
	v := tensor.NewVar(vectorOf(0))
	increment := tensor.Compile(func(tx *tensor.Tx, _ nothing) nothing {
		tx.Set(v, tx.Get(v).AddScalar(1))
		return nothing{}
	})
	load := func() error { return tensor.Do(func(tx *tensor.Tx) { tx.Set(v, vectorOf(7)) }) }
	around := func(inner func() error) *tensor.Func[*tensor.Tensor, *tensor.Tensor] {
		return tensor.Compile(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
			tx.Fail(inner())
			return x.Add(tx.Get(v))
		})
	}
	for _, inner := range []func() error{load, func() error { _, err := increment.Run(nothing{}); return err }} {
		outer := around(inner)
		mustRun(t, outer.Run, vectorOf(1))
		_, err := outer.Run(vectorOf(1))
		assert.Regexp(t, `serving_test.go:\d+: Compile: this step writes Vars from inside a compiled function`, err)
	}
	onFirstUse := around(sync.OnceValue(load))
	for range 3 {
		assertHolds(t, mustRun(t, onFirstUse.Run, vectorOf(1)), 8)
	}

	_, err := tensor.Compile(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return resultOf(onFirstUse.Run(x)) }).Run(vectorOf(1))
	assert.ErrorContains(t, err, "call its Go function with the outer Tx")
}

func TestWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	small, large := vectorOf(3).Square(), tensor.Ones(1<<12).Neg()
	require.NoError(t, tensor.Wait(ctx, small, large))
	runs := defaultDevice(t).Stats().Runs
	assertHolds(t, small, 9)
	assert.NoError(t, errorOf(large))
	assert.Equal(t, runs, defaultDevice(t).Stats().Runs)

	assert.ErrorIs(t, tensor.Wait(ctx, small.Take(0, indicesOf(1))), tensor.ErrIndex)
	assert.ErrorContains(t, tensor.Wait(ctx, small.MatMul(large)), "MatMul")
	err := tensor.Wait(ctx, tensor.Ones(1<<40).Neg())
	assert.ErrorIs(t, err, tensor.ErrOutOfMemory)
	assert.ErrorContains(t, err, "serving_test.go")
	assert.ErrorContains(t, tensor.Wait(nil), "nil") //nolint:staticcheck // the misuse is the point

	cancel()
	lazy := small.Neg()
	assert.ErrorIs(t, tensor.Wait(ctx, lazy), context.Canceled)
	assertHolds(t, lazy, -9)
}

// limitTo allows that many bytes more than are held, until the test ends.
func limitTo(t *testing.T, room int) int {
	d := defaultDevice(t)
	t.Cleanup(func() { assert.NoError(t, d.SetMemoryLimit(0)) })
	require.NoError(t, d.SetMemoryLimit(1)) // which gives back all that can be
	stats := d.Stats()
	require.NoError(t, d.SetMemoryLimit(stats.BytesInUse+stats.BytesCached+room))
	return d.Stats().LimitBytes
}

func TestOutOfMemoryChangesNoVar(t *testing.T) {
	const size = 1 << 21 // 8 MiB
	limit := limitTo(t, 3*4*size)
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		count := tensor.NewVar(vectorOf(0))
		step := makeStep(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
			tx.Set(count, tx.Get(count).AddScalar(1))
			return x.BroadcastTo(size).Neg()
		})
		var kept []*tensor.Tensor
		y, err := step(vectorOf(1))
		for ; err == nil && len(kept) < 10; y, err = step(vectorOf(1)) {
			kept = append(kept, y)
		}
		require.ErrorIs(t, err, tensor.ErrOutOfMemory)
		assert.Regexp(t, `_test.go:\d+: Run: allocating 8388608 bytes, with \d+ in use: out of memory: the limit is \d+ bytes`, err)
		steps := float32(len(kept))
		assertHolds(t, count.Snapshot(), steps)
		runtime.KeepAlive(kept)

		for range 5 { // with no Free
			mustRun(t, step, vectorOf(1))
		}
		assertHolds(t, count.Snapshot(), steps+5)
		stats := defaultDevice(t).Stats()
		assert.LessOrEqual(t, stats.BytesInUse+stats.BytesCached, limit)
	})
	assert.ErrorContains(t, defaultDevice(t).SetMemoryLimit(-1), "negative")
}

func TestAShapeTooLargeForAnyDeviceIsAnError(t *testing.T) {
	const side = 1 << 19
	if defaultDevice(t).Stats().LimitBytes >= 4*side*side {
		t.Skip("this device has a tebibyte")
	}
	wide := vectorOf(1).BroadcastTo(side, side)
	for name, x := range map[string]*tensor.Tensor{
		"Zeros":   tensor.Zeros(side, side),
		"Arange":  tensor.Arange(side * side),
		"Normal":  tensor.Normal(side, side),
		"Var":     tensor.NewVar(wide).Snapshot(),
		"Softmax": wide.Softmax(-1),
		"CumSum":  wide.CumSum(0),
		"product": tensor.Ones(side, 1).MatMul(tensor.Ones(1, side)),
		"scratch": wide.Add(tensor.Arange(side)).Sort(-1).Max(),
	} {
		assert.ErrorIs(t, errorOf(x), tensor.ErrOutOfMemory, name)
	}
	assertHolds(t, vectorOf(2).Neg(), -2)
}

func TestCachesAreBounded(t *testing.T) {
	oracle, err := tensor.OpenDevice("oracle") // which compiles nothing
	require.NoError(t, err)
	traces := 0
	f := tensor.Compile(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		traces++
		return x.Sum()
	})
	for size := range 1100 {
		assertHolds(t, mustRun(t, f.Run, tensor.From(make([]float32, size+1)).To(oracle)), 0)
	}
	assert.Equal(t, 512, oracle.Stats().PlansCached)
	for range 3 {
		mustRun(t, f.Run, vectorOf(0).To(oracle))
	}
	assert.Equal(t, 1102, traces, "the first signature was forgotten, and so is traced and checked again")
}
