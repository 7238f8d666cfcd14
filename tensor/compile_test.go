package tensor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

func TestAStepIsRetracedAtEverLongerIntervals(t *testing.T) {
	var call int
	var tracedAt []int
	double := tensor.Compile(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		tracedAt = append(tracedAt, call)
		return x.Mul(vectorOf(2))
	})
	var results []*tensor.Tensor
	before := defaultDevice(t).Stats()
	for call = 1; call <= 200; call++ {
		results = append(results, mustRun(t, double.Run, vectorOf(float32(call))))
	}
	after := defaultDevice(t).Stats()
	assert.Equal(t, []int{1, 2, 16, 128}, tracedAt)
	assert.LessOrEqual(t, after.Plans-before.Plans, 1)
	assert.Equal(t, 200, after.Runs-before.Runs)
	for i, result := range results {
		assertHolds(t, result, float32(2*i+2))
	}
	double.Close()
	_, err := double.Run(vectorOf(1))
	assert.ErrorContains(t, err, "closed")
	assertHolds(t, results[0], 2)
}

func TestEachSignatureHasItsOwnTrace(t *testing.T) {
	type term struct {
		x     *tensor.Tensor
		times int
	}
	type request struct {
		Terms  []term
		Bias   *tensor.Tensor
		Negate bool
		Op     string
	}
	type reply struct {
		Parts []*tensor.Tensor
		Count int
	}
	traces := 0
	f := tensor.Compile(func(_ *tensor.Tx, r request) (out reply) {
		traces++
		for _, term := range r.Terms {
			y := term.x.MulScalar(float64(term.times))
			if r.Bias != nil {
				y = y.Add(r.Bias)
			}
			if r.Negate {
				y = y.Neg()
			}
			if r.Op == "square" {
				y = y.Square()
			}
			out.Parts, out.Count = append(out.Parts, y), out.Count+1
		}
		return out
	})
	three := []term{{vectorOf(1), 3}}
	cases := []struct {
		request
		want []float32
	}{
		{request{Terms: three}, []float32{3}},
		{request{Terms: []term{{vectorOf(1), 4}}}, []float32{4}},
		{request{Terms: []term{{vectorOf(1, 2), 3}}}, []float32{3, 6}},
		{request{Terms: []term{{tensor.From([]uint8{100}), 3}}}, []float32{44}},
		{request{Terms: []term{{tensor.From([]int32{100}), 3}}}, []float32{300}},
		{request{Terms: []term{three[0], {vectorOf(2), 3}}}, []float32{3, 6}},
		{request{Terms: three, Bias: vectorOf(1).Neg()}, []float32{2}},
		{request{Terms: three, Negate: true}, []float32{-3}},
		{request{Terms: three, Op: "square"}, []float32{9}},
	}
	for range 4 {
		for _, c := range cases {
			out := mustRun(t, f.Run, c.request)
			assertHolds(t, tensor.Concat(0, out.Parts...), c.want...)
			assert.Equal(t, len(c.Terms), out.Count)
			clear(out.Parts) // the slice is the caller's too
		}
	}
	assert.Equal(t, 2*len(cases), traces)
	assertHolds(t, three[0].x, 1)
}

func refusalOf[In any]() error {
	var in In
	_, err := tensor.Compile(func(*tensor.Tx, In) nothing { return nothing{} }).Run(in)
	return err
}

func TestFloatsAndPointersAreRefusedAsArguments(t *testing.T) {
	type settings struct{ Rate float32 }
	_, eager := tensor.Run(func(*tensor.Tx, float64) nothing { return nothing{} }, 1)
	for _, err := range []error{eager, refusalOf[float64](), refusalOf[[]settings](), refusalOf[*int](), refusalOf[any](),
		refusalOf[map[string]*tensor.Tensor](), refusalOf[tensor.Tensor](), refusalOf[func()]()} {
		assert.ErrorContains(t, err, "tensor.Scalar")
		assert.ErrorContains(t, err, "compile_test.go")
	}
	assert.ErrorContains(t, refusalOf[settings](), ".Rate")
	assert.NoError(t, refusalOf[nothing]())
}

func TestAChangingScalarCompilesNothing(t *testing.T) {
	w := tensor.NewVar(tensor.From([]float64{1}))
	step := tensor.Compile(func(tx *tensor.Tx, rate *tensor.Tensor) nothing {
		tx.Set(w, tx.Get(w).Sub(rate))
		return nothing{}
	})
	want, x := 1.0, vectorOf(1)
	round := func(rate float64) {
		mustRun(t, step.Run, tensor.Scalar(rate))
		want -= rate
		assertHolds(t, x.MulScalar(rate+2).Add(tensor.Scalar(-7)), float32(rate+2)-7)
		require.NoError(t, tensor.Do(func(tx *tensor.Tx) { tx.Set(w, tx.Get(w).AddScalar(rate+2)) }))
		want += rate + 2
	}
	round(0.5)
	plans := defaultDevice(t).Stats().Plans
	for _, rate := range []float64{0.25, 0, 1, 0.1, 3} {
		round(rate)
	}
	assert.Equal(t, plans, defaultDevice(t).Stats().Plans)
	got, err := tensor.Item[float64](w.Snapshot())
	require.NoError(t, err)
	assert.Equal(t, want, got, "a Scalar keeps its full precision")
}

func TestEachCallBringsItsOwnVar(t *testing.T) {
	traces := 0
	add := tensor.Compile(func(tx *tensor.Tx, v *tensor.Var) *tensor.Tensor {
		traces++
		tx.Set(v, tx.Get(v).AddScalar(1))
		return tx.Get(v)
	})
	caches := []*tensor.Var{tensor.NewVar(vectorOf(10)), tensor.NewVar(vectorOf(10).MulScalar(2)), tensor.NewVar(vectorOf(30))}
	for round := range 3 {
		for i, v := range caches {
			assertHolds(t, mustRun(t, add.Run, v), float32(10*i+11+round))
		}
	}
	assert.Equal(t, 2, traces)
	assertHolds(t, mustRun(t, add.Run, tensor.NewVar(vectorOf(1, 2))), 2, 3)
	_, err := add.Run(nil)
	assert.ErrorContains(t, err, "nil")
}

// Every way to pass two of three Vars, one of which the step also captures, is checked against plain Go.
func TestVarArgumentsMayAlias(t *testing.T) {
	for first := range 9 {
		vars := []*tensor.Var{tensor.NewVar(indicesOf(1)), tensor.NewVar(indicesOf(2)), tensor.NewVar(indicesOf(3))}
		want := []float32{1, 2, 3}
		step := tensor.Compile(func(tx *tensor.Tx, in [2]*tensor.Var) nothing {
			tx.Set(in[0], tx.Get(in[0]).AddScalar(1))
			tx.Set(vars[0], tx.Get(vars[0]).Add(tx.Get(in[1])).RemainderScalar(1009))
			tx.Set(in[1], tx.Get(in[0]).Add(tx.Get(vars[0])).RemainderScalar(1009))
			return nothing{}
		})
		for call := range 27 {
			a, b := (first+call)%9/3, (first+call)%3
			mustRun(t, step.Run, [2]*tensor.Var{vars[a], vars[b]})
			want[a]++
			want[0] = float32(int(want[0]+want[b]) % 1009)
			want[b] = float32(int(want[a]+want[0]) % 1009)
		}
		assertHolds(t, tensor.Concat(0, tensor.Snapshot(vars...)...), want...)
	}
}

func TestATraceFreezesNothingSilently(t *testing.T) {
	v, line := tensor.NewVar(vectorOf(1)), ""
	at := func(x *tensor.Tensor, where string) *tensor.Tensor { line = where; return x }
	peek := func(tx *tensor.Tx, _ nothing) *tensor.Tensor { return tx.Get(v) }
	compiledPeek, peekLine := tensor.Compile(peek), thisLine()
	for _, c := range []struct {
		want string
		step tensorStep
	}{
		{"being traced", func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
			_, where := tensor.Eval(x.Neg()), thisLine() // ignoring the error does not hide it
			return at(x, where)
		}},
		{"a Snapshot", func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return at(v.Snapshot(), thisLine()).Add(x) }},
		{"a random draw", func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return at(tensor.Normal(1), thisLine()).Add(x) }},
		{"a random draw", func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
			tx.Set(v, at(tensor.Uniform(1), thisLine()))
			return x
		}},
		{"another step", func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
			return at(resultOf(tensor.Run(peek, nothing{})), thisLine()).Add(x)
		}},
		{"another step", func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
			return at(resultOf(compiledPeek.Run(nothing{})), peekLine).Add(x)
		}},
	} {
		_, err := tensor.Compile(c.step).Run(vectorOf(1))
		assert.ErrorContains(t, err, c.want)
		assert.ErrorContains(t, err, line)
	}
	assertHolds(t, v.Snapshot(), 1)
}

func resultOf(x *tensor.Tensor, err error) *tensor.Tensor {
	if err != nil {
		return tensor.Fail("test", err)
	}
	return x
}

func TestATraceMayUseRealConstants(t *testing.T) {
	v := tensor.NewVar(vectorOf(1))
	earlier, lazy := v.Snapshot(), vectorOf(2).Square()
	result := resultOf(tensor.Run(func(tx *tensor.Tx, _ nothing) *tensor.Tensor { return tx.Get(v) }, nothing{}))
	var table *tensor.Tensor
	f := tensor.Compile(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		assertHolds(t, v.Snapshot(), 1) // the result does not depend on this one
		y := x.Add(earlier).Add(lazy).Add(result).Add(vectorOf(10))
		if table == nil {
			table = tensor.Arange(5).Sum()
		}
		return y.Add(table)
	})
	for range 20 {
		assertHolds(t, mustRun(t, f.Run, vectorOf(100)), 126)
	}
}

func TestAChangedGoValueIsCaught(t *testing.T) {
	a, b := tensor.NewVar(vectorOf(0)), tensor.NewVar(vectorOf(1))
	first, second := vectorOf(1), vectorOf(2)
	for name, use := range map[string]func(tx *tensor.Tx, changed int) *tensor.Tensor{
		"number": func(_ *tensor.Tx, changed int) *tensor.Tensor { return first.MulScalar(float64(2 + changed)) },
		"slice":  func(_ *tensor.Tx, changed int) *tensor.Tensor { return vectorOf(float32(changed)) },
		"shape":  func(_ *tensor.Tx, changed int) *tensor.Tensor { return tensor.Ones(1 + changed) },
		"branch": func(_ *tensor.Tx, changed int) *tensor.Tensor {
			return []*tensor.Tensor{first.Exp(), first.Log()}[changed]
		},
		"order": func(tx *tensor.Tx, changed int) *tensor.Tensor {
			both := []*tensor.Tensor{tx.Get(a), tx.Get(b)}
			return both[changed].Sub(both[1-changed])
		},
		"tensor": func(_ *tensor.Tx, changed int) *tensor.Tensor { return []*tensor.Tensor{first, second}[changed] },
		"Var":    func(tx *tensor.Tx, changed int) *tensor.Tensor { return tx.Get([]*tensor.Var{a, b}[changed]) },
	} {
		for _, calls := range []int{1, 15} {
			changed := 0
			f, line := tensor.Compile(func(tx *tensor.Tx, _ nothing) *tensor.Tensor { return use(tx, changed) }), thisLine()
			for range calls {
				mustRun(t, f.Run, nothing{})
			}
			changed = 1
			for range 2 {
				_, err := f.Run(nothing{})
				assert.ErrorContains(t, err, line+": Compile: the function built a different graph", name)
			}
		}
	}
}

func TestFreezingAVarTakesEffectAtOnce(t *testing.T) {
	captured, passed := tensor.NewVar(vectorOf(0)), tensor.NewVar(vectorOf(0))
	step := tensor.Compile(func(tx *tensor.Tx, argument *tensor.Var) nothing {
		for _, v := range []*tensor.Var{captured, argument} {
			if next := tx.Get(v).AddScalar(1); !v.Frozen() {
				tx.Set(v, next)
			}
		}
		return nothing{}
	})
	for _, frozen := range [][2]bool{{false, false}, {true, false}, {false, true}, {true, false}} {
		captured.SetFrozen(frozen[0])
		passed.SetFrozen(frozen[1])
		for range 3 {
			mustRun(t, step.Run, passed)
		}
	}
	assertHolds(t, captured.Snapshot(), 6)
	assertHolds(t, passed.Snapshot(), 9)
}

func TestAFunctionThatRunsItselfIsAnError(t *testing.T) {
	for _, next := range []int{1, 2} {
		var f *tensor.Func[int, *tensor.Tensor]
		f = tensor.Compile(func(tx *tensor.Tx, _ int) *tensor.Tensor {
			y, err := f.Run(next)
			tx.Fail(err)
			return y
		})
		_, err := f.Run(1)
		assert.ErrorContains(t, err, "cannot run itself")
	}
}

func TestAnIntegerScalarArgumentMustFitOnEveryCall(t *testing.T) {
	eagerAndCompiled(t, func(t *testing.T, makeStep stepMaker) {
		bytes := tensor.From([]uint8{1})
		add := makeStep(func(_ *tensor.Tx, n *tensor.Tensor) *tensor.Tensor { return bytes.Add(n) })
		for range 3 {
			assertHolds(t, mustRun(t, add, tensor.Scalar(200)), 201)
			_, err := add(tensor.Scalar(300))
			assert.ErrorContains(t, err, "uint8 cannot hold 300")
		}
	})
}

func TestThawingAVarThatTheStepOnlyAskedAboutTakesEffectAtOnce(t *testing.T) {
	v := tensor.NewVar(vectorOf(0))
	v.SetFrozen(true)
	step := tensor.Compile(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		if !v.Frozen() {
			tx.Set(v, tx.Get(v).Add(x))
		}
		return x
	})
	for call := range 20 {
		v.SetFrozen(call < 3)
		mustRun(t, step.Run, vectorOf(1))
		assertHolds(t, v.Snapshot(), float32(max(0, call-2)))
	}
}

func TestAGradientPassesThroughCapturedTensorsOnEveryTrace(t *testing.T) {
	x := vectorOf(1, 2)
	square := x.Mul(x)
	step := tensor.Compile(func(_ *tensor.Tx, scale *tensor.Tensor) *tensor.Tensor {
		return tensor.Grad(square.Mul(square).Sum(), x)[0].Mul(scale)
	})
	for range 3 {
		assertHolds(t, mustRun(t, step.Run, vectorOf(2, 2)), 8, 64)
		assertHolds(t, mustRun(t, step.Run, vectorOf(1)), 4, 32)
	}
}

func TestAVarArgumentKeptFromATraceStillNamesItsOwnVar(t *testing.T) {
	var kept *tensor.Var
	first, second := tensor.NewVar(vectorOf(1)), tensor.NewVar(vectorOf(10))
	mustRun(t, tensor.Compile(func(_ *tensor.Tx, v *tensor.Var) nothing {
		kept = v
		return nothing{}
	}).Run, first)
	sum := tensor.Compile(func(tx *tensor.Tx, v *tensor.Var) *tensor.Tensor { return tx.Get(kept).Add(tx.Get(v)) })
	for range 3 {
		assertHolds(t, mustRun(t, sum.Run, first), 2)
	}
	assertHolds(t, mustRun(t, sum.Run, second), 11)
}
