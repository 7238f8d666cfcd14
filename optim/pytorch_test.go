package optim_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
)

type (
	vars    = []*tensor.Var
	tensors = []*tensor.Tensor
	options = []optim.Option
)

// twin is our side of a case in testdata/trajectories.py.
type twin struct {
	make          func(vars, float64, ...optim.Option) *optim.Optimizer
	options       options
	lr            float64
	clip          func(tensors) tensors
	batches, thaw int
}

func scheduled(s optim.Schedule) twin {
	return twin{make: optim.NewSGD, options: options{optim.Scheduled(s)}}
}

var twins = map[string]twin{
	"sgd":          {make: optim.NewSGD},
	"sgd_momentum": {make: optim.NewSGD, options: options{optim.Momentum(0.9), optim.Dampening(0.2), optim.WeightDecay(0.1)}},
	"sgd_nesterov": {make: optim.NewSGD, options: options{optim.Momentum(0.8), optim.Nesterov()}},
	"adam":         {make: optim.NewAdam},
	"adam_options": {make: optim.NewAdam, options: options{optim.Betas(0.8, 0.9), optim.Eps(1e-3), optim.WeightDecay(0.1), optim.AMSGrad()}},
	"adam_thawed":  {make: optim.NewAdam, thaw: 20},
	"adamw":        {make: optim.NewAdamW},
	"adamw_decay":  {make: optim.NewAdamW, options: options{optim.WeightDecay(0.5)}},
	"rmsprop":      {make: optim.NewRMSprop, lr: 0.01},
	"rmsprop_options": {make: optim.NewRMSprop, lr: 0.01,
		options: options{optim.Alpha(0.9), optim.Momentum(0.5), optim.Centered(), optim.WeightDecay(0.1)}},
	"clip_norm":   {make: optim.NewSGD, clip: func(g tensors) tensors { g, _ = optim.ClipNorm(g, 3); return g }},
	"clip_value":  {make: optim.NewSGD, clip: func(g tensors) tensors { return optim.ClipValue(g, 0.7) }},
	"accumulate":  {make: optim.NewSGD, batches: 3},
	"step_decay":  scheduled(optim.StepDecay(7, 0.5)),
	"exponential": scheduled(optim.Exponential(0.95)),
	"linear":      scheduled(optim.Linear(30, 1, 0.2)),
	"warm_cosine": scheduled(optim.Warmup(10, optim.Cosine(40, 0.1))),
}

type trainer struct {
	twin
	parameters vars
	opt        *optim.Optimizer
	sums       *optim.Accumulator
	step       *tensor.Func[input, struct{}]
}

type input struct {
	Batch          *tensor.Tensor
	Update, Thawed bool // Thawed gives each state of the bias a trace of its own
}

func (c twin) start() *trainer {
	p := vars{tensor.NewVar(tensor.From([]float32{0.5, -1, 1.5, 0.25}, 2, 2)), tensor.NewVar(tensor.Scalar(float32(-0.75)))}
	if c.lr == 0 {
		c.lr = 0.02
	}
	r := &trainer{twin: c, parameters: p, opt: c.make(p, c.lr, c.options...), sums: optim.NewAccumulator(p)}
	r.step = tensor.Compile(func(tx *tensor.Tx, in input) (none struct{}) {
		x := tensor.Arange(6).Reshape(3, 2).Add(in.Batch).Sin()
		loss := x.MatMul(tx.Get(p[0])).Tanh().Add(tx.Get(p[1])).SubScalar(0.5).Square().Sum()
		switch {
		case c.clip != nil:
			r.opt.Step(tx, c.clip(optim.Gradients(tx, loss, p)))
		case c.batches == 0:
			r.opt.Minimize(tx, loss)
		default:
			if r.sums.Add(tx, loss); in.Update {
				r.opt.Step(tx, r.sums.Take(tx))
			}
		}
		return none
	})
	return r
}

// train runs some batches, and returns the parameters.
func (r *trainer) train(t *testing.T, first, end int) []float64 {
	for batch := first; batch < end; batch++ {
		r.parameters[1].SetFrozen(batch < r.thaw)
		_, err := r.step.Run(input{tensor.Scalar(batch), (batch+1)%max(r.batches, 1) == 0, batch >= r.thaw})
		require.NoError(t, err)
	}
	return append(values(t, r.parameters[0]), values(t, r.parameters[1])...)
}

func values(t *testing.T, v *tensor.Var) []float64 {
	t.Helper()
	elements, err := tensor.Read[float64](v.Snapshot())
	require.NoError(t, err)
	return elements
}

func TestFiftyStepsFollowPyTorch(t *testing.T) {
	data, err := os.ReadFile("testdata/pytorch.json")
	require.NoError(t, err)
	var want map[string][]float64
	require.NoError(t, json.Unmarshal(data, &want))
	require.Len(t, want, len(twins))
	for name, c := range twins {
		t.Run(name, func(t *testing.T) {
			var got []float64
			r, stretch := c.start(), 10*max(c.batches, 1)
			for i := range 5 {
				got = append(got, r.train(t, i*stretch, (i+1)*stretch)...)
			}
			assert.InDeltaSlice(t, want[name], got, 1e-5)
		})
	}
}
