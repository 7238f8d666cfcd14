package tensor_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/tensor"
)

// held returns the bytes that reachable things take on the device and in Go's heap.
func held(t *testing.T) (device, heap int) {
	d := defaultDevice(t)
	require.NoError(t, d.Synchronize())
	exec.Collect()
	exec.Collect() // for what the first one's cleanups let go
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return d.Stats().BytesInUse, int(stats.HeapAlloc)
}

func TestLoopsHoldBoundedMemory(t *testing.T) {
	const size, rounds = 2048, 200
	v := tensor.NewVar(tensor.Zeros(size))
	step := func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		tx.Set(v, tx.Get(v).Add(x.Take(0, indicesOf(0))))
		return x.Neg()
	}
	compiled := tensor.Compile(step)
	for name, next := range map[string]func(x *tensor.Tensor) *tensor.Tensor{
		"lazy":      func(x *tensor.Tensor) *tensor.Tensor { return x.Neg() },
		"gradient":  func(x *tensor.Tensor) *tensor.Tensor { return x.Sub(gradOfSum(x.Square(), x)) },
		"Recompute": func(x *tensor.Tensor) *tensor.Tensor { return tensor.Recompute(x.Neg) },
		"WithGrad": func(x *tensor.Tensor) *tensor.Tensor {
			return x.Neg().WithGrad(func(_, _ *tensor.Tensor, _ []*tensor.Tensor) []*tensor.Tensor { return []*tensor.Tensor{x} }, x)
		},
		"Run":      func(x *tensor.Tensor) *tensor.Tensor { return resultOf(tensor.Run(step, x)) },
		"Compile":  func(x *tensor.Tensor) *tensor.Tensor { return resultOf(compiled.Run(x)) },
		"Snapshot": func(x *tensor.Tensor) *tensor.Tensor { return resultOf(compiled.Run(x)).Add(v.Snapshot()).Sign() },
	} {
		x := evaluated(t, next(tensor.Ones(size)))
		before, _ := held(t)
		for range rounds {
			x = evaluated(t, next(x))
		}
		after, _ := held(t)
		assert.Less(t, after-before, 10*4*size, name)
		runtime.KeepAlive(x)
	}
}

func TestHistoryAndFaultsDoNotPileUp(t *testing.T) {
	v, index := tensor.NewVar(vectorOf(0)), indicesOf(0)
	step := tensor.Compile(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		tx.Set(v, x)
		return x.Take(0, index)
	})
	x := vectorOf(1)
	for range 5000 {
		x = mustRun(t, step.Run, x.Neg())
	}
	assertHolds(t, x, 1)
	// What goes away with x and v is what they had kept.
	_, with := held(t)
	runtime.KeepAlive(x)
	runtime.KeepAlive(step)
	_, without := held(t)
	assert.Less(t, with-without, 1<<20)
}

func TestFreeReleasesAtOnce(t *testing.T) {
	const size = 1 << 16
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		negate := makeStep(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return x.Neg() })
		x := mustRun(t, negate, evaluated(t, tensor.Ones(size)))
		before, _ := held(t)
		for range 20 {
			next := mustRun(t, negate, x)
			x.Free()
			x = next
		}
		assert.Less(t, defaultDevice(t).Stats().BytesInUse-before, 4*size)
		assertHolds(t, x.Sum(), -size)
	})
}

func TestUseAfterFreeIsAnError(t *testing.T) {
	x := evaluated(t, vectorOf(2).Square())
	computed, pending, v := evaluated(t, x.Neg()), x.Exp(), tensor.NewVar(x)
	x.Free()
	x.Free()
	_, err := tensor.Compile(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return x }).Run(x)
	lazy := vectorOf(2).Square()
	lazy.Free()
	for i, err := range []error{errorOf(x), errorOf(x.Neg()), errorOf(pending), tensor.Eval(x), tensor.NewVar(x).Err(), err, errorOf(lazy)} {
		assert.ErrorIs(t, err, tensor.ErrFreed, i)
	}
	assertHolds(t, computed, -4)
	v.Snapshot().Free()
	assertHolds(t, v.Snapshot(), 4)
}

func TestFreeSparesOtherComputedTensors(t *testing.T) {
	identity := func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return x }
	for name, same := range map[string]func(*tensor.Tensor) *tensor.Tensor{
		"Cast":    func(x *tensor.Tensor) *tensor.Tensor { return x.Cast(tensor.Float32) },
		"Reshape": func(x *tensor.Tensor) *tensor.Tensor { return x.Reshape(-1) },
		"To":      func(x *tensor.Tensor) *tensor.Tensor { return x.To(defaultDevice(t)) },
		"Run":     func(x *tensor.Tensor) *tensor.Tensor { return resultOf(tensor.Run(identity, x)) },
		"Compile": func(x *tensor.Tensor) *tensor.Tensor { return resultOf(tensor.Compile(identity).Run(x)) },
	} {
		for freed := range 2 {
			for _, x := range []*tensor.Tensor{vectorOf(4), vectorOf(2).Square()} {
				pair := [2]*tensor.Tensor{x, evaluated(t, same(x))}
				evaluated(t, x)
				pair[freed].Free()
				assert.ErrorIs(t, errorOf(pair[freed]), tensor.ErrFreed, name)
				assert.NoError(t, errorOf(pair[1-freed]), name)
			}
		}
	}
}

func TestAResultThatIsReturnedTwiceIsFreedSeparately(t *testing.T) {
	twice := func(_ *tensor.Tx, x *tensor.Tensor) [2]*tensor.Tensor {
		y := x.Square()
		return [2]*tensor.Tensor{y, y}
	}
	eager := func(x *tensor.Tensor) ([2]*tensor.Tensor, error) { return tensor.Run(twice, x) }
	for freed := range 2 {
		for _, pair := range [][2]*tensor.Tensor{mustRun(t, eager, vectorOf(3)), mustRun(t, tensor.Compile(twice).Run, vectorOf(3))} {
			pair[freed].Free()
			assertHolds(t, pair[1-freed], 9)
		}
	}
}

func TestAssigningAComputedTensorCopiesNothing(t *testing.T) {
	v, x := tensor.NewVar(tensor.Normal(2)), vectorOf(1, 2)
	runs := defaultDevice(t).Stats().Runs
	require.NoError(t, tensor.Do(func(tx *tensor.Tx) { tx.Set(v, x) }))
	x.Free()
	assertHolds(t, v.Snapshot(), 1, 2)
	assert.Equal(t, runs, defaultDevice(t).Stats().Runs, "not even the Var's first value is computed")
}

func TestACompiledFunctionLetsGoOfItsArgumentsAndCaptures(t *testing.T) {
	const size = 1 << 16
	before, _ := held(t)
	f := func() *tensor.Func[*tensor.Var, nothing] {
		captured := []*tensor.Tensor{evaluated(t, tensor.Ones(size).Neg())}
		f := tensor.Compile(func(tx *tensor.Tx, v *tensor.Var) nothing {
			tx.Set(v, tx.Get(v).Add(captured[0]))
			return nothing{}
		})
		mustRun(t, f.Run, tensor.NewVar(tensor.Zeros(size)))
		captured[0] = nil
		return f
	}()
	open, _ := held(t)
	f.Close()
	closed, _ := held(t)
	assert.Less(t, open-before, 2*4*size)
	assert.GreaterOrEqual(t, open-closed, 4*size)
	runtime.KeepAlive(f)
}
