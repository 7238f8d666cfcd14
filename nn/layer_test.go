package nn_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
)

func train(l nn.Layer) func(*tensor.Tx, *tensor.Tensor) *tensor.Tensor {
	return func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		tx.SetTraining(true)
		return l.Forward(tx, x)
	}
}

func must(t *testing.T) func(*tensor.Tensor, error) *tensor.Tensor {
	return func(y *tensor.Tensor, err error) *tensor.Tensor {
		t.Helper()
		require.NoError(t, err)
		return y
	}
}

func TestDropout(t *testing.T) {
	ok, x, step := must(t), tensor.Ones(4000), tensor.Compile(train(nn.Dropout{P: 0.75}))
	tensor.Seed(1)
	first, second := values(t, ok(step.Run(x))), values(t, ok(step.Run(x)))
	assert.NotEqual(t, first, second)
	assert.Subset(t, []float64{0, 4}, first)
	assert.InDelta(t, 1, stat.Mean(first, nil), 0.1)
	tensor.Seed(1)
	assert.Equal(t, first, values(t, ok(step.Run(x))))

	assert.Equal(t, values(t, x), values(t, ok(tensor.Run(nn.Dropout{P: 0.75}.Forward, x))), "outside training")
	assert.Equal(t, make([]float64, 4000), values(t, ok(tensor.Run(train(nn.Dropout{P: 1}), x))))
}

func TestRecurrentDropoutIsOnlyBetweenLayers(t *testing.T) {
	ok, x := must(t), tensor.Normal(3, 2, 4)
	for layers, differs := range map[int]bool{1: false, 2: true} {
		g := nn.NewGRU(4, 4, nn.RecurrentConfig{Layers: layers, Dropout: 0.5})
		gap := ok(tensor.Run(train(g), x)).Sub(ok(tensor.Run(g.Forward, x))).Abs().Max()
		assert.Equal(t, differs, values(t, gap)[0] > 0)
	}
}

func TestHalvesAreRoundedOnce(t *testing.T) {
	ok := must(t)
	for _, d := range []tensor.DType{tensor.F16, tensor.BF16} {
		// The squares overflow f16.
		x := tensor.Normal(4, 8).MulScalar(300).Cast(d)
		require.NoError(t, tensor.Eval(x))
		for _, l := range []nn.Layer{nn.NewLayerNorm(8), nn.NewRMSNorm(8), nn.NewBatchNorm(8), nn.NewGroupNorm(2, 8)} {
			got, want := ok(tensor.Run(train(l), x)), ok(tensor.Run(train(l), x.Cast(tensor.Float32)))
			assert.Equal(t, d, got.DType())
			assert.Equal(t, values(t, want.Cast(d)), values(t, got), "%T in %v", l, d)
		}
		// Half a unit in the last place of the result, and what float32 may lose in 1 + tanh.
		rounding, got := map[tensor.DType]float64{tensor.F16: 0x1p-11, tensor.BF16: 0x1p-8}[d], values(t, nn.GELUTanh(x.DivScalar(128)))
		for i, v := range values(t, x.DivScalar(128)) {
			want := v / 2 * (1 + math.Tanh(math.Sqrt(2/math.Pi)*(v+0.044715*v*v*v)))
			assert.InDelta(t, want, got[i], rounding*math.Abs(want)+0x1p-22*math.Abs(v), "GELUTanh(%v) in %v", v, d)
		}
		for _, l := range []nn.Layer{nn.NewLinear(8, 2), nn.NewLSTM(8, 2, nn.RecurrentConfig{})} {
			assert.Equal(t, d, ok(tensor.Run(l.Forward, x.ExpandDims(1))).DType())
		}
		assert.Equal(t, tensor.Float32, nn.CrossEntropy(x, tensor.Arange(4)).DType())
	}
}

func TestInitialisers(t *testing.T) {
	tensor.Seed(2)
	for name, c := range map[string]struct {
		weight *tensor.Tensor
		std    float64
		normal bool
	}{
		"XavierUniform":  {nn.XavierUniform(2, 60, 20, 5), 2 * math.Sqrt(2.0/400), false},
		"XavierNormal":   {nn.XavierNormal(1, 100, 60), math.Sqrt(2.0 / 160), true},
		"KaimingUniform": {nn.KaimingUniform(math.Sqrt2, 100, 60), math.Sqrt(2.0 / 60), false},
		"KaimingNormal":  {nn.KaimingNormal(1, 60, 20, 5), 0.1, true},
		"Linear":         {nn.NewLinear(100, 60).Weight.Snapshot(), 0.1 / math.Sqrt(3), false},
		"LSTM":           {nn.NewLSTM(60, 25, nn.RecurrentConfig{}).Weights["weight_ih_l0"].Snapshot(), 0.2 / math.Sqrt(3), false},
		"Embedding":      {nn.NewEmbedding(100, 60).Weight.Snapshot(), 1, true},
	} {
		mean, std := stat.MeanStdDev(values(t, c.weight), nil)
		assert.InDelta(t, 0, mean, 0.05*c.std, name)
		assert.InEpsilon(t, c.std, std, 0.04, name)
		assert.Equal(t, c.normal, values(t, c.weight.Abs().Max())[0] > 1.733*c.std, name)
	}
	assert.Equal(t, []float64{0, 0}, values(t, nn.NewPaddedEmbedding(3, 2, 1).Weight.Snapshot().Index(0, 1)))
}

func TestLossesAtTheirEdges(t *testing.T) {
	p, inf := tensor.From([]float32{0, 1, 0}), float32(math.Inf(1))
	bce := nn.BCE(p, tensor.From([]float32{1, 0, 0}), nn.Summed())
	assert.InDeltaSlice(t, []float64{-1e12, 1e12, 0}, values(t, tensor.Grad(bce, p)[0]), 1e6)
	assert.Equal(t, []float64{200}, values(t, bce))

	masked, half := tensor.From([]float32{0, -inf, 0}), tensor.From([]float32{0.5, 0, 0.5})
	assert.InDelta(t, math.Ln2, values(t, nn.CrossEntropy(masked, half))[0], 1e-6)
	assert.InDelta(t, 0, values(t, nn.KLDiv(masked.LogSoftmax(0), half))[0], 1e-6)

	logits := tensor.From([]float32{1, 2}, 1, 2)
	ignored := nn.CrossEntropy(logits, tensor.From([]int{-100}))
	assert.Equal(t, []float64{0, 0}, values(t, tensor.Grad(ignored, logits)[0]))
	assert.True(t, math.IsNaN(values(t, ignored)[0]), "the mean of nothing, as in PyTorch")
	assert.InDelta(t, math.Log(200), values(t, nn.CrossEntropy(tensor.Zeros(1, 200), tensor.From([]uint8{156})))[0], 1e-5, "uint8(-100) is a class")
}

func TestEmbeddingNamesABadID(t *testing.T) {
	for id, want := range map[int64]string{-1: ": -1 is not in [0, 5)", 5: ": 5 is not in [0, 5)", 1 << 50: " or beyond is not in [0, 5)"} {
		rows := must(t)(tensor.Run(nn.NewEmbedding(5, 2).Forward, tensor.From([]int64{id})))
		assert.ErrorContains(t, tensor.Eval(rows), want)
	}
}

func TestABadIndexLeavesTheWeights(t *testing.T) {
	table := nn.NewEmbedding(4, 3)
	opt, before := optim.NewAdamW(nn.Parameters(table), 0.1), values(t, table.Weight.Snapshot())
	step := tensor.Compile(func(tx *tensor.Tx, in [2]*tensor.Tensor) *tensor.Tensor {
		loss := nn.CrossEntropy(table.Forward(tx, in[0]), in[1])
		opt.Minimize(tx, loss)
		return loss
	})
	for _, bad := range [][2]int{{0, 3}, {0, -1}, {4, 0}, {-1, 0}} {
		loss := must(t)(step.Run([2]*tensor.Tensor{tensor.From(bad[:1]), tensor.From(bad[1:])}))
		require.ErrorIs(t, tensor.Eval(loss), tensor.ErrIndex, bad)
	}
	assert.Equal(t, before, values(t, table.Weight.Snapshot()))
	assert.Equal(t, []float64{0}, values(t, opt.State()["step"].Snapshot()))
}

func TestBadLayersAndInputsAreErrors(t *testing.T) {
	matrix, sequence, none := tensor.Ones(2, 3), tensor.Ones(2, 2, 3), nn.RecurrentConfig{}
	for _, c := range []struct {
		layer nn.Layer
		x     *tensor.Tensor
		want  string
	}{
		{nn.NewLinear(4, 2), matrix, "a weight [out, in]"},
		{nn.NewLinear(-3, 2), matrix, "negative"},
		{nn.NewLinear(3, 2), matrix.Cast(tensor.Uint8), "needs floats"},
		{nn.NewEmbedding(3, 2), matrix, "must be integers"},
		{nn.NewPaddedEmbedding(3, 2, 3), tensor.Arange(2), "padding row 3"},
		{nn.NewLayerNorm(2), matrix, "shape [2]"},
		{nn.NewLayerNorm(), matrix, "Shape is empty"},
		{&nn.RMSNorm{Shape: []int{3}, Eps: -1}, matrix, "Eps is -1"},
		{nn.NewBatchNorm(2), matrix, "[batch, 2, ...]"},
		{nn.NewBatchNorm(3), tensor.Ones(1, 3), "more than one value"},
		{nn.NewGroupNorm(0, 3), matrix, "0 groups"},
		{nn.NewGroupNorm(2, 3), matrix, "2 groups"},
		{nn.NewGroupNorm(1, 4), matrix, "do not fit"},
		{nn.Dropout{P: math.NaN()}, matrix, "probability NaN"},
		{nn.Sequential{nil}, matrix, "layer 0 is nil"},
		{nn.Activation(nn.GELU), tensor.Arange(2), "floating-point"},
		{nn.NewLSTM(3, 0, none), sequence, "sizes above 0"},
		{nn.NewLSTM(3, 2, nn.RecurrentConfig{Layers: math.MaxInt}), sequence, "up to 1024 layers"},
		{nn.NewGRU(3, 2, none), matrix, "batch of sequences"},
		{nn.NewGRU(3, 2, none), tensor.Ones(0, 2, 3), "at least one time step"},
	} {
		_, err := tensor.Run(train(c.layer), c.x)
		assert.ErrorContains(t, err, c.want)
		assert.ErrorContains(t, err, "layer_test.go")
	}
}

func TestNilAndZeroValuesAreErrors(t *testing.T) {
	x := tensor.Ones(2, 2, 3)
	for _, l := range []nn.Layer{
		(*nn.Linear)(nil), (*nn.Embedding)(nil), (*nn.LayerNorm)(nil), (*nn.RMSNorm)(nil), (*nn.BatchNorm)(nil), (*nn.GroupNorm)(nil),
		(*nn.LSTM)(nil), (*nn.GRU)(nil), nn.Activation(nil), new(nn.Linear), new(nn.Embedding), new(nn.LayerNorm), new(nn.RMSNorm),
		new(nn.BatchNorm), new(nn.GroupNorm), new(nn.LSTM), new(nn.GRU),
	} {
		_, err := tensor.Run(train(l), x)
		assert.Error(t, err, "%T", l)
	}
	for name, c := range twins() {
		assert.Error(t, c.forward(nil, tensors{nil, nil, nil}).Err(), name)
	}
}

func TestBadLossesAndInitialisersAreErrors(t *testing.T) {
	x, labels := tensor.Ones(2, 3), tensor.Arange(2)
	for want, y := range map[string]*tensor.Tensor{
		"integer labels":            nn.CrossEntropy(x, tensor.Arange(3)),
		"or probabilities":          nn.CrossEntropy(x, tensor.Ones(2)),
		"at least one class":        nn.NLL(tensor.Ones(2, 0), labels),
		"smoothing 2":               nn.CrossEntropy(x, labels, nn.LabelSmoothing(2)),
		"one weight for each class": nn.CrossEntropy(x, labels, nn.ClassWeights(tensor.Ones(2))),
		"is nil":                    nn.CrossEntropy(x, labels, nn.ClassWeights(nil)),
		`"IgnoreIndex" does not`:    nn.MSE(x, x, nn.IgnoreIndex(0)),
		`"" does not apply`:         nn.L1(x, x, nn.LossOption{}),
		"same shape":                nn.MSE(tensor.Ones(2, 1), tensor.Ones(2)),
		"threshold is -1":           nn.Huber(x, x, -1),
		"[out, in, ...]":            nn.XavierNormal(1, 3),
		"from [2, 1)":               nn.Uniform(2, 1, 3),
		"cannot be -1":              nn.Normal(-1, 3),
	} {
		assert.ErrorContains(t, y.Err(), want)
	}
}
