package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/internal/transformer"
)

type specialTokens struct {
	Start tokenList `json:"bos_token_id"`
	Ends  tokenList `json:"eos_token_id"`
}

// tokenList is written as null, a number or a list.
type tokenList []int

func (l *tokenList) UnmarshalJSON(text []byte) error {
	if text[0] != '[' && text[0] != 'n' {
		text = fmt.Appendf(nil, "[%s]", text)
	}
	return json.Unmarshal(text, (*[]int)(l))
}

// configSource reads a config.json.
func configSource(content []byte) (s *source, err error) {
	var common struct {
		specialTokens
		Type         string `json:"model_type"`
		Quantization any    `json:"quantization_config"`
		Causal       *bool  `json:"is_causal"`
	}
	switch err = json.Unmarshal(content, &common); {
	case err != nil:
	case common.Quantization != nil:
		err = errors.New("a quantization_config is not supported")
	case common.Causal != nil && !*common.Causal:
		err = errors.New("is_causal = false is not supported")
	case common.Type == "":
		err = errors.New("it has no model_type, which must be gpt2 or llama")
	case common.Type == "gpt2":
		s, err = gpt2Source(content)
	case common.Type == "llama":
		s, err = llamaSource(content)
	default:
		err = fmt.Errorf("the model_type %q is not supported, only gpt2 and llama", common.Type)
	}
	if err != nil {
		return nil, err
	}
	s.start, s.ends = common.Start, common.Ends
	return s, nil
}

var gpt2Layout = layout{
	tokens: "wte", positions: "wpe", norm: "ln_f", head: "lm_head", block: "h.%s.", transposed: true,
	inBlock: map[string][]string{
		"norm1": {"ln_1"}, "qkv": {"attn.c_attn"}, "out": {"attn.c_proj"},
		"norm2": {"ln_2"}, "up": {"mlp.c_fc"}, "down": {"mlp.c_proj"},
	},
}

func gpt2Source(content []byte) (*source, error) {
	c := struct {
		Vocabulary     int     `json:"vocab_size"`
		Length         int     `json:"n_positions"`
		Layers         int     `json:"n_layer"`
		Width          int     `json:"n_embd"`
		Hidden         int     `json:"n_inner"`
		Heads          int     `json:"n_head"`
		Eps            float64 `json:"layer_norm_epsilon"`
		Activation     string  `json:"activation_function"`
		Tied           bool    `json:"tie_word_embeddings"`
		Scaled         bool    `json:"scale_attn_weights"`
		ScaledByLayer  bool    `json:"scale_attn_by_inverse_layer_idx"`
		CrossAttention bool    `json:"add_cross_attention"`
		// transformers also takes the names that other models give these sizes, and prefers them.
		OtherLength int `json:"max_position_embeddings"`
		OtherLayers int `json:"num_hidden_layers"`
		OtherWidth  int `json:"hidden_size"`
		OtherHeads  int `json:"num_attention_heads"`
	}{Vocabulary: 50257, Length: 1024, Layers: 12, Width: 768, Heads: 12, Eps: 1e-5, Activation: "gelu_new", Tied: true, Scaled: true}
	err := json.Unmarshal(content, &c)
	c.Length, c.Layers = cmp.Or(c.OtherLength, c.Length), cmp.Or(c.OtherLayers, c.Layers)
	c.Width, c.Heads = cmp.Or(c.OtherWidth, c.Width), cmp.Or(c.OtherHeads, c.Heads)
	s := &source{layout: gpt2Layout, config: transformer.Config{
		Vocabulary: c.Vocabulary, Length: c.Length, Layers: c.Layers, Width: c.Width,
		Hidden: cmp.Or(c.Hidden, 4*c.Width), Heads: c.Heads, Eps: c.Eps, Untied: !c.Tied,
	}}
	return s, cmp.Or(err,
		supported("activation_function", c.Activation, "gelu_new", "gelu_pytorch_tanh", "gelu_fast"),
		supported("scale_attn_weights", c.Scaled, true),
		supported("scale_attn_by_inverse_layer_idx", c.ScaledByLayer, false),
		supported("add_cross_attention", c.CrossAttention, false))
}

var llamaLayout = layout{
	tokens: "embed_tokens", norm: "norm", head: "lm_head", block: "layers.%s.",
	inBlock: map[string][]string{
		"norm1": {"input_layernorm"}, "qkv": {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"}, "out": {"self_attn.o_proj"},
		"norm2": {"post_attention_layernorm"}, "up": {"mlp.gate_proj", "mlp.up_proj"}, "down": {"mlp.down_proj"},
	},
}

// rope is rope_parameters or, before version 5 of transformers, rope_scaling.
type rope struct {
	Type           string    `json:"rope_type"`
	OldType        string    `json:"type"`
	Base           float64   `json:"rope_theta"`
	Fraction       float64   `json:"partial_rotary_factor"`
	Factor         float64   `json:"factor"`
	Low            float64   `json:"low_freq_factor"`
	High           float64   `json:"high_freq_factor"`
	OriginalLength int       `json:"original_max_position_embeddings"`
	ByLayer        *struct{} `json:"full_attention"`
}

func llamaSource(content []byte) (*source, error) {
	c := struct {
		Vocabulary     int     `json:"vocab_size"`
		Length         int     `json:"max_position_embeddings"`
		Layers         int     `json:"num_hidden_layers"`
		Width          int     `json:"hidden_size"`
		Hidden         int     `json:"intermediate_size"`
		Heads          int     `json:"num_attention_heads"`
		KVHeads        int     `json:"num_key_value_heads"`
		HeadSize       int     `json:"head_dim"`
		Eps            float64 `json:"rms_norm_eps"`
		Activation     string  `json:"hidden_act"`
		Tied           bool    `json:"tie_word_embeddings"`
		AttentionBias  bool    `json:"attention_bias"`
		MLPBias        bool    `json:"mlp_bias"`
		Base           float64 `json:"rope_theta"`
		Fraction       float64 `json:"partial_rotary_factor"`
		OriginalLength int     `json:"original_max_position_embeddings"`
		Window         int     `json:"sliding_window"`
		Rope           rope    `json:"rope_parameters"`
		OldRope        rope    `json:"rope_scaling"`
	}{Vocabulary: 32000, Length: 2048, Layers: 32, Width: 4096, Hidden: 11008, Heads: 32, Eps: 1e-6, Activation: "silu", Base: 10000}
	err := json.Unmarshal(content, &c)
	s := &source{layout: llamaLayout, config: transformer.Config{
		Llama: true, Vocabulary: c.Vocabulary, Length: c.Length, Layers: c.Layers, Width: c.Width,
		Hidden: c.Hidden, Heads: c.Heads, KVHeads: c.KVHeads, HeadSize: c.HeadSize, Eps: c.Eps, Untied: !c.Tied,
	}}
	if c.Window > 0 { // versions of transformers differ on what happens beyond it
		s.config.Length = min(c.Length, c.Window)
	}
	r := cmp.Or(c.OldRope, c.Rope)
	if r.ByLayer != nil {
		return nil, errors.New("rope_parameters for each layer type are not supported")
	}
	kind, slowdown := cmp.Or(r.Type, r.OldType, "default"), 1.0
	if kind == "linear" {
		slowdown = r.Factor
	}
	err = cmp.Or(err,
		supported("hidden_act", c.Activation, "silu", "swish"),
		supported("attention_bias", c.AttentionBias, false),
		supported("mlp_bias", c.MLPBias, false),
		supported("rope_type", kind, "default", "linear", "llama3"),
		supported("partial_rotary_factor", cmp.Or(r.Fraction, c.Fraction, 1), 1),
		s.setRotary(cmp.Or(r.Base, c.Base), slowdown))
	if err == nil && kind == "llama3" {
		s.config.Rotary = s.config.Rotary.Llama3(r.Factor, r.Low, r.High, cmp.Or(c.OriginalLength, r.OriginalLength, c.Length))
		err = s.config.Rotary.Frequencies.Err()
	}
	return s, err
}

func supported[T comparable](option string, value T, choices ...T) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s = %v is not supported, only %v", option, value, choices)
}
