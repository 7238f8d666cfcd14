package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/optim"
	"github.com/weft/weft/tensor"
)

// referenceWork is about how many weights a reference may visit, over all its rows.
const referenceWork = 100_000_000

// plainMLP is a model in plain Go, which handles one row at a time.
type plainMLP struct {
	parameters [][]float32 // each layer's weight, then its bias
	activation func(float64) float64
	rows       []int // of the batch: as many as there is time for
}

func newPlainMLP(w workload, model nn.Sequential) (*plainMLP, error) {
	m, size := &plainMLP{activation: activations[w.Op].reference}, 0
	for _, t := range tensor.Snapshot(nn.Parameters(model)...) {
		values, err := tensor.Read[float32](t)
		if err != nil {
			return nil, err
		}
		m.parameters, size = append(m.parameters, values), size+len(values)
	}
	m.rows = scattered(w.Sizes[0], min(referenceWork/size, 256))
	return m, nil
}

// pass holds each layer's input, its output before the activation, and the loss's gradient for that.
type pass struct{ inputs, outputs, gradients [][]float64 }

func (p *pass) logits() []float64 { return p.outputs[len(p.outputs)-1] }

func (m *plainMLP) forward(x []float64) *pass {
	p := new(pass)
	for layer := range slices.Chunk(m.parameters, 2) {
		y := make([]float64, len(layer[1]))
		for o := range y {
			total := float64(layer[1][o])
			for i, weight := range layer[0][o*len(x):][:len(x)] {
				total += float64(weight) * x[i]
			}
			y[o] = total
		}
		p.inputs, p.outputs, x = append(p.inputs, x), append(p.outputs, y), mapped(y, m.activation)
	}
	return p
}

const nudge = 1e-7

func (m *plainMLP) backward(p *pass, label int) (loss float64) {
	g := softmax(p.logits())
	loss, g[label] = -math.Log(g[label]), g[label]-1
	p.gradients = [][]float64{g}
	for layer := len(p.outputs) - 1; layer > 0; layer-- {
		before := make([]float64, len(p.inputs[layer]))
		for o, v := range g {
			for i, weight := range m.parameters[2*layer][o*len(before):][:len(before)] {
				before[i] += float64(weight) * v
			}
		}
		for i, y := range p.outputs[layer-1] {
			before[i] *= (m.activation(y+nudge) - m.activation(y-nudge)) / (2 * nudge)
		}
		g, p.gradients = before, slices.Insert(p.gradients, 0, before)
	}
	return loss
}

// gradient is that of element k of a parameter.
func (p *pass) gradient(parameter, k int) float64 {
	g, x := p.gradients[parameter/2], p.inputs[parameter/2]
	if parameter%2 == 1 {
		return g[k]
	}
	return g[k/len(x)] * x[k%len(x)]
}

// nearKink reports whether rounding could put some unit on the other side of ReLU's corner.
func (p *pass) nearKink() bool {
	return slices.ContainsFunc(slices.Concat(p.outputs...), func(y float64) bool { return math.Abs(y) < 1e-5 })
}

// reference is a model in plain Go.
type reference interface {
	train(x []float64, label int) example
}

// example is what a reference makes of one row of a batch.
type example struct {
	loss     float64
	nearKink bool
	gradient func(parameter, k int) float64
}

func (m *plainMLP) train(x []float64, label int) example {
	p := m.forward(x)
	return example{m.backward(p, label), p.nearKink(), p.gradient}
}

func checkForward(w workload, model nn.Sequential, x, y *tensor.Tensor) error {
	m, err := newPlainMLP(w, model)
	if err != nil {
		return err
	}
	rows := tensor.From(m.rows)
	return expect(y.Take(0, rows), tolerances[w.dtype()], func(in [][]float64) (want []float64) {
		for row := range slices.Chunk(in[0], x.Dim(1)) {
			want = append(want, m.forward(row).logits()...)
		}
		return want
	}, x.Take(0, rows))
}

// checkFirstStep checks the loss, and samples of each gradient and update. The step
// runs at full size, but the rows that the reference leaves out get the ignored label.
func checkFirstStep(w workload, model nn.Sequential, plain func(*plainMLP) reference, opt *optim.Optimizer, data batch, run func(batch) (*tensor.Tensor, error)) error {
	m, err := newPlainMLP(w, model)
	if err != nil {
		return err
	}
	in, err := read(data.X.Take(0, tensor.From(m.rows)), data.Labels)
	if err != nil {
		return err
	}
	var passes []example
	var losses []float64
	labels, width := slices.Repeat([]int64{-100}, w.Sizes[0]), data.X.Size()/w.Sizes[0]
	for i, row := range m.rows {
		if p := plain(m).train(in[0][i*width:][:width], int(in[1][row])); w.Op != "relu" || len(m.rows) == 1 || !p.nearKink {
			labels[row] = int64(in[1][row])
			passes, losses = append(passes, p), append(losses, p.loss)
		}
	}
	loss, err := run(batch{data.X, tensor.From(labels)})
	if err != nil {
		return err
	}
	if err := expect(loss, tolerances[w.dtype()], func([][]float64) []float64 { return []float64{mean(losses)} }); err != nil {
		return fmt.Errorf("the loss: %w", err)
	}
	return m.checkUpdates(w, nn.Parameters(model), opt.State(), passes)
}

// firstSteps say how to recover an optimizer's first gradient from a moment, and how that moves a parameter.
var firstSteps = map[string]struct {
	moment   string
	gradient func(moment, sign float64) float64
	change   func(g, p float64) float64
}{
	"adam":  {"exp_avg", tenfold, func(g, _ float64) float64 { return -adaptiveRate * g / (math.Abs(g) + 1e-8) }},
	"adamw": {"exp_avg", tenfold, func(g, p float64) float64 { return -adaptiveRate * (g/(math.Abs(g)+1e-8) + 0.01*p) }},
	"sgd":   {"momentum_buffer", func(m, _ float64) float64 { return m }, func(g, _ float64) float64 { return -sgdRate * g }},
	"rmsprop": {"square_avg", func(m, sign float64) float64 { return math.Copysign(10*math.Sqrt(m), sign) },
		func(g, _ float64) float64 { return -adaptiveRate * g / (math.Abs(g)/10 + 1e-8) }},
}

func tenfold(moment, _ float64) float64 { return 10 * moment }

func (m *plainMLP) checkUpdates(w workload, parameters []*tensor.Var, state map[string]*tensor.Var, passes []example) error {
	rule := firstSteps[w.Optimizer]
	var picks []*tensor.Tensor
	for i, p := range parameters {
		picked := scattered(len(m.parameters[i]), samples)
		picks = append(picks, at(p.Snapshot(), picked), at(state[fmt.Sprint(i, ".", rule.moment)].Snapshot(), picked))
	}
	values, err := read(picks...)
	if err != nil {
		return err
	}
	var changes, wantChanges []float64
	for i, before := range m.parameters {
		var gradients, wantGradients []float64
		for j, k := range scattered(len(before), samples) {
			want := 0.0
			for _, p := range passes {
				want += p.gradient(i, k) / float64(len(passes))
			}
			g, old := rule.gradient(values[2*i+1][j], want), float64(before[k])
			gradients, wantGradients = append(gradients, g), append(wantGradients, want)
			changes, wantChanges = append(changes, values[2*i][j]-old), append(wantChanges, rule.change(g, old))
		}
		if err := compare(fmt.Sprint("the gradient of parameter ", i), gradients, wantGradients, tolerances[w.dtype()]); err != nil {
			return err
		}
	}
	// A change is the difference of two float32 weights that are a thousand times its size.
	return compare("the update", changes, wantChanges, 2e-3)
}
