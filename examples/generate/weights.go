package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weft/weft/internal/transformer"
	"github.com/weft/weft/tensor"
)

// layout says where a format keeps each layer of the model.
type layout struct {
	tokens, positions, norm, head string
	block                         string              // the prefix of a block's names, with %s for its number
	inBlock                       map[string][]string // several are stacked
	transposed                    bool                // whether a block's matrices are [in, out]
}

// sources returns the stored names of one of the model's weights, such as blocks.0.qkv.weight.
func (l layout) sources(name string) (stored []string) {
	parts := strings.Split(name, ".")
	suffix := "." + parts[len(parts)-1]
	if parts[0] != "blocks" {
		return []string{map[string]string{"tokens": l.tokens, "positions": l.positions, "norm": l.norm, "head": l.head}[parts[0]] + suffix}
	}
	for _, layer := range l.inBlock[parts[2]] {
		stored = append(stored, fmt.Sprintf(l.block, parts[1])+layer+suffix)
	}
	return stored
}

var floatTypes = map[string]tensor.DType{"float32": tensor.Float32, "bf16": tensor.BF16, "f16": tensor.F16}

// load builds the model in one of floatTypes or, by default, in the type of its embeddings.
// Every stored tensor must be used, or the model would be one that this program does not know.
func (s *source) load(dtype string) (*transformer.Model, error) {
	stored, err := s.weights()
	if err != nil {
		return nil, err
	}
	config, tokens, head := s.config, s.layout.tokens+".weight", s.layout.head+".weight"
	if !config.Untied && stored[tokens] == nil && stored[head] != nil { // a tied weight may have either name
		stored[tokens] = stored[head]
		delete(stored, head)
	}
	config.Untied = config.Untied || stored[head] != nil
	d, chosen := floatTypes[dtype]
	if !chosen && stored[tokens] != nil {
		d = stored[tokens].DType()
	}

	var failure error // plainer than what Build would make of it
	model, err := transformer.Build(config, func(name string, shape ...int) (weight *tensor.Tensor) {
		weight, failure = s.layout.take(stored, name, d, shape)
		return weight
	})
	switch {
	case failure != nil:
		return nil, failure
	case err == nil && len(stored) > 0:
		return nil, fmt.Errorf("the model has no use for %d of the stored tensors, such as %q", len(stored), slices.Min(slices.Collect(maps.Keys(stored))))
	}
	return model, err
}

// take makes a weight and forgets its sources, so that a model is never held twice.
func (l layout) take(stored map[string]*tensor.Tensor, name string, d tensor.DType, shape []int) (*tensor.Tensor, error) {
	sources := l.sources(name)
	parts, shapes := make([]*tensor.Tensor, len(sources)), make([][]int, len(sources))
	for i, source := range sources {
		part := stored[source]
		delete(stored, source)
		switch {
		case part == nil:
			return nil, fmt.Errorf("the tensor %s is missing", source)
		case !part.DType().IsFloat():
			return nil, fmt.Errorf("the tensor %s is %v, but weights must be floats", source, part.DType())
		case l.transposed && strings.HasPrefix(name, "blocks.") && part.Rank() == 2:
			part = part.T()
		}
		parts[i], shapes[i] = part.Cast(d), part.Shape()
	}
	weight := parts[0]
	if len(parts) > 1 {
		weight = tensor.Concat(0, parts...)
	}
	if weight.Err() != nil || !slices.Equal(weight.Shape(), shape) {
		return nil, fmt.Errorf("the tensors %v have shapes %v, but the model's sizes need %v", sources, shapes, shape)
	}
	return weight, tensor.Eval(weight)
}
