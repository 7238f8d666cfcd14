package optim_test

import (
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

func (r *trainer) checkpoint() tensorio.Checkpoint {
	state := r.opt.State()
	maps.Copy(state, r.sums.State())
	return tensorio.Checkpoint{Model: map[string]*tensor.Var{"w": r.parameters[0], "b": r.parameters[1]}, Optimizer: state}
}

func TestStateIsAllThatResumingNeeds(t *testing.T) {
	for name, c := range twins {
		t.Run(name, func(t *testing.T) {
			path, unbroken, resumed := filepath.Join(t.TempDir(), "state.safetensors"), c.start(), c.start()
			unbroken.train(t, 0, 4)
			require.NoError(t, unbroken.opt.Set("lr", 0.005))
			require.NoError(t, unbroken.checkpoint().Save(path, nil))
			_, err := resumed.checkpoint().Load(path)
			require.NoError(t, err)
			assert.Equal(t, unbroken.train(t, 4, 24), resumed.train(t, 4, 24))
		})
	}
}

func TestStateNames(t *testing.T) {
	assert.Equal(t, []string{"0.exp_avg", "0.exp_avg_sq", "beta1", "beta2", "eps", "lr", "step", "weight_decay"},
		slices.Sorted(maps.Keys(optim.NewAdamW(ones(tensor.Float32), 0.1).State())))
}

func ones(types ...tensor.DType) (parameters vars) {
	for _, d := range types {
		parameters = append(parameters, tensor.NewVar(tensor.Full(d, 1, 1)))
	}
	return parameters
}

func TestTheRateChangesWithoutACompile(t *testing.T) {
	w := ones(tensor.Float32)
	opt := optim.NewSGD(w, 0.5)
	step := tensor.Compile(func(tx *tensor.Tx, _ struct{}) *tensor.Tensor {
		opt.Minimize(tx, tx.Get(w[0]))
		return opt.Rate(tx)
	})
	rate, err := step.Run(struct{}{})
	require.NoError(t, err)
	require.NoError(t, opt.Set("lr", 0.25))
	before := rate.Device().Stats()
	_, err = step.Run(struct{}{})
	require.NoError(t, err)
	assert.Equal(t, before.Plans, rate.Device().Stats().Plans)
	assert.Equal(t, []float64{0.25}, values(t, w[0]))
}

func TestEachTypeKeepsItsPrecision(t *testing.T) {
	w := ones(tensor.F16, tensor.Float32, tensor.Float64)
	opt := optim.NewAdam(w, 0.25)
	const g = 0x1p-20 // its square underflows in f16
	require.NoError(t, tensor.Do(func(tx *tensor.Tx) { opt.Step(tx, slices.Repeat(tensors{tensor.Full(tensor.Float32, g, 1)}, 3)) }))
	for i, tolerance := range []float64{0x1p-12, 1e-7, 1e-15} {
		assert.InDelta(t, 1-0.25*g/(g+1e-8), values(t, w[i])[0], tolerance)
	}
}

func TestFrozenParametersAndNilGradientsAreLeftAlone(t *testing.T) {
	w := ones(tensor.Float32, tensor.Float32, tensor.Float32)
	opt := optim.NewAdamW(w, 0.5)
	w[0].SetFrozen(true)
	require.NoError(t, tensor.Do(func(tx *tensor.Tx) { opt.Step(tx, tensors{tensor.Ones(1), nil, tensor.Ones(1)}) }))
	assert.InDeltaSlice(t, []float64{1, 1, 0.495}, slices.Concat(values(t, w[0]), values(t, w[1]), values(t, w[2])), 1e-6)
}

func TestBadOptimizersAreErrors(t *testing.T) {
	w := ones(tensor.Float32)
	for want, opt := range map[string]*optim.Optimizer{
		"no parameters":            optim.NewSGD(nil, 0.1),
		"Var is nil":               optim.NewSGD(vars{nil}, 0.1),
		"listed twice":             optim.NewSGD(vars{w[0], w[0]}, 0.1),
		"is int32":                 optim.NewSGD(ones(tensor.Int32), 0.1),
		"lr is NaN":                optim.NewAdam(w, math.NaN()),
		"beta2 is 1":               optim.NewAdam(w, 0.1, optim.Betas(0.9, 1)),
		`"Momentum" does not`:      optim.NewAdamW(w, 0.1, optim.Momentum(0.9)),
		`"" does not`:              optim.NewRMSprop(w, 0.1, optim.Option{}),
		"Nesterov needs":           optim.NewSGD(w, 0.1, optim.Nesterov()),
		"is nil, or was not made":  nil,
		"one of optim's New funct": {},
	} {
		assert.ErrorContains(t, opt.Err(), want)
		assert.ErrorContains(t, opt.Set("lr", 1), want)
		assert.ErrorContains(t, opt.State()["error"].Err(), want)
		assert.ErrorContains(t, tensor.Do(func(tx *tensor.Tx) { opt.Minimize(tx, tx.Get(w[0])) }), want)
	}
	assert.ErrorContains(t, optim.NewSGD(w, 0.1).Set("momentum", 0.9), "only [lr]")
	assert.ErrorContains(t, optim.NewSGD(w, 0.1).Set("lr", -1), "lr is -1")
}

func TestBadStepsAreErrorsAndWriteNothing(t *testing.T) {
	w := ones(tensor.Float32)
	opt, g := optim.NewSGD(w, 0.1), tensors{tensor.Ones(1)}
	for want, step := range map[string]func(*tensor.Tx){
		"single value":     func(tx *tensor.Tx) { opt.Minimize(tx, tx.Get(w[0]).BroadcastTo(2)) },
		"tensor is nil":    func(tx *tensor.Tx) { opt.Minimize(tx, nil) },
		"0 gradients":      func(tx *tensor.Tx) { opt.Step(tx, nil) },
		"has shape [2]":    func(tx *tensor.Tx) { opt.Step(tx, tensors{tensor.Ones(2)}) },
		"limit is -1":      func(tx *tensor.Tx) { opt.Step(tx, optim.ClipValue(g, -1)) },
		"one step":         func(tx *tensor.Tx) { optim.NewSGD(w, 0.1, optim.Scheduled(optim.Cosine(0, 0))).Step(tx, g) },
		"no parameters":    func(tx *tensor.Tx) { optim.NewAccumulator(nil).Add(tx, g[0]) },
		"optim's New func": func(tx *tensor.Tx) { opt.Step(tx, new(optim.Accumulator).Take(tx)) },
	} {
		err := tensor.Do(step)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "optimizer_test.go")
	}
	opt.Minimize(nil, g[0])
	assert.Equal(t, []float64{1}, values(t, w[0]))
}

// The time for each parameter should not grow with their number.
func BenchmarkPlanManyParameters(b *testing.B) {
	for _, count := range []int{1000, 4000} {
		length := 1
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			for b.Loop() {
				length++ // a new length, so that the plan is not cached
				parameters := make([]*tensor.Var, count)
				for i := range parameters {
					parameters[i] = tensor.NewVar(tensor.From(make([]float32, length)))
				}
				opt := optim.NewAdam(parameters, 0.1)
				require.NoError(b, tensor.Do(func(tx *tensor.Tx) {
					gradients := make([]*tensor.Tensor, count)
					for i, p := range parameters {
						gradients[i] = tx.Get(p).Sin()
					}
					opt.Step(tx, gradients)
				}))
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/parameter")
		})
	}
}
