package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/internal/transformer"
	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
)

// plainTransformer is the reference. Plain Go would take minutes at these sizes,
// so it is textbook formulas in float32 array ops, for one sequence, with nothing from package nn.
type plainTransformer struct {
	transformer.Config
	weight       func(name string) *tensor.Tensor
	keys, values []*tensor.Tensor // of each layer, [heads, position, size]
}

func (p *plainTransformer) linear(name string, x *tensor.Tensor) *tensor.Tensor {
	y := x.MatMul(p.weight(name + ".weight").T())
	if p.Llama {
		return y
	}
	return y.Add(p.weight(name + ".bias"))
}

func (p *plainTransformer) norm(name string, x *tensor.Tensor) *tensor.Tensor {
	if !p.Llama {
		x = x.Sub(x.MeanKeep(-1))
	}
	y := x.Div(x.Square().MeanKeep(-1).AddScalar(p.Eps).Sqrt()).Mul(p.weight(name + ".weight"))
	if p.Llama {
		return y
	}
	return y.Add(p.weight(name + ".bias"))
}

func (p *plainTransformer) rotate(x, positions *tensor.Tensor) *tensor.Tensor {
	angles := positions.Mul(tensor.Scalar(float64(rotaryBase)).Pow(tensor.Arange(p.HeadSize / 2).MulScalar(-2).DivScalar(float64(p.HeadSize))))
	h, cos, sin := x.Chunk(-1, 2), angles.Cos(), angles.Sin()
	return tensor.Concat(-1, h[0].Mul(cos).Sub(h[1].Mul(sin)), h[1].Mul(cos).Add(h[0].Mul(sin)))
}

// forward returns the logits of ids, which come after p's keys and values, and appends theirs.
func (p *plainTransformer) forward(ids *tensor.Tensor) *tensor.Tensor {
	start, n := p.keys[0].Dim(1), ids.Size()
	x, positions := p.weight("tokens.weight").Take(0, ids), tensor.Arange(n).AddScalar(float64(start)).Reshape(n, 1)
	if !p.Llama {
		x = x.Add(p.weight("positions.weight").Slice(0, start, start+n))
	}
	future := tensor.Full(tensor.Float32, math.Inf(-1), n, start+n).Triu(start + 1)
	for i := range p.Layers {
		block, group := fmt.Sprintf("blocks.%d.", i), p.Heads/p.KVHeads
		qkv := p.linear(block+"qkv", p.norm(block+"norm1", x)).Reshape(n, -1, p.HeadSize).SwapAxes(0, 1).Split(0, p.Heads, p.KVHeads, p.KVHeads)
		if p.Llama {
			qkv[0], qkv[1] = p.rotate(qkv[0], positions), p.rotate(qkv[1], positions)
		}
		p.keys[i], p.values[i] = tensor.Concat(1, p.keys[i], qkv[1]), tensor.Concat(1, p.values[i], qkv[2])
		scores := qkv[0].MatMul(p.keys[i].Repeat(0, group).T()).DivScalar(math.Sqrt(float64(p.HeadSize))).Add(future)
		x = x.Add(p.linear(block+"out", scores.Softmax(-1).MatMul(p.values[i].Repeat(0, group)).SwapAxes(0, 1).Reshape(n, -1)))
		h := p.linear(block+"up", p.norm(block+"norm2", x))
		if p.Llama {
			halves := h.Chunk(-1, 2)
			h = halves[0].Mul(halves[0].Sigmoid()).Mul(halves[1])
		} else {
			h = h.Mul(h.Add(h.PowScalar(3).MulScalar(0.044715)).MulScalar(math.Sqrt(2 / math.Pi)).Tanh().AddScalar(1)).DivScalar(2)
		}
		x = x.Add(p.linear(block+"down", h))
	}
	return p.norm("norm", x).MatMul(p.weight("tokens.weight").T())
}

func newPlainTransformer(tx *tensor.Tx, model *transformer.Model) *plainTransformer {
	c, state := model.Config, nn.State(model)
	none := slices.Repeat([]*tensor.Tensor{tensor.Zeros(c.KVHeads, 0, c.HeadSize)}, c.Layers)
	return &plainTransformer{c, func(name string) *tensor.Tensor { return tx.Get(state[name]).Cast(tensor.Float32) }, none, slices.Clone(none)}
}

// compareWhole requires the Euclidean distance between each pair of tensors to be small beside the wanted one's length.
func compareWhole(what string, got, want []*tensor.Tensor, tolerance float64) error {
	distances := make([]*tensor.Tensor, len(want))
	for i, w := range want {
		distances[i] = got[i].Sub(w).Square().Sum().Div(w.Square().Sum()).Sqrt()
	}
	values, err := tensor.Read[float64](tensor.Stack(0, distances...))
	for i, distance := range values {
		if distance > tolerance || math.IsNaN(distance) {
			return fmt.Errorf("%s %d is off by %.3g of its size", what, i, distance)
		}
	}
	return err
}

// checkTransformerStep checks the loss, all of each gradient, and samples of the update. The
// step runs at full size, but every sequence except the last gets the ignored label.
func checkTransformerStep(w workload, model *transformer.Model, opt *optim.Optimizer, data batch, run func(batch) (*tensor.Tensor, error)) error {
	parameters, rule, tolerance := nn.Parameters(model), firstSteps[w.Optimizer], tolerances[w.dtype()]
	sampled := func(ts []*tensor.Tensor) *tensor.Tensor {
		picks := make([]*tensor.Tensor, len(ts))
		for i, t := range ts {
			picks[i] = at(t, scattered(t.Size(), 8))
		}
		return tensor.Concat(0, picks...)
	}
	want, err := tensor.Run(func(tx *tensor.Tx, b batch) []*tensor.Tensor {
		var weights []*tensor.Tensor
		for _, p := range parameters {
			weights = append(weights, tx.Get(p))
		}
		logits := newPlainTransformer(tx, model).forward(b.X.Index(0, -1))
		loss := logits.LogSumExpKeep(-1).Sub(logits.TakeAlong(-1, b.Labels.Index(0, -1).ExpandDims(-1))).Mean()
		return append([]*tensor.Tensor{loss, sampled(weights)}, tensor.Grad(loss, weights...)...)
	}, data)
	if err != nil {
		return err
	}
	loss, err := run(batch{data.X, data.Labels.Slice(0, -1, tensor.End).Pad(0, data.Labels.Dim(0)-1, 0, -100)})
	if err != nil {
		return err
	}
	state, gradients := opt.State(), make([]*tensor.Tensor, len(parameters))
	for i := range gradients {
		gradients[i] = state[fmt.Sprint(i, ".", rule.moment)].Snapshot().MulScalar(rule.gradient(1, 1))
	}
	values, err := read(loss, want[0], want[1], sampled(tensor.Snapshot(parameters...)), sampled(gradients))
	if err != nil {
		return err
	}
	if err := compare("the loss", values[0], values[1], tolerance/10); err != nil {
		return err
	}
	if err := compareWhole("the gradient of parameter", gradients, want[2:], tolerance); err != nil {
		return err
	}
	var changes, wantChanges []float64
	for i, old := range values[2] {
		changes, wantChanges = append(changes, values[3][i]-old), append(wantChanges, rule.change(values[4][i], old))
	}
	return compare("the update", changes, wantChanges, 2e-3)
}

// checkDecoding checks, for the last sequence, what a step that feeds ids at a position writes to
// each layer's cache, that it leaves the rest alone, and that its token has the highest logit.
func checkDecoding(w workload, model *transformer.Model, cache transformer.Cache, ids *tensor.Tensor, position int, step func() (*tensor.Tensor, error)) error {
	contents := func() *tensor.Tensor {
		caches := make([]*tensor.Tensor, 2*len(cache))
		for i, c := range cache {
			caches[i], caches[len(cache)+i] = c.Keys.Snapshot().Index(0, -1), c.Values.Snapshot().Index(0, -1)
		}
		return tensor.Stack(0, caches...)
	}
	before, end := contents(), position+ids.Dim(1)
	want, err := tensor.Run(func(tx *tensor.Tx, _ struct{}) []*tensor.Tensor {
		p, past := newPlainTransformer(tx, model), before.Slice(2, 0, position).Unstack(0)
		p.keys, p.values = past[:len(cache)], past[len(cache):]
		logits := p.forward(ids.Index(0, -1)).Index(0, -1)
		return []*tensor.Tensor{logits, tensor.Stack(0, slices.Concat(p.keys, p.values)...).Slice(2, position, end)}
	}, struct{}{})
	if err != nil {
		return err
	}
	token, err := step()
	if err != nil {
		return err
	}
	after, logits, tolerance := contents(), want[0], tolerances[w.dtype()]
	if err := compareWhole("the new rows of cache", after.Slice(2, position, end).Unstack(0), want[1].Unstack(0), tolerance); err != nil {
		return err
	}
	changed := after.NotEqual(before)
	values, err := read(changed.Sum().Sub(changed.Slice(2, position, end).Sum()), logits.Take(0, token.Index(0, -1)), logits.Max())
	if err != nil {
		return err
	}
	if changed := values[0][0]; changed > 0 {
		return fmt.Errorf("%.0f elements of the cache's other rows changed", changed)
	}
	return compare("the logit of the chosen token", values[1], values[2], tolerance)
}
