package tensor_test

import (
	"cmp"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

const (
	goroutineCount = 8
	roundsEach     = 40
)

// concurrently calls round many times from each of several goroutines.
func concurrently(round func(goroutine, i int)) {
	var all sync.WaitGroup
	for goroutine := range goroutineCount {
		all.Go(func() {
			for i := range roundsEach {
				round(goroutine, i)
				runtime.Gosched()
			}
		})
	}
	all.Wait()
}

func TestAnEagerStepThatWasOvertakenIsAConflict(t *testing.T) {
	for name, rest := range map[string]func(tx *tensor.Tx, raced, other *tensor.Var){
		"writes it":          func(tx *tensor.Tx, raced, _ *tensor.Var) { tx.Set(raced, tx.Get(raced).AddScalar(1)) },
		"assigns it":         func(tx *tensor.Tx, raced, _ *tensor.Var) { tx.Set(raced, vectorOf(9)) },
		"branched on it":     func(tx *tensor.Tx, _, other *tensor.Var) { tx.Set(other, tx.Get(other).AddScalar(1)) },
		"branched to assign": func(tx *tensor.Tx, _, other *tensor.Var) { tx.Set(other, vectorOf(9)) },
		"only read it":       func(*tensor.Tx, *tensor.Var, *tensor.Var) {},
		"reads it once again": func(tx *tensor.Tx, raced, _ *tensor.Var) {
			assert.ErrorIs(t, errorOf(tx.Get(raced)), tensor.ErrConflict)
		},
	} {
		raced, other := tensor.NewVar(vectorOf(1)), tensor.NewVar(vectorOf(1))
		err := tensor.Do(func(tx *tensor.Tx) {
			assertHolds(t, tx.Get(raced), 1)
			done := make(chan error)
			go func() { done <- tensor.Do(func(tx *tensor.Tx) { tx.Set(raced, vectorOf(5)) }) }()
			require.NoError(t, <-done)
			rest(tx, raced, other)
		})
		assert.ErrorIs(t, err, tensor.ErrConflict, name)
		assertHolds(t, tensor.Concat(0, tensor.Snapshot(raced, other)...), 5, 1)
	}
}

func TestAStepThatOnlyReplacesAVarIsNeverAConflict(t *testing.T) {
	for _, next := range []*tensor.Tensor{vectorOf(9), vectorOf(3).Square()} {
		v := tensor.NewVar(vectorOf(1))
		require.NoError(t, tensor.Do(func(tx *tensor.Tx) {
			tx.Set(v, next)
			assert.NoError(t, tx.Get(v).Err()) // which is next, and not what v held
			elsewhere(func() { assert.NoError(t, tensor.Do(func(tx *tensor.Tx) { tx.Set(v, vectorOf(5)) })) })
		}))
		assertHolds(t, v.Snapshot(), 9)
	}
}

func TestFreezingAVarDuringATraceTakesEffectOnTheNextCall(t *testing.T) {
	for _, isArgument := range []bool{false, true} {
		for _, during := range []int{1, 2} { // the first trace, and the one that checks it
			v, traces := tensor.NewVar(vectorOf(0)), 0
			step := tensor.Compile(func(tx *tensor.Tx, argument *tensor.Var) nothing {
				traces++
				used := cmp.Or(argument, v)
				frozen := used.Frozen()
				if traces == during {
					elsewhere(func() { v.SetFrozen(true) })
					frozen = frozen || isArgument || during == 2 // as if it had asked just afterwards
				}
				if !frozen {
					tx.Set(used, tx.Get(used).AddScalar(1))
				}
				return nothing{}
			})
			count := func(calls int) float32 {
				for range calls {
					mustRun(t, step.Run, map[bool]*tensor.Var{true: v}[isArgument])
				}
				total, err := tensor.Item[float32](v.Snapshot())
				require.NoError(t, err)
				return total
			}
			before := count(during)
			assert.Equal(t, before, count(3))
			v.SetFrozen(false)
			assert.Equal(t, before+3, count(3))
		}
	}
}

func TestConcurrentStepsLoseNoWriteAndShowNoHalf(t *testing.T) {
	a, b := tensor.NewVar(tensor.Zeros(1)), tensor.NewVar(tensor.Zeros(1))
	transfer := func(tx *tensor.Tx, pair [2]*tensor.Var) nothing {
		for _, v := range pair {
			tx.Set(v, tx.Get(v).AddScalar(1))
		}
		return nothing{}
	}
	compiled := tensor.Compile(transfer)
	difference := tensor.Compile(func(tx *tensor.Tx, _ nothing) *tensor.Tensor { return tx.Get(a).Sub(tx.Get(b)) })
	concurrently(func(goroutine, _ int) {
		pair := [][2]*tensor.Var{{a, b}, {b, a}}[goroutine%2]
		err := tensor.ErrConflict
		if goroutine < goroutineCount/2 {
			_, err = compiled.Run(pair)
		} else {
			for errors.Is(err, tensor.ErrConflict) {
				_, err = tensor.Run(transfer, pair)
			}
		}
		assert.NoError(t, err)
		now := tensor.Snapshot(pair[:]...)
		assertHolds(t, now[0].Sub(now[1]), 0)
		assertHolds(t, resultOf(difference.Run(nothing{})), 0)
	})
	assertHolds(t, a.Snapshot(), goroutineCount*roundsEach)
}

func TestGoroutinesRaceToAVarsFirstUse(t *testing.T) {
	add := tensor.Compile(func(tx *tensor.Tx, v *tensor.Var) nothing {
		tx.Set(v, tx.Get(v).AddScalar(1))
		return nothing{}
	})
	for range 300 {
		v := tensor.NewVar(tensor.Zeros(1))
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() {
				assert.NoError(t, v.Snapshot().Err())
				_, err := add.Run(v)
				assert.NoError(t, err)
			})
		}
		all.Wait()
		assertHolds(t, v.Snapshot(), 4)
	}
}

func TestOneCompiledFunctionServesManyCallers(t *testing.T) {
	type request struct {
		Cache *tensor.Var
		Index *tensor.Tensor
	}
	table, tracing := tensor.NewVar(tensor.Arange(goroutineCount).Cast(tensor.Float32)), atomic.Int32{}
	serve := tensor.Compile(func(tx *tensor.Tx, r request) *tensor.Tensor {
		assert.EqualValues(t, 1, tracing.Add(1), "the Go function never runs twice at once")
		defer tracing.Add(-1)
		runtime.Gosched()
		tx.Set(r.Cache, tx.Get(r.Cache).Add(tx.Get(table).Take(0, r.Index)))
		return tx.Get(r.Cache).Max()
	})
	var caches [goroutineCount]*tensor.Var
	for i := range caches {
		caches[i] = tensor.NewVar(tensor.Zeros(1 + i%3))
	}
	concurrently(func(goroutine, i int) {
		if i%10 == goroutine {
			assert.ErrorIs(t, errorOf(resultOf(serve.Run(request{caches[goroutine], indicesOf(100)}))), tensor.ErrIndex)
		}
		assertHolds(t, resultOf(serve.Run(request{caches[goroutine], indicesOf(goroutine)})), float32(goroutine*(i+1)))
		if goroutine == 0 && i%8 == 0 {
			runtime.GC()
		}
	})
}

func TestGoroutinesShareLazyTensors(t *testing.T) {
	x := vectorOf(3)
	var shared [roundsEach]*tensor.Tensor
	for i := range shared {
		shared[i] = tensor.Recompute(func() *tensor.Tensor { return x.Square().AddScalar(float64(i + 2)) })
	}
	concurrently(func(goroutine, i int) {
		switch want := float32(11 + i); goroutine % 4 {
		case 0:
			assertHolds(t, shared[i].Cast(tensor.Float32), want)
		case 1:
			assertHolds(t, tensor.NewVar(shared[i]).Snapshot(), want)
		case 2:
			assertHolds(t, resultOf(tensor.Run(func(_ *tensor.Tx, y *tensor.Tensor) *tensor.Tensor { return y.Neg() }, shared[i])), -want)
		case 3:
			// Another goroutine may have read it first, but the gradient is never partial.
			if g := gradOfSum(shared[i].Add(x), x); g.Err() == nil {
				assertHolds(t, g, 7)
			}
		}
	})
}

func TestConcurrentDrawsAreAllDifferent(t *testing.T) {
	r := tensor.NewRand(1)
	draw := tensor.Compile(func(tx *tensor.Tx, _ nothing) *tensor.Tensor { return r.In(tx).Integers(0, 1<<62, 1) })
	var seen sync.Map
	concurrently(func(int, int) {
		for _, x := range []*tensor.Tensor{resultOf(draw.Run(nothing{})), r.Integers(0, 1<<62, 1)} {
			v, err := tensor.Item[int64](x)
			_, repeated := seen.LoadOrStore(v, true)
			assert.NoError(t, err)
			assert.False(t, repeated)
		}
	})
}

func TestAStepThatIsNotRunDrawsNothing(t *testing.T) {
	r, v := tensor.NewRand(1), tensor.NewVar(vectorOf(0))
	step := tensor.Compile(func(tx *tensor.Tx, index *tensor.Tensor) nothing {
		tx.Set(v, r.In(tx).Uniform(2).Take(0, index))
		return nothing{}
	})
	mustRun(t, step.Run, indicesOf(2))
	require.NoError(t, defaultDevice(t).Synchronize())
	_, err := step.Run(indicesOf(0))
	require.ErrorIs(t, err, tensor.ErrIndex)
	assert.EqualValues(t, 1, r.State().Draws)
}
