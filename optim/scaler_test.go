package optim_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
)

func contents(t *testing.T, vars map[string]*tensor.Var) map[string][]float64 {
	all := map[string][]float64{}
	for name, v := range vars {
		var err error
		all[name], err = tensor.Read[float64](v.Snapshot())
		require.NoError(t, err)
	}
	return all
}

func TestAScalerSavesSmallGradientsAndSkipsOverflows(t *testing.T) {
	layer := &nn.Linear{Weight: tensor.NewVar(tensor.Ones(1, 1))}
	opt := optim.NewSGD(nn.Parameters(layer), 0x1p28, optim.Momentum(0.5), optim.Scheduled(optim.Exponential(0.5)))
	scaler, state := optim.NewScaler(), opt.State()
	state["weight"] = layer.Weight
	step := tensor.Compile(func(tx *tensor.Tx, factor *tensor.Tensor) *tensor.Tensor {
		tx.SetPrecision(tensor.F16)
		return scaler.Minimize(tx, opt, layer.Forward(tx, tensor.Ones(1)).Cast(tensor.Float32).Mul(factor).Sum())
	})
	taken := func(gradient float64) bool {
		finite, err := step.Run(tensor.Scalar(gradient))
		require.NoError(t, err)
		ok, err := tensor.Item[bool](finite)
		require.NoError(t, err)
		return ok
	}

	require.True(t, taken(0x1p-30), "which is 0 in F16")
	before := contents(t, state)
	assert.Equal(t, []float64{0.75}, before["weight"])

	assert.False(t, taken(1), "65,536 is too large for F16")
	assert.False(t, taken(math.NaN()))
	assert.Equal(t, before, contents(t, state))
	assert.Equal(t, map[string][]float64{"loss_scale": {16384}, "finite_steps": {0}}, contents(t, scaler.State()))

	require.NoError(t, tensor.Do(func(tx *tensor.Tx) { tx.Set(scaler.State()["finite_steps"], tensor.Scalar(1998)) }))
	assert.True(t, taken(1))
	assert.Equal(t, map[string][]float64{"loss_scale": {16384}, "finite_steps": {1999}}, contents(t, scaler.State()))
	assert.True(t, taken(1))
	assert.Equal(t, map[string][]float64{"loss_scale": {32768}, "finite_steps": {0}}, contents(t, scaler.State()))
}

func TestScalingRefusesBadArguments(t *testing.T) {
	w := tensor.NewVar(tensor.Ones(2))
	opt := optim.NewSGD([]*tensor.Var{w}, 1)
	assert.ErrorContains(t, tensor.Do(func(tx *tensor.Tx) { new(optim.Scaler).Minimize(tx, opt, tx.Get(w).Sum()) }), "New functions")
	assert.ErrorContains(t, tensor.Do(func(tx *tensor.Tx) { optim.NewScaler().Minimize(tx, nil, tx.Get(w).Sum()) }), "New functions")
	assert.ErrorContains(t, tensor.Do(func(tx *tensor.Tx) { optim.NewScaler().Minimize(tx, opt, nil) }), "nil")
	assert.ErrorContains(t, tensor.Do(func(tx *tensor.Tx) { opt.StepIf(tx, tx.Get(w), nil) }), "one Bool")
}
