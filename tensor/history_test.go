package tensor_test

import (
	"bytes"
	"fmt"
	"log"
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

func gradOfSum(y, x *tensor.Tensor) *tensor.Tensor { return tensor.Grad(y.Sum(), x)[0] }

func evaluated(t *testing.T, x *tensor.Tensor) *tensor.Tensor {
	t.Helper()
	require.NoError(t, tensor.Eval(x))
	return x
}

func cubeOf(x *tensor.Tensor) *tensor.Tensor { return x.Mul(x).Mul(x) }

func TestGradientsOfAnyOrder(t *testing.T) {
	x, unused := vectorOf(2), vectorOf(1, 1)
	y := cubeOf(x)
	assertHolds(t, gradOfSum(y, unused), 0, 0)
	assertHolds(t, gradOfSum(y.Detach().Mul(x), x), 8)
	var orders []*tensor.Tensor
	for range 4 {
		y = gradOfSum(y, x)
		orders = append(orders, y)
	}
	assertHolds(t, tensor.Concat(0, orders...), 12, 12, 6, 0)
	assert.ErrorContains(t, tensor.Grad(unused, unused)[0].Err(), "single value")
	assert.ErrorContains(t, gradOfSum(x, indicesOf(1)).Err(), "floating-point")
}

func TestAGradientThatLostItsHistoryNamesTheRead(t *testing.T) {
	x := vectorOf(3)
	hidden := x.Square()
	y := hidden.Add(x)
	err, line := tensor.Eval(hidden), thisLine()
	require.NoError(t, err)
	assert.ErrorContains(t, gradOfSum(y, x).Err(), line)
	assertHolds(t, gradOfSum(y, hidden), 1)
	assertHolds(t, gradOfSum(hidden.Detach().Add(x), x), 1)

	for range 3000 {
		hidden = evaluated(t, hidden.AddScalar(2))
	}
	assert.ErrorContains(t, gradOfSum(hidden.Add(x), x).Err(), "history", "however long ago")
}

func TestAReadThatPrintsIsBlamedOnTheUsersLine(t *testing.T) {
	logger := slog.New(slog.NewTextHandler(new(bytes.Buffer), nil))
	for _, show := range []func(*tensor.Tensor) string{
		func(y *tensor.Tensor) string { _ = fmt.Sprint(y); return thisLine() },
		func(y *tensor.Tensor) string { log.New(new(bytes.Buffer), "", 0).Println([]any{y}); return thisLine() },
		func(y *tensor.Tensor) string { logger.Info("", "y", y); return thisLine() },
	} {
		x := vectorOf(3)
		y := x.Square()
		line := show(y)
		assert.ErrorContains(t, gradOfSum(y, x).Err(), "computed at "+line)
	}
}

func TestNoGradientPassesSilentlyThroughAStep(t *testing.T) {
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		for _, x := range []*tensor.Tensor{vectorOf(3), vectorOf(3).Neg(), tensor.Ones(1), tensor.Scalar(3.0), tensor.Full(tensor.Float32, 3, 1)} {
			spread := x.BroadcastTo(2)
			for _, y := range []*tensor.Tensor{
				mustRun(t, makeStep(func(*tensor.Tx, *tensor.Tensor) *tensor.Tensor { return spread.Square() }), nil),
				mustRun(t, makeStep(func(*tensor.Tx, *tensor.Tensor) *tensor.Tensor { return x.Square() }), nil),
				mustRun(t, makeStep(func(_ *tensor.Tx, in *tensor.Tensor) *tensor.Tensor { return in.Square() }), x),
			} {
				assert.ErrorContains(t, gradOfSum(y.Add(x), x).Err(), "history")
			}
		}
	})
}

func TestPrintingInAStepChangesNothing(t *testing.T) {
	w := tensor.NewVar(vectorOf(2))
	g, err := tensor.Run(func(tx *tensor.Tx, x *tensor.Tensor) []*tensor.Tensor {
		assertHolds(t, tx.Get(w), 2)
		hidden := cubeOf(tx.Get(w)).Mul(x)
		assertHolds(t, hidden, 40)
		loss := hidden.Sum()
		assertHolds(t, loss, 40)
		grads := tensor.Grad(loss, tx.Get(w), x)
		assertHolds(t, grads[0], 60)
		return append(grads, gradOfSum(grads[0], tx.Get(w)))
	}, vectorOf(5))
	require.NoError(t, err)
	assertHolds(t, tensor.Concat(0, g...), 60, 8, 60)
}

func TestLazyTrainingLoopsAreNeverRefused(t *testing.T) {
	prepare := tensor.Compile(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return x.Abs() })
	for name, settle := range map[string]func(ts ...*tensor.Tensor){
		"together": func(ts ...*tensor.Tensor) { require.NoError(t, tensor.Eval(ts...)) },
		"in turn": func(ts ...*tensor.Tensor) {
			for _, x := range ts {
				evaluated(t, x)
			}
		},
		"backwards": func(ts ...*tensor.Tensor) {
			for i := range ts {
				evaluated(t, ts[len(ts)-1-i])
			}
		},
	} {
		raw := vectorOf(2, 4, 6, 8)
		w, b, velocity := tensor.Zeros(1), vectorOf(2).Neg(), tensor.Zeros(1)
		data := raw.DivScalar(8)
		settle(w, b, data)
		for range 150 {
			gw, gb := tensor.Zeros(1), tensor.Zeros(1)
			for part := range 2 { // gradients accumulate over batches that come from a pipeline
				x := mustRun(t, prepare.Run, data.Slice(0, 2*part, 2*part+2))
				target := x.MulScalar(3).AddScalar(1)
				settle(target)
				loss := x.Mul(w).Add(b).Sub(target).Square().Mean()
				grads := tensor.Grad(loss, w, b)
				require.NoError(t, grads[0].Err(), name)
				gw, gb = gw.Add(grads[0]), gb.Add(grads[1])
				settle(loss, gw, gb)
			}
			velocity = velocity.MulScalar(0.5).Add(gw)
			w, b = w.Sub(velocity.MulScalar(0.25)), b.Sub(gb.MulScalar(0.25))
			settle(velocity, w, b)
		}
		got, err := tensor.Read[float32](tensor.Concat(0, w, b))
		require.NoError(t, err)
		assert.InDeltaSlice(t, []float32{3, 1}, got, 1e-3, name)
	}
}

// Random sums are evaluated at random. A gradient is then the count of paths, or an error exactly when a path was cut.
func TestAGradientIsWholeOrRefused(t *testing.T) {
	const count = 12
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		var xs [count]*tensor.Tensor
		var operands [count][]int
		var computed [count]bool
		for i := range xs {
			if xs[i] = vectorOf(1); i > 2 {
				operands[i] = []int{r.IntN(i), r.IntN(i)}
				xs[i] = xs[operands[i][0]].Add(xs[operands[i][1]])
			}
			if j := r.IntN(i + 1); r.IntN(2) == 0 {
				xs[j], computed[j] = evaluated(t, xs[j]), true
			}
		}
		for x := range count - 1 {
			var paths [count]float32
			var cut [count]bool
			paths[x] = 1
			for i := x + 1; i < count; i++ {
				for _, j := range operands[i] {
					paths[i] += paths[j]
					cut[i] = cut[i] || cut[j] || computed[i] && paths[j] > 0
				}
			}
			if g := tensor.Grad(xs[count-1], xs[x])[0]; cut[count-1] {
				assert.ErrorContains(t, g.Err(), "history", "seed %d", seed)
			} else if assert.NoError(t, g.Err(), "seed %d", seed) && x == 0 {
				assertHolds(t, g, paths[count-1])
			}
		}
	}
}

func TestJacobianProducts(t *testing.T) {
	x, z := vectorOf(1, 2), vectorOf(3)
	// y = (x0² z, x1² z, x0 + x1)
	y := tensor.Concat(0, x.Square().Mul(z), x.SumKeep())
	assertHolds(t, tensor.Concat(0, tensor.VJP(y, vectorOf(1, 10, 100), x, z)...), 106, 220, 41)
	jvp := tensor.JVP(y, []*tensor.Tensor{x, z}, []*tensor.Tensor{vectorOf(1, 10), vectorOf(100)})
	assertHolds(t, gradOfSum(jvp, z), 42)
	assertHolds(t, jvp, 106, 520, 11)
	assert.ErrorContains(t, tensor.VJP(y, x, x)[0].Err(), "shape")
	assert.ErrorContains(t, tensor.JVP(y, []*tensor.Tensor{x}, []*tensor.Tensor{z}).Err(), "shape")
	assert.ErrorContains(t, tensor.JVP(y, []*tensor.Tensor{x}, nil).Err(), "tangent")
}

func TestWithGradReplacesTheGradient(t *testing.T) {
	x := vectorOf(1.25, 2.75)
	with := func(grads func(g, x *tensor.Tensor) []*tensor.Tensor) *tensor.Tensor {
		return x.Round().WithGrad(func(g, _ *tensor.Tensor, in []*tensor.Tensor) []*tensor.Tensor { return grads(g, in[0]) }, x)
	}
	y := with(func(g, x *tensor.Tensor) []*tensor.Tensor { return []*tensor.Tensor{g.Mul(x.Square())} })
	g := gradOfSum(y.MulScalar(16), x)
	assertHolds(t, gradOfSum(g, x), 40, 88)
	assertHolds(t, g, 25, 121)
	assertHolds(t, y, 1, 3)
	assert.ErrorContains(t, gradOfSum(y, x).Err(), "history")

	assertHolds(t, gradOfSum(with(func(_, _ *tensor.Tensor) []*tensor.Tensor { return []*tensor.Tensor{nil} }), x), 0, 0)
	for want, grads := range map[string][]*tensor.Tensor{"0 gradients": nil, "shape [1]": {vectorOf(1)}, "Reshape": {x.Reshape(3)}} {
		assert.ErrorContains(t, gradOfSum(with(func(_, _ *tensor.Tensor) []*tensor.Tensor { return grads }), x).Err(), want)
	}
}

func TestRecomputeChangesNoGradient(t *testing.T) {
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		w := tensor.NewVar(vectorOf(2, 3))
		derivatives := func(wrap func(func() *tensor.Tensor) *tensor.Tensor) *tensor.Tensor {
			r := tensor.NewRand(1)
			return mustRun(t, makeStep(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
				var inside []*tensor.Tensor
				y := wrap(func() *tensor.Tensor {
					scale := tensor.Ones(2)
					hidden := wrap(func() *tensor.Tensor { return x.Mul(tx.Get(w)).Mul(r.In(tx).Integers(1, 9, 2)) }).Mul(scale)
					inside = append(inside, scale, hidden)
					return hidden.Square()
				})
				assert.Len(t, inside, 2, "the function is called once")
				first := tensor.Grad(y.Sum(), x, tx.Get(w))
				jvp := tensor.JVP(y, []*tensor.Tensor{x}, []*tensor.Tensor{x})
				return tensor.Concat(0, y, first[0], first[1], gradOfSum(first[0], tx.Get(w)), jvp, gradOfSum(y, inside[0]), gradOfSum(y, inside[1]))
			}), vectorOf(1, 2))
		}
		want, err := tensor.Read[float32](derivatives(func(f func() *tensor.Tensor) *tensor.Tensor { return f() }))
		require.NoError(t, err)
		assert.NotContains(t, want, float32(0))
		assertHolds(t, derivatives(tensor.Recompute), want...)
	})
}

func TestRecomputeKeepsTheHistoryRules(t *testing.T) {
	x := vectorOf(2)
	var hidden *tensor.Tensor
	y := evaluated(t, tensor.Recompute(func() *tensor.Tensor { hidden = x.Square(); return hidden.Exp() }))
	assert.ErrorContains(t, gradOfSum(y, x).Err(), "history")
	assert.ErrorContains(t, gradOfSum(y, hidden).Err(), "history")
	assert.ErrorContains(t, gradOfSum(tensor.Recompute(func() *tensor.Tensor { return evaluated(t, x.Square()).Mul(x) }), x).Err(), "history")
}
