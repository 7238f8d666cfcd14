package main

import (
	"github.com/weft/weft/internal/transformer"
	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

// In these workloads Op is gpt2 or llama, and Sizes are the layers, the head size, the batch, the
// length, the heads of keys, the heads of queries for each of those, the hidden width and the vocabulary.

const rotaryBase = 500000

func newTransformer(w workload, weights tensor.DType) (model *transformer.Model, batch int, err error) {
	s := w.Sizes
	c := transformer.Config{
		Layers: s[0], Length: s[3], KVHeads: s[4], Heads: s[4] * s[5], Width: s[4] * s[5] * s[1], Hidden: s[6], Vocabulary: s[7],
		Llama: w.Op == "llama", Rotary: nn.NewRotary(s[1], rotaryBase),
	}
	model, err = transformer.New(c, weights)
	return model, s[2], err
}

// transformerTraining is a step with float32 weights and activations of DType.
func transformerTraining(w workload, via string) (*job, error) {
	model, sequences, err := newTransformer(w, tensor.Float32)
	if err != nil {
		return nil, err
	}
	opt, c := optimizers[w.Optimizer](nn.Parameters(model)), model.Config
	data := batch{tensor.Integers(0, int64(c.Vocabulary), sequences, c.Length), tensor.Integers(0, int64(c.Vocabulary), sequences, c.Length)}
	run := runner(via, func(tx *tensor.Tx, b batch) *tensor.Tensor {
		tx.SetPrecision(w.dtype())
		loss := nn.CrossEntropy(model.Forward(tx, b.X), b.Labels)
		opt.Minimize(tx, loss)
		return loss
	})
	return &job{
		step:  func() (*tensor.Tensor, error) { return run(data) },
		check: func() error { return checkTransformerStep(w, model, opt, data, run) },
	}, tensor.Eval(data.X, data.Labels)
}

// decoding picks the successor of a token, all in DType. That is the next step's token. Its position is a ninth
// size or, if there is none or that is past the end, the cache's last.
func decoding(w workload, via string) (*job, error) {
	model, sequences, err := newTransformer(w, w.dtype())
	if err != nil {
		return nil, err
	}
	place := model.Config.Length - 1
	if len(w.Sizes) > 8 {
		place = min(place, w.Sizes[8])
	}
	cache := noisyCache(w, model, sequences)
	token, position := tensor.NewVar(tensor.Full(tensor.Int64, 1, sequences, 1)), tensor.From([]int{place})
	run := runner(via, func(tx *tensor.Tx, position *tensor.Tensor) *tensor.Tensor {
		next := nn.Sampler{}.Sample(tx, model.Decode(tx, tx.Get(token), position, cache))
		tx.Set(token, next)
		return next
	})
	step := func() (*tensor.Tensor, error) { return run(position) }
	return &job{step, func() error { return checkDecoding(w, model, cache, token.Snapshot(), place, step) }}, nil
}

// prompting writes a prompt to the start of a cache and picks its successor, all in DType. A ninth size is its length.
func prompting(w workload, via string) (*job, error) {
	model, sequences, err := newTransformer(w, w.dtype())
	if err != nil {
		return nil, err
	}
	c, cache := model.Config, noisyCache(w, model, sequences)
	prompt, position := tensor.Integers(0, int64(c.Vocabulary), sequences, min(w.Sizes[8], c.Length)), tensor.From([]int{0})
	run := runner(via, func(tx *tensor.Tx, in [2]*tensor.Tensor) *tensor.Tensor {
		return nn.Sampler{}.Sample(tx, model.Next(tx, in[0], in[1], cache))
	})
	step := func() (*tensor.Tensor, error) { return run([2]*tensor.Tensor{prompt, position}) }
	return &job{step, func() error { return checkDecoding(w, model, cache, prompt, 0, step) }}, tensor.Eval(prompt)
}

func noisyCache(w workload, model *transformer.Model, sequences int) transformer.Cache {
	c := model.Config
	noise := func() *tensor.Var {
		return tensor.NewVar(tensor.NormalOf(w.dtype(), sequences, c.KVHeads, c.Length, c.HeadSize))
	}
	cache := make(transformer.Cache, c.Layers)
	for i := range cache {
		cache[i] = nn.KVCache{Keys: noise(), Values: noise()}
	}
	return cache
}
