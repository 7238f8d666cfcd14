package main

import (
	"github.com/weft/weft/internal/transformer"
	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

// generate appends count tokens. The model reads each token once, and keeps its keys and values in a cache.
func generate(model *transformer.Model, sampler nn.Sampler, tokens []int32, count int) ([]int32, error) {
	type input struct{ IDs, Position *tensor.Tensor }
	length := model.Config.Length
	cache := model.NewCache(tensor.Float32, 1, length)
	next := tensor.Compile(func(tx *tensor.Tx, in input) *tensor.Tensor {
		return sampler.Sample(tx, model.Next(tx, in.IDs, in.Position, cache))
	})
	unread, position := len(tokens), 0
	for range count {
		if position+unread > length { // the cache is full, so start again from the latest half
			unread, position = (length+1)/2, 0
		}
		picked, err := next.Run(input{tensor.From(tokens[len(tokens)-unread:], 1, unread), tensor.Scalar(position)})
		if err != nil {
			return nil, err
		}
		token, err := tensor.Item[int64](picked)
		if err != nil {
			return nil, err
		}
		tokens, unread, position = append(tokens, int32(token)), 1, position+unread
	}
	return tokens, nil
}
