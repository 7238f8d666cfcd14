package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/weft/weft/examples/generate/tokenizer"
	"github.com/weft/weft/internal/transformer"
	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

var ggufLayout = layout{
	tokens: "token_embd", norm: "output_norm", head: "output", block: "blk.%s.",
	inBlock: map[string][]string{
		"norm1": {"attn_norm"}, "qkv": {"attn_q", "attn_k", "attn_v"}, "out": {"attn_output"},
		"norm2": {"ffn_norm"}, "up": {"ffn_gate", "ffn_up"}, "down": {"ffn_down"},
	},
}

func openGGUF(path string) (*source, error) {
	tensors, metadata, err := tensorio.ReadGGUF(path)
	if err != nil {
		return nil, err
	}
	s, err := ggufSource(tensors, metadata)
	if err != nil {
		return nil, about(path, err)
	}
	s.tokenizer = func() (*tokenizer.Tokenizer, error) {
		t, err := tokenizer.FromGGUF(metadata)
		return t, about(path, err)
	}
	return s, nil
}

func ggufSource(tensors map[string]*tensor.Tensor, metadata map[string]any) (*source, error) {
	m, embeddings := &settings{values: metadata}, tensors[ggufLayout.tokens+".weight"]
	switch architecture := metadata["general.architecture"]; {
	case m.integer("split.count", 1) > 1:
		return nil, errors.New("it is one file of a split model; join them with llama-gguf-split --merge")
	case architecture != "llama":
		return nil, fmt.Errorf("the architecture %v is not supported; a GGUF file must be llama", architecture)
	case m.integer("llama.expert_count", 0) > 0:
		return nil, errors.New("a mixture of experts (llama.expert_count) is not supported")
	case metadata["llama.attention.causal"] == false:
		return nil, errors.New("a model whose llama.attention.causal is false is not supported")
	case m.number("llama.rope.scaling.attn_factor", 1) != 1:
		return nil, errors.New("a llama.rope.scaling.attn_factor other than 1 is not supported")
	case embeddings.Rank() != 2:
		return nil, errors.New("it has no matrix token_embd.weight, so it is not a whole model")
	}
	s := &source{
		config: transformer.Config{
			Llama: true, Vocabulary: embeddings.Dim(0), Length: m.integer("llama.context_length", required),
			Layers: m.integer("llama.block_count", required), Width: m.integer("llama.embedding_length", required),
			Hidden: m.integer("llama.feed_forward_length", required), Heads: m.integer("llama.attention.head_count", required),
			KVHeads: m.integer("llama.attention.head_count_kv", 0), HeadSize: m.integer("llama.attention.key_length", 0),
			Eps: m.number("llama.attention.layer_norm_rms_epsilon", required),
		},
		layout:  ggufLayout,
		start:   m.tokens("bos"),
		ends:    append(m.tokens("eos", "eot", "eom"), namedEnds(metadata)...),
		weights: func() (map[string]*tensor.Tensor, error) { return tensors, nil },
	}
	if m.err != nil {
		return nil, m.err
	}
	return s, setGGUFRotary(s, m, tensors)
}

// namedEnds finds end tokens by their text, as llama.cpp does: a file keeps only one of a model's eos_token_ids.
func namedEnds(metadata map[string]any) (ends []int) {
	pieces, _ := metadata["tokenizer.ggml.tokens"].([]string)
	for token, piece := range pieces {
		switch piece {
		case "<|end_of_text|>", "<|endoftext|>", "<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|end|>":
			ends = append(ends, token)
		}
	}
	return ends
}

func setGGUFRotary(s *source, m *settings, tensors map[string]*tensor.Tensor) error {
	slowdown := 1.0
	switch scaling := m.values["llama.rope.scaling.type"]; scaling {
	case nil, "linear":
		slowdown = cmp.Or(m.number("llama.rope.scaling.factor", m.number("llama.rope.scale_linear", 0)), 1)
	case "none":
	default:
		return fmt.Errorf("the llama.rope.scaling.type %v is not supported, only linear", scaling)
	}
	if err := s.setRotary(m.number("llama.rope.freq_base", 10000), slowdown); err != nil {
		return err
	}
	size, rotary := s.config.HeadSize, &s.config.Rotary
	if turned := m.integer("llama.rope.dimension_count", size); turned != size {
		return fmt.Errorf("a llama.rope.dimension_count of %d for heads of %d is not supported", turned, size)
	}
	rotary.Interleaved = true
	// Llama 3's scaling is stored as a divisor for each frequency.
	if divisors := tensors["rope_freqs.weight"]; divisors != nil {
		if !slices.Equal(divisors.Shape(), []int{size / 2}) {
			return fmt.Errorf("rope_freqs.weight has shape %v, but heads of %d need [%d]", divisors.Shape(), size, size/2)
		}
		rotary.Frequencies = rotary.Frequencies.Div(divisors)
		delete(tensors, "rope_freqs.weight")
	}
	return m.err
}

// settings reads numbers of any stored type from metadata, and keeps the first error.
type settings struct {
	values map[string]any
	err    error
}

// required is the default of a key that has none.
const required = -1

func (m *settings) number(key string, otherwise float64) float64 {
	switch v := reflect.ValueOf(m.values[key]); {
	case v.IsValid() && v.CanConvert(reflect.TypeFor[float64]()):
		return v.Convert(reflect.TypeFor[float64]()).Float()
	case v.IsValid():
		m.err = cmp.Or(m.err, fmt.Errorf("%s is a %v, where only a number is supported", key, v.Type()))
	case otherwise == required:
		m.err = cmp.Or(m.err, fmt.Errorf("its metadata has no %s", key))
	}
	return otherwise
}

func (m *settings) integer(key string, otherwise int) int {
	v := m.number(key, float64(otherwise))
	if v != math.Trunc(v) || v < 0 || v > math.MaxUint32 {
		m.err = cmp.Or(m.err, fmt.Errorf("%s cannot be %v", key, v))
	}
	return int(v)
}

// tokens returns those of the special tokens that the model has.
func (m *settings) tokens(names ...string) (tokens []int) {
	for _, name := range names {
		if key := "tokenizer.ggml." + name + "_token_id"; m.values[key] != nil {
			tokens = append(tokens, m.integer(key, required))
		}
	}
	return tokens
}
