package conformance

import (
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

// The hard cases of updates in place, replay, capture and bad indices.

func checkSelfAssignment(t *testing.T, mode Mode, side int) {
	size := side * side
	changes := []struct {
		name   string
		change func(*tensor.Tensor) *tensor.Tensor
		source func(i int) int
	}{
		{"reverse", func(x *tensor.Tensor) *tensor.Tensor { return x.Flip() }, func(i int) int { return size - 1 - i }},
		{"transpose", (*tensor.Tensor).T, func(i int) int { return i%side*side + i/side }},
		{"shift", func(x *tensor.Tensor) *tensor.Tensor { return x.Flatten().Roll(0, 1).Reshape(side, side) },
			func(i int) int { return (i + size - 1) % size }},
	}
	var vars []*tensor.Var
	for range changes {
		vars = append(vars, tensor.NewVar(tensor.Arange(size).Cast(tensor.Int32).Reshape(side, side)))
	}
	step := mode.mustStep(t, func(tx *tensor.Tx, _ tensors) tensors {
		for i, v := range vars {
			tx.Set(v, changes[i].change(tx.Get(v)))
		}
		return nil
	})
	for range 3 {
		step()
	}
	for i, c := range changes {
		for at, got := range read[int32](t, vars[i].Snapshot()) {
			if want := c.source(c.source(c.source(at))); int(got) != want {
				t.Fatalf("%s: element %d is %d, not %d", c.name, at, got, want)
			}
		}
	}
}

func TestAVarSetToAViewOfItself(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) { checkSelfAssignment(t, mode, 5) })
}

func TestALargeVarSetToAViewOfItself(t *testing.T) {
	skipIfTooHeavy(t)
	inBothModes(t, func(t *testing.T, mode Mode) { checkSelfAssignment(t, mode, 2001) })
}

func TestSwappingVarsLeavesASnapshotAlone(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		a, b, count := tensor.NewVar(vector(1, 2)), tensor.NewVar(vector(3, 4)), tensor.NewVar(vector(0))
		swap := mode.mustStep(t, func(tx *tensor.Tx, _ tensors) tensors {
			x, y := tx.Get(a), tx.Get(b)
			tx.Set(a, y)
			tx.Set(b, x)
			tx.Set(count, tx.Get(count).AddScalar(1))
			return nil
		})
		swap()
		early := tensor.Snapshot(a, b, count)
		for range 100 {
			swap()
		}
		assertHolds(t, tensor.Concat(0, early...), 3, 4, 1, 2, 1)
		assertHolds(t, tensor.Concat(0, tensor.Snapshot(a, b, count)...), 3, 4, 1, 2, 101)
	})
}

func double(_ *tensor.Tx, in tensors) tensors { return tensors{in[0].MulScalar(2)} }

func TestAReplayLeavesEarlierResultsAlone(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		step := mode.mustStep(t, double)
		first, second := step(vector(1)), step(vector(5))
		assertHolds(t, first[0], 2)
		assertHolds(t, second[0], 10)
	})
}

func TestAReplayTakesANewLearningRate(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		w := tensor.NewVar(vector(1))
		descend := mode.mustStep(t, func(tx *tensor.Tx, in tensors) tensors {
			x := tx.Get(w)
			tx.Set(w, x.Sub(tensor.Grad(x.Sum(), x)[0].Mul(in[0])))
			return nil
		})
		descend(tensor.Scalar(0.5))
		descend(tensor.Scalar(0.25))
		assertHolds(t, w.Snapshot(), 0.25)
	})
}

func TestAReplayDrawsANewDropoutMask(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		random := tensor.NewRand(7)
		dropout := mode.mustStep(t, func(tx *tensor.Tx, in tensors) tensors {
			return tensors{in[0].Mul(random.In(tx).Bernoulli(0.5, 256))}
		})
		mask := func() []float32 { return read[float32](t, dropout(vector(2))[0]) }
		first := mask()
		assert.NotEqual(t, first, mask())
		random.SetState(tensor.RandState{Seed: 7})
		assert.Equal(t, first, mask())
	})
}

// squareOfOnes returns a step whose every element is side times its argument, through a matmul.
func squareOfOnes(side int) (stepFunc, *tensor.Tensor) {
	return func(_ *tensor.Tx, in tensors) tensors {
		return tensors{in[0].MatMul(in[0]).Mul(in[1]).Min(), in[0].MatMul(in[0]).Mul(in[1]).Max()}
	}, tensor.From(slices.Repeat([]float32{1}, side*side), side, side)
}

func TestOtherGoroutinesWorkDuringACapture(t *testing.T) {
	inTurn(t, func(t *testing.T, mode Mode) {
		done := make(chan struct{})
		var others sync.WaitGroup
		defer others.Wait()
		defer close(done)
		for worker := range 3 {
			others.Go(func() {
				for round := 0; ; round++ {
					length := 1 << (8 + round%3*4)
					sum, err := tensor.Item[int](tensor.From(slices.Repeat([]int32{int32(round % 100)}, length)).Sum())
					assert.NoError(t, err)
					assert.Equal(t, round%100*length, sum)
					if worker == 0 {
						runtime.GC()
					}
					select {
					case <-done:
						return
					default:
					}
				}
			})
		}
		for i := range 4 {
			// Sizes that nothing has planned, so each is captured now.
			side := 40 + i + 4*slices.Index([]Mode{Plain, Compiled}, mode)
			f, ones := squareOfOnes(side)
			step := mode.mustStep(t, f)
			for scale := range 3 {
				assertHolds(t, step(ones, vector(float32(scale)))[1], float64(scale*side))
			}
		}
	})
}

func TestClosingOnePlanLeavesAnotherWhole(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		f, ones := squareOfOnes(192)
		g, fewer := squareOfOnes(160)
		kept, closed := mode.mustStep(t, f), tensor.Compile(g)
		assertHolds(t, kept(ones, vector(1))[0], 192)
		out, err := closed.Run(tensors{fewer, vector(1)})
		require.NoError(t, err)
		closed.Close()
		runtime.GC()
		assertHolds(t, tensor.Stack(0, kept(ones, vector(2))...), 384, 384)
		assertHolds(t, out[0], 160)
	})
}

func TestAnIndexOutOfRangeFailsOnlyItsRun(t *testing.T) {
	for name, pick := range map[string]func(w, at *tensor.Tensor) *tensor.Tensor{
		"gather": func(w, at *tensor.Tensor) *tensor.Tensor { return w.Take(0, at) },
		"scatter": func(w, at *tensor.Tensor) *tensor.Tensor {
			return w.Mul(tensor.Zeros(3).PutAdd(0, at, tensor.Scalar(1.0)))
		},
		"label": func(w, at *tensor.Tensor) *tensor.Tensor { return w.Mul(at.OneHot(3)) },
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(t *testing.T, mode Mode) {
				weights := tensor.NewVar(vector(10, 20, 30))
				train := mode.step(func(tx *tensor.Tx, in tensors) tensors {
					w := tx.Get(weights)
					loss := pick(w, in[0]).Sum()
					tx.Set(weights, w.Sub(tensor.Grad(loss, w)[0]))
					return tensors{loss}
				})
				loss := func(indices ...int64) (float32, error) {
					out, err := train(tensor.From(indices))
					if err != nil {
						return 0, err
					}
					return tensor.Item[float32](out[0])
				}
				for _, bad := range []int64{3, -4, 1 << 32, -1 << 63} {
					_, err := loss(0, bad)
					require.ErrorIs(t, err, tensor.ErrIndex, "index %d", bad)
					assertHolds(t, weights.Snapshot(), 10, 20, 30)
				}
				got, err := loss(0, 2)
				require.NoError(t, err)
				assert.Equal(t, float32(40), got)
				assertHolds(t, weights.Snapshot(), 9, 20, 29)
			})
		})
	}
}
