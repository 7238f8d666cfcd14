package tensor_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

type nothing = struct{}

func vectorOf(values ...float32) *tensor.Tensor { return tensor.From(values) }

func indicesOf(values ...int) *tensor.Tensor { return tensor.From(values) }

func assertHolds(t *testing.T, x *tensor.Tensor, want ...float32) {
	t.Helper()
	got, err := tensor.Read[float32](x)
	if assert.NoError(t, err) {
		assert.Equal(t, want, got)
	}
}

func errorOf(x *tensor.Tensor) error {
	_, err := x.Bytes()
	return err
}

// thisLine returns the caller's place as an error gives it.
func thisLine() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d", filepath.Base(file), line)
}

func mustRun[In, Out any](t *testing.T, run func(In) (Out, error), in In) Out {
	t.Helper()
	out, err := run(in)
	require.NoError(t, err)
	return out
}

func defaultDevice(t *testing.T) *tensor.Device {
	d, err := tensor.DefaultDevice()
	require.NoError(t, err)
	return d
}

type tensorStep = func(*tensor.Tx, *tensor.Tensor) *tensor.Tensor

// stepMaker turns a step into a function that runs it.
type stepMaker func(tensorStep) func(*tensor.Tensor) (*tensor.Tensor, error)

// eagerAndCompiled runs a test of what Run and Compile both promise.
func eagerAndCompiled(t *testing.T, test func(*testing.T, stepMaker)) {
	t.Run("Run", func(t *testing.T) {
		test(t, func(step tensorStep) func(*tensor.Tensor) (*tensor.Tensor, error) {
			return func(x *tensor.Tensor) (*tensor.Tensor, error) { return tensor.Run(step, x) }
		})
	})
	t.Run("Compile", func(t *testing.T) {
		test(t, func(step tensorStep) func(*tensor.Tensor) (*tensor.Tensor, error) { return tensor.Compile(step).Run })
	})
}

func TestAnErrorTravelsWithItsOpShapesAndLine(t *testing.T) {
	bad, line := tensor.Ones(2, 3).Add(tensor.Ones(4)), thisLine()
	later := bad.Exp().Sum()
	_, itemErr := tensor.Item[float32](later)
	_, runErr := tensor.Run(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return x.Neg() }, later)
	_, compiledErr := tensor.Compile(func(*tensor.Tx, nothing) *tensor.Tensor { return later }).Run(nothing{})
	for _, err := range []error{later.Err(), errorOf(later), tensor.Eval(tensor.Ones(1), later), itemErr, runErr, compiledErr,
		tensor.NewVar(later).Err(), tensor.NewVar(later).Snapshot().Err(), tensor.Grad(later, bad)[0].Err(), later.To(nil).Err()} {
		assert.ErrorContains(t, err, line+": Add(float32 [2 3], float32 [4])")
	}
}

func TestNilAndZeroValuesAreErrors(t *testing.T) {
	var (
		tx      *tensor.Tx
		v       *tensor.Var
		f       *tensor.Func[nothing, nothing]
		step    func(*tensor.Tx, nothing) nothing
		missing *tensor.Tensor
	)
	errOf := func(_ nothing, err error) error { return err }
	for i, err := range []error{
		missing.Err(), new(tensor.Tensor).Err(), tensor.Eval(nil), errorOf(missing), tensor.NewVar(nil).Err(),
		v.Err(), v.Snapshot().Err(), new(tensor.Var).Snapshot().Err(),
		tx.Get(tensor.NewVar(vectorOf(1))).Err(), new(tensor.Tx).Get(tensor.NewVar(vectorOf(1))).Err(), tx.Rand().Uniform(1).Err(),
		tensor.Do(nil), errOf(tensor.Run(step, nothing{})), errOf(tensor.Compile(step).Run(nothing{})), errOf(f.Run(nothing{})),
		tensor.Do(func(tx *tensor.Tx) { tx.Set(nil, vectorOf(1)) }),
		tensor.Do(func(tx *tensor.Tx) { tx.Set(tensor.NewVar(vectorOf(1)), nil) }),
	} {
		assert.ErrorContains(t, err, "step_test.go", i)
	}
	missing.Free()
	f.Close()
	tx.Set(v, missing)
}

func TestFromCopiesAndReadChangesNoValue(t *testing.T) {
	values := []float32{1, 2.5}
	x := tensor.From(values)
	values[0] = 9
	assertHolds(t, x, 1, 2.5)
	_, err := tensor.Read[int](x)
	assert.ErrorContains(t, err, "2.5")
	_, err = tensor.Item[float32](x)
	assert.ErrorContains(t, err, "one element")
}

func TestGetGivesOneTensorUntilSet(t *testing.T) {
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		v := tensor.NewVar(vectorOf(1))
		step := makeStep(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
			old := tx.Get(v)
			assert.Same(t, old, tx.Get(v))
			tx.Set(v, old.Add(x))
			assert.Same(t, tx.Get(v), tx.Get(v))
			tx.Set(v, tx.Get(v).MulScalar(2))
			return old
		})
		first, second := mustRun(t, step, vectorOf(1)), mustRun(t, step, vectorOf(2))
		assertHolds(t, first, 1)
		assertHolds(t, second, 4)
		assertHolds(t, v.Snapshot(), 12)
	})
}

func TestWritesLandTogetherOrNotAtAll(t *testing.T) {
	errOwn := errors.New("the caller's own")
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		good, other := tensor.NewVar(vectorOf(1)), tensor.NewVar(tensor.From([]int8{1}).Reshape())
		for want, spoil := range map[string]func(*tensor.Tx) *tensor.Tensor{
			"cannot change its shape": func(tx *tensor.Tx) *tensor.Tensor { tx.Set(other, tx.Get(other).Reshape(1)); return nil },
			"shape or type":           func(tx *tensor.Tx) *tensor.Tensor { tx.Set(other, tensor.Scalar(0.5)); return nil },
			"cannot hold 300":         func(tx *tensor.Tx) *tensor.Tensor { tx.Set(other, tensor.Scalar(300)); return nil },
			"Reshape":                 func(tx *tensor.Tx) *tensor.Tensor { return tx.Get(other).Reshape(7) },
			errOwn.Error():            func(tx *tensor.Tx) *tensor.Tensor { tx.Fail(errOwn); return nil },
			"out of memory":           func(tx *tensor.Tx) *tensor.Tensor { return tx.Get(good).BroadcastTo(1<<20, 1<<20).Exp() },
		} {
			_, err := makeStep(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
				tx.Set(good, x)
				return spoil(tx)
			})(vectorOf(2))
			assert.ErrorContains(t, err, want)
		}
		assert.Panics(t, func() {
			_, _ = makeStep(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { tx.Set(good, x); panic(errOwn) })(vectorOf(2))
		})
		assertHolds(t, good.Snapshot(), 1)
	})
}

func TestNoTensorThatAUserHoldsChanges(t *testing.T) {
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		for _, initial := range []*tensor.Tensor{vectorOf(1, 2), vectorOf(0, 1).AddScalar(1)} {
			a, b := tensor.NewVar(initial), tensor.NewVar(initial)
			swapAndAdd := makeStep(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
				oldA := tx.Get(a)
				tx.Set(a, tx.Get(b).Add(x))
				tx.Set(b, oldA.Flip(0))
				return tx.Get(a)
			})
			before, argument := a.Snapshot(), vectorOf(10, 10)
			result := mustRun(t, swapAndAdd, argument)
			between := tensor.Snapshot(a, b, a)
			assigned := vectorOf(5, 6)
			require.NoError(t, tensor.Do(func(tx *tensor.Tx) { tx.Set(a, assigned); tx.Set(b, assigned) }))
			for range 100 {
				mustRun(t, swapAndAdd, argument)
			}
			assertHolds(t, tensor.Concat(0, initial, before, result, between[0], between[1], between[2], assigned),
				1, 2, 1, 2, 11, 12, 11, 12, 2, 1, 11, 12, 5, 6)
			assertHolds(t, tensor.Concat(0, tensor.Snapshot(a, b)...), 505, 506, 505, 506)
		}
	})
}

func TestAnEagerStepSeesRealValues(t *testing.T) {
	type outcome struct {
		Loss float64
		Next *tensor.Tensor
	}
	v := tensor.NewVar(vectorOf(3))
	for _, want := range []float32{1.5, 0.75, 0.75} {
		out, err := tensor.Run(func(tx *tensor.Tx, limit int) outcome {
			value, err := tensor.Item[float64](tx.Get(v))
			if tx.Fail(err); value > float64(limit) {
				tx.Set(v, tx.Get(v).DivScalar(2))
			}
			return outcome{value, tx.Get(v)}
		}, 1)
		require.NoError(t, err)
		assertHolds(t, out.Next, want)
	}
}

func TestATensorCannotBeSmuggledOut(t *testing.T) {
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		v := tensor.NewVar(vectorOf(1))
		var smuggled []*tensor.Tensor
		var kept *tensor.Tx
		mustRun(t, makeStep(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
			smuggled, kept = []*tensor.Tensor{tx.Get(v), x.Neg(), tx.Rand().Uniform(1)}, tx
			return nil
		}), vectorOf(1))
		for _, x := range smuggled {
			err, line := x.Exp().Err(), thisLine()
			assert.ErrorContains(t, err, line)
			_, inStep := makeStep(func(*tensor.Tx, *tensor.Tensor) *tensor.Tensor { return x })(nil)
			for _, err := range []error{err, errorOf(x), tensor.NewVar(x).Err(), inStep} {
				assert.ErrorContains(t, err, "smuggled")
			}
		}
		assert.ErrorContains(t, kept.Get(v).Err(), "ended")
		kept.Set(v, vectorOf(2))
		assertHolds(t, v.Snapshot(), 1)
	})
}

func TestDrawsDifferByStepAndRepeatBySeed(t *testing.T) {
	var seen [][]float32
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		r := tensor.NewRand(5)
		step := makeStep(func(tx *tensor.Tx, _ *tensor.Tensor) *tensor.Tensor {
			return tensor.Concat(0, r.In(tx).Uniform(1), r.In(tx).Uniform(1))
		})
		first, second := mustRun(t, step, nil), mustRun(t, step, nil)
		draws, err := tensor.Read[float32](tensor.Concat(0, first, second))
		require.NoError(t, err)
		assert.Len(t, map[float32]bool{draws[0]: true, draws[1]: true, draws[2]: true, draws[3]: true}, 4)
		r.SetState(tensor.RandState{Seed: 5})
		assertHolds(t, mustRun(t, step, nil), draws[:2]...)
		seen = append(seen, draws)
	})
	assert.Equal(t, seen[0], seen[len(seen)-1], "Run and Compile draw the same numbers")
}

func TestTrainingModeBelongsToTheStep(t *testing.T) {
	w := tensor.NewVar(vectorOf(1))
	train := func(tx *tensor.Tx) {
		assert.False(t, tx.Training())
		tx.Set(w, tensor.Grad(tx.Get(w).Square().Sum(), tx.Get(w))[0])
	}
	require.NoError(t, tensor.Do(func(tx *tensor.Tx) { tx.SetTraining(true); assert.True(t, tx.Training()) }))
	assert.ErrorContains(t, tensor.Do(train), "SetTraining")
	require.NoError(t, tensor.Do(func(tx *tensor.Tx) { tx.SetTraining(false); train(tx) }))
	assertHolds(t, w.Snapshot(), 2)
}

// lookUpAndCount returns a step that adds a table's entry to a Var, and the line that indexes.
func lookUpAndCount(total *tensor.Var) (step tensorStep, line *string) {
	line = new(string)
	return func(tx *tensor.Tx, index *tensor.Tensor) *tensor.Tensor {
		found, where := vectorOf(10, 20).Take(0, index), thisLine()
		*line = where
		tx.Set(total, tx.Get(total).Add(found))
		return found
	}, line
}

func TestABadIndexFailsOnlyItsOwnRun(t *testing.T) {
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		total := tensor.NewVar(vectorOf(0))
		lookUp, line := lookUpAndCount(total)
		step := makeStep(lookUp)
		before, bad := mustRun(t, step, indicesOf(0)), mustRun(t, step, indicesOf(7))
		for _, x := range []*tensor.Tensor{bad, bad.Exp().Sum(), bad} {
			err := errorOf(x)
			assert.ErrorIs(t, err, tensor.ErrIndex)
			assert.ErrorContains(t, err, *line)
		}
		assertHolds(t, total.Snapshot(), 10)
		assertHolds(t, mustRun(t, step, indicesOf(1)), 20)
		assertHolds(t, before, 10)
		assertHolds(t, total.Snapshot(), 30)
	})
}

func TestAnUnreadBadIndexComesBackFromTheNextWriter(t *testing.T) {
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		total, unrelated := tensor.NewVar(vectorOf(0)), tensor.NewVar(vectorOf(0))
		lookUp, line := lookUpAndCount(total)
		step := makeStep(lookUp)
		for _, writer := range []func() error{
			func() error { _, err := step(indicesOf(0)); return err },
			func() error { return tensor.Do(func(tx *tensor.Tx) { tx.Set(total, vectorOf(10)) }) },
		} {
			mustRun(t, step, indicesOf(-3))
			require.NoError(t, defaultDevice(t).Synchronize())
			require.NoError(t, tensor.Do(func(tx *tensor.Tx) { tx.Set(unrelated, tx.Get(total)) }), "it only reads total")
			err := writer()
			assert.ErrorIs(t, err, tensor.ErrIndex)
			assert.ErrorContains(t, err, *line)
			require.NoError(t, writer(), "the error is given once")
			assertHolds(t, total.Snapshot(), 10)
		}
	})
}

func TestAValueFromABadIndexIsNeverWritten(t *testing.T) {
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		bad := vectorOf(1).Take(0, indicesOf(1))
		require.ErrorIs(t, tensor.Eval(bad), tensor.ErrIndex)
		v := tensor.NewVar(vectorOf(5))
		_, err := makeStep(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { tx.Set(v, x); return nil })(bad)
		assert.ErrorIs(t, err, tensor.ErrIndex)
		assertHolds(t, v.Snapshot(), 5)
		assert.ErrorIs(t, errorOf(tensor.NewVar(bad).Snapshot()), tensor.ErrIndex)
	})
}

func TestABadIndexSparesWhatWasOnlyComputedBesideIt(t *testing.T) {
	bad := func() *tensor.Tensor { return vectorOf(1).Take(0, indicesOf(1)) }
	failed := bad()
	require.Error(t, tensor.Eval(failed))
	add := tensor.Compile(func(_ *tensor.Tx, x [2]*tensor.Tensor) *tensor.Tensor { return x[0].Add(x[1]) })
	for _, other := range []*tensor.Tensor{bad(), failed.Neg()} {
		shared := vectorOf(2).Square()
		assert.ErrorIs(t, errorOf(mustRun(t, add.Run, [2]*tensor.Tensor{shared, other})), tensor.ErrIndex)
		assertHolds(t, shared, 4)
	}
	good := tensor.NewVar(vectorOf(2).Square())
	assert.ErrorIs(t, errorOf(tensor.Snapshot(tensor.NewVar(bad()), good)[0]), tensor.ErrIndex)
	assertHolds(t, good.Snapshot(), 4)
}

func TestABadFirstValueSparesTheOtherVarsOfASnapshot(t *testing.T) {
	bad, good := tensor.NewVar(vectorOf(1).Take(0, indicesOf(5))), tensor.NewVar(vectorOf(3).Square())
	snapshots := tensor.Snapshot(bad, good)
	assert.ErrorIs(t, snapshots[0].Err(), tensor.ErrIndex)
	assertHolds(t, snapshots[1], 9)
}

func TestToMovesBetweenDevices(t *testing.T) {
	home := defaultDevice(t)
	name := "oracle"
	if home.String() == name {
		name = "cpu"
	}
	away, err := tensor.OpenDevice(name)
	require.NoError(t, err)
	x := vectorOf(1, 2).To(home)
	y := x.Square().To(away)
	assert.Same(t, away, y.AddScalar(1).Device())
	assertHolds(t, y.Add(vectorOf(1, 1)), 2, 5)
	assertHolds(t, y.To(home).Add(x), 2, 6)
	assert.ErrorContains(t, x.Add(y).Err(), "different devices")
	assert.ErrorContains(t, tensor.Grad(y.To(home).Sum(), x)[0].Err(), "history")

	v := tensor.NewVar(y)
	step := tensor.Compile(func(tx *tensor.Tx, d *tensor.Tensor) *tensor.Tensor {
		tx.Set(v, tx.Get(v).Add(d))
		return tx.Get(v)
	})
	assert.Same(t, away, mustRun(t, step.Run, vectorOf(1, 1)).Device())
	_, err = step.Run(x)
	assert.ErrorContains(t, err, "different devices")
	assertHolds(t, v.Snapshot(), 2, 5)

	_, err = tensor.OpenDevice("tpu")
	assert.ErrorContains(t, err, "cuda")
}

func TestASetAfterItsStepFailsTheNextOne(t *testing.T) {
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		v := tensor.NewVar(vectorOf(1))
		var ended *tensor.Tx
		require.NoError(t, tensor.Do(func(tx *tensor.Tx) { ended = tx }))
		ended.Set(v, vectorOf(5))
		add := makeStep(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return tx.Get(v).Add(x) })
		_, err := add(vectorOf(1))
		assert.ErrorContains(t, err, "this write was lost")
		assertHolds(t, mustRun(t, add, vectorOf(1)), 2)
	})
}

func TestOnlyAnErrorHasANilShape(t *testing.T) {
	for _, x := range []*tensor.Tensor{tensor.Scalar(2), tensor.Ones(), tensor.Ones(2).Sum(), tensor.Ones(2).Index(0, 0)} {
		assert.Equal(t, []int{}, x.Shape())
		assert.Equal(t, []int{}, tensor.NewVar(x).Shape())
	}
	assert.Nil(t, tensor.Ones(-2).Shape())
	assert.Nil(t, tensor.NewVar(nil).Shape())
}
