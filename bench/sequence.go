package main

import (
	"math"
	"slices"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

// embeddingGradient is the gradient of a table; Sizes are the tokens, the table's rows and its width.
func embeddingGradient(w workload, via string) (*job, error) {
	tokens, count, width := w.Sizes[0], w.Sizes[1], w.Sizes[2]
	table, ids, scale := tensor.Normal(count, width), tensor.Integers(0, int64(count), tokens), tensor.Normal(tokens, width)
	return arrayJob(via, []*tensor.Tensor{table, ids, scale}, func(in []*tensor.Tensor) *tensor.Tensor {
		return tensor.Grad(in[0].Take(0, in[1]).Tanh().Mul(in[2]).Sum(), in[0])[0]
	}, func(y *tensor.Tensor) error {
		rows := scattered(count, samples)
		return expect(y.Take(0, tensor.From(rows)), tolerances[tensor.Float32], func(in [][]float64) []float64 {
			want := make([]float64, len(in[0]))
			for token, id := range in[1] {
				row := slices.Index(rows, int(id))
				for j := 0; j < width && row >= 0; j++ {
					want[row*width+j] += in[2][token*width+j] / math.Pow(math.Cosh(in[0][row*width+j]), 2)
				}
			}
			return want
		}, table.Take(0, tensor.From(rows)), ids, scale)
	})
}

// lstm is an LSTM's outputs or, if Op is "grad", the gradients of their sum for the input and
// the weights. Sizes are the time steps, the batch, the input's width and the state's.
func lstm(w workload, via string) (*job, error) {
	model, x := nn.NewLSTM(w.Sizes[2], w.Sizes[3], nn.RecurrentConfig{}), tensor.Normal(w.Sizes[:3]...)
	parameters := nn.Parameters(model)
	run := runner(via, func(tx *tensor.Tx, x *tensor.Tensor) (results [5]*tensor.Tensor) {
		if results[0] = model.Forward(tx, x); w.Op == "grad" {
			leaves := []*tensor.Tensor{x}
			for _, p := range parameters {
				leaves = append(leaves, tx.Get(p))
			}
			copy(results[:], tensor.Grad(results[0].Sum(), leaves...))
		}
		return results
	})
	return checked(func() (*tensor.Tensor, error) {
		results, err := run(x)
		for _, t := range results[1:] {
			drop(t)
		}
		return results[0], err
	}, func(y *tensor.Tensor) error {
		// The batch's last sequence is checked: all its outputs, or samples of its gradient.
		weights := model.Weights
		inputs := append(tensor.Snapshot(weights["weight_ih_l0"], weights["weight_hh_l0"], weights["bias_ih_l0"], weights["bias_hh_l0"]), x.Index(1, -1))
		if w.Op != "grad" {
			return expect(y.Index(1, -1), tolerances[tensor.Float32], plainLSTM, inputs...)
		}
		picked := scattered(w.Sizes[0]*w.Sizes[2], 8)
		return expect(at(y.Index(1, -1), picked), tolerances[tensor.Float32], func(in [][]float64) (want []float64) {
			base := sum(plainLSTM(in))
			for _, k := range picked {
				in[4][k] += nudge
				want = append(want, (sum(plainLSTM(in))-base)/nudge)
				in[4][k] -= nudge
			}
			return want
		}, inputs...)
	}), tensor.Eval(x)
}

// plainLSTM takes the two weights, the two biases and one sequence.
func plainLSTM(in [][]float64) (outputs []float64) {
	hidden := len(in[2]) / 4
	h, c, gates := make([]float64, hidden), make([]float64, hidden), make([]float64, 4*hidden)
	for x := range slices.Chunk(in[4], len(in[0])/len(gates)) {
		for k := range gates {
			gates[k] = dot(x, in[0][k*len(x):]) + dot(h, in[1][k*hidden:]) + in[2][k] + in[3][k]
		}
		for k := range h {
			c[k] = sigmoid(gates[hidden+k])*c[k] + sigmoid(gates[k])*math.Tanh(gates[2*hidden+k])
			h[k] = sigmoid(gates[3*hidden+k]) * math.Tanh(c[k])
		}
		outputs = append(outputs, h...)
	}
	return outputs
}
