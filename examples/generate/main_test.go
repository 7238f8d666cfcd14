package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
	"github.com/weft/weft/tensorio"
)

// The fixtures: GPT-2, tied; Llama 2, untied and sharded, with linear scaling; and
// Llama 3, tied, in bf16, with grouped heads and its own scaling.
var models = []string{"gpt2", "llama2", "llama3", "llama2.gguf", "llama3.gguf"}

func fixture(name string) string { return filepath.Join("testdata", name) }

// expected returns one of the results of Python's transformers, and the prompt that it continued.
func expected(t *testing.T, model, result string) (*tensor.Tensor, string) {
	results, metadata, err := tensorio.ReadSafetensors(fixture("expected.safetensors"))
	require.NoError(t, err)
	return results[strings.TrimSuffix(model, ".gguf")+"."+result], metadata["prompt"]
}

func read[T tensor.Element](t *testing.T, x *tensor.Tensor) []T {
	t.Helper()
	values, err := tensor.Read[T](x)
	require.NoError(t, err)
	return values
}

func output(t *testing.T, o options) (out, log string) {
	t.Helper()
	var stdout, stderr strings.Builder
	require.NoError(t, run(&stdout, &stderr, o))
	return stdout.String(), stderr.String()
}

func TestTheStoryIsLlama2Cs(t *testing.T) {
	data := os.Getenv("WEFT_TESTDATA")
	if data == "" {
		t.Skip("WEFT_TESTDATA does not name a folder that holds stories260K.gguf")
	}
	want, err := os.ReadFile(filepath.Join(data, "stories260K.greedy200.txt"))
	require.NoError(t, err)
	o := options{model: filepath.Join(data, "stories260K.gguf"), n: 200}
	story, log := output(t, o)
	assert.Equal(t, string(want), story)
	assert.Regexp(t, `^200 tokens in .* tokens/s`, log)

	o.prompt, _, _ = strings.Cut(story, " but it was")
	o.n = 20
	continued, _ := output(t, o)
	assert.Equal(t, story[:len(o.prompt)+30], continued[:len(o.prompt)+30])
}

// checkLogits compares a model with a fixture's logits, for a whole prompt and token by token.
func checkLogits(t *testing.T, path, reference string) {
	ids, _ := expected(t, reference, "ids")
	want, _ := expected(t, reference, "logits")
	source, err := open(path)
	require.NoError(t, err)
	model, err := source.load("float32")
	require.NoError(t, err)
	whole, err := tensor.Run(model.Forward, ids)
	require.NoError(t, err)
	require.Equal(t, want.Shape(), whole.Shape())
	require.InDeltaSlice(t, read[float32](t, want), read[float32](t, whole), 1e-4)

	step := tensor.Compile(func(tx *tensor.Tx, in Input) *tensor.Tensor { return model.Next(tx, in.Tokens, in.Position, in.Cache) })
	cache := model.NewCache(tensor.Float32, 1, model.Config.Length)
	for i := range ids.Dim(1) {
		got, err := step.Run(Input{ids.Slice(1, i, i+1), tensor.Scalar(i), cache})
		require.NoError(t, err)
		require.InDeltaSlice(t, read[float32](t, want.Index(1, i)), read[float32](t, got), 1e-4, "position %d", i)
	}
}

func TestLogitsAreThoseOfTransformers(t *testing.T) {
	for _, name := range models {
		t.Run(name, func(t *testing.T) { checkLogits(t, fixture(name), name) })
	}
}

func numbersOf(tokens []int) string { return strings.Trim(fmt.Sprint(tokens), "[]") }

func TestGreedyTokensAreThoseOfTransformers(t *testing.T) {
	for _, name := range models {
		t.Run(name, func(t *testing.T) {
			ids, prompt := expected(t, name, "prompt")
			greedy, _ := expected(t, name, "greedy")
			o := options{model: fixture(name), prompt: numbersOf(read[int](t, ids)), n: 12, dtype: "float32", ids: true}
			got, _ := output(t, o)
			assert.Equal(t, o.prompt+" "+numbersOf(read[int](t, greedy))+"\n", got)

			source, err := open(o.model)
			require.NoError(t, err)
			tokenizer, err := source.tokenizer()
			require.NoError(t, err)
			want := prompt
			for _, token := range read[int](t, greedy) {
				want += tokenizer.Decode(token, false)
			}
			o.prompt, o.ids = prompt, false
			got, _ = output(t, o)
			assert.Equal(t, string([]rune(want))+"\n", got)
		})
	}
}

// edited copies a fixture's folder, and in its config.json replaces old text with new.
func edited(t *testing.T, name string, oldNew ...string) string {
	folder := t.TempDir()
	require.NoError(t, os.CopyFS(folder, os.DirFS(fixture(name))))
	path := filepath.Join(folder, "config.json")
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	for i := 0; i < len(oldNew); i += 2 {
		require.Contains(t, string(content), oldNew[i])
	}
	require.NoError(t, os.WriteFile(path, []byte(strings.NewReplacer(oldNew...).Replace(string(content))), 0o600))
	return folder
}

func withFile(t *testing.T, folder, name, content string) string {
	require.NoError(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600))
	return folder
}

func editWeights(t *testing.T, folder string, edit func(map[string]*tensor.Tensor)) string {
	path := filepath.Join(folder, "model.safetensors")
	weights, _, err := tensorio.ReadSafetensors(path)
	require.NoError(t, err)
	edit(weights)
	require.NoError(t, tensorio.WriteSafetensors(path, weights, nil))
	return folder
}

func TestOlderFoldersLoad(t *testing.T) {
	checkLogits(t, edited(t, "llama3", `"rope_theta": 500.0,`, "", `"rope_parameters"`, `"rope_theta": 500.0, "rope_scaling"`), "llama3")
	checkLogits(t, edited(t, "llama2", `"rope_type"`, `"type"`, `"rope_parameters"`, `"rope_scaling"`, `"head_dim": 8,`, ""), "llama2")
	checkLogits(t, editWeights(t, edited(t, "gpt2", `"tie_word_embeddings": true,`, ""), func(w map[string]*tensor.Tensor) {
		w["lm_head.weight"], w["h.0.attn.bias"] = w["transformer.wte.weight"], tensor.Ones(1, 1, 64, 64)
		delete(w, "transformer.wte.weight")
	}), "gpt2")
}

func TestSizesUnderOtherNamesAreUsed(t *testing.T) {
	checkLogits(t, edited(t, "gpt2", `"n_head": 3`, `"n_head": 4, "num_attention_heads": 3`, `"n_embd"`, `"hidden_size"`,
		`"n_layer"`, `"num_hidden_layers"`, `"n_positions"`, `"max_position_embeddings"`), "gpt2")
	const original = `"original_max_position_embeddings": `
	checkLogits(t, edited(t, "llama3", original+"48", original+"8", `"dtype"`, original+`48, "dtype"`), "llama3")
}

func TestTheHubsCacheLoads(t *testing.T) {
	root := t.TempDir()
	snapshot := filepath.Join(root, "snapshots", "f00d")
	require.NoError(t, errors.Join(os.MkdirAll(snapshot, 0o700), os.Mkdir(filepath.Join(root, "refs"), 0o700),
		os.CopyFS(filepath.Join(root, "blobs"), os.DirFS(fixture("gpt2")))))
	names := []string{"model.safetensors", "tokenizer.json", "generation_config.json", "config.json"}
	for _, name := range names {
		require.NoError(t, os.Symlink(filepath.Join("..", "..", "blobs", name), filepath.Join(snapshot, name)))
	}
	o := options{model: withFile(t, root, filepath.Join("refs", "main"), "f00d"), n: 4}
	want, _ := output(t, options{model: fixture("gpt2"), n: 4})
	got, _ := output(t, o)
	assert.Equal(t, want, got)
	for _, name := range names {
		require.NoError(t, os.Remove(filepath.Join(root, "blobs", name)))
		assert.ErrorContains(t, run(io.Discard, io.Discard, o), name+" is a link to")
	}
}

func TestLogitsThatAreNotFiniteAreAnError(t *testing.T) {
	scaled := func(factor float64) string {
		return editWeights(t, edited(t, "llama3"), func(w map[string]*tensor.Tensor) {
			w["model.layers.0.mlp.down_proj.weight"] = w["model.layers.0.mlp.down_proj.weight"].MulScalar(factor)
		})
	}
	large := scaled(1e6)
	assert.NoError(t, run(io.Discard, io.Discard, options{model: large, n: 1}))
	assert.ErrorContains(t, run(io.Discard, io.Discard, options{model: large, n: 1, dtype: "f16"}), "too large for f16")
	assert.ErrorContains(t, run(io.Discard, io.Discard, options{model: scaled(math.NaN()), n: 1, sampler: nn.Sampler{Temperature: 1}}), "damaged")
}

func TestOnlyWholeCharactersAreWritten(t *testing.T) {
	var out strings.Builder
	s := stream{out: &out}
	for _, step := range [][2]string{{"a\xf0\x9f", "a"}, {"\x98", ""}, {"\x80\xe5", "😀"}, {"b\xff", "\ufffdb\ufffd"}, {"\xe5", ""}, {"\n", "\ufffd\n"}} {
		out.Reset()
		s.write(step[0])
		assert.Equal(t, step[1], out.String())
	}
}

func TestAGGUFEndsAtEveryEndToken(t *testing.T) {
	tensors, metadata, err := tensorio.ReadGGUF(fixture("llama3.gguf"))
	require.NoError(t, err)
	metadata["tokenizer.ggml.tokens"].([]string)[329] = "<|end_of_text|>"
	source, err := ggufSource(tensors, metadata)
	require.NoError(t, err)
	assert.Subset(t, source.ends, []int{328, 329})
}

func TestSamplingFollowsTheSeed(t *testing.T) {
	sample := func(seed uint64) string {
		out, log := output(t, options{model: fixture("llama3"), n: 8, ids: true, seed: seed, sampler: nn.Sampler{Temperature: 1, TopK: 50}})
		assert.Contains(t, log, tensor.BF16.String())
		return out
	}
	assert.Equal(t, sample(1), sample(1))
	assert.NotEqual(t, sample(1), sample(2))
}

func TestGenerationStops(t *testing.T) {
	o := options{model: fixture("gpt2"), prompt: strings.Repeat(" 7", 62), n: math.MaxInt, ids: true}
	out, log := output(t, o)
	tokens := strings.Fields(out)
	require.Len(t, tokens, 65)
	assert.Contains(t, log, "context of 64 tokens is full")

	o.model = edited(t, "gpt2", `"eos_token_id": 328`, `"eos_token_id": [328, `+tokens[62]+"]")
	out, log = output(t, o)
	assert.Equal(t, o.prompt+"\n", out)
	assert.NotContains(t, log, "full")

	_, log = output(t, options{model: edited(t, "llama2", `"dtype"`, `"sliding_window": 4, "dtype"`), n: 9})
	assert.Contains(t, log, "context of 4 tokens is full")

	closed, w := io.Pipe()
	cause := errors.New("the reader left")
	require.NoError(t, closed.CloseWithError(cause))
	assert.ErrorIs(t, run(w, io.Discard, o), cause)
}

func TestBadInputIsExplained(t *testing.T) {
	without := func(name, file string) string {
		folder := edited(t, name)
		require.NoError(t, os.Remove(filepath.Join(folder, file)))
		return folder
	}
	changed := func(name string, oldNew ...string) options { return options{model: edited(t, name, oldNew...)} }
	with := func(name string, weight *tensor.Tensor) options {
		return options{model: editWeights(t, edited(t, "llama3"), func(w map[string]*tensor.Tensor) { w[name] = weight })}
	}
	for want, o := range map[string]options{
		"absent":                            {model: fixture("absent")},
		"has no config.json":                {model: t.TempDir()},
		"give -model its folder":            {model: fixture("gpt2/model.safetensors")},
		"not a GGUF file":                   {model: fixture("make_fixtures.py")},
		"no tokenizer.json":                 {model: without("gpt2", "tokenizer.json")},
		"no model.safetensors":              {model: without("gpt2", "model.safetensors")},
		"00002.safetensors is missing":      {model: without("llama2", "model-00002-of-00002.safetensors")},
		"65 tokens, but the model's":        {prompt: strings.Repeat("1,", 65), ids: true},
		"context holds only 64":             {prompt: strings.Repeat("loom ", 20_000)},
		"token 330, but":                    {prompt: "330", ids: true},
		`"x" is not a token's number`:       {prompt: "x", ids: true},
		"cannot be negative":                {n: -1},
		"-temperature":                      {sampler: nn.Sampler{Temperature: math.NaN()}},
		"-top-p":                            {sampler: nn.Sampler{TopP: 2}},
		"-dtype":                            {dtype: "int8"},
		"config.json: invalid character":    changed("gpt2", "{", "<"),
		`model_type "bert"`:                 changed("gpt2", `"gpt2"`, `"bert"`),
		"activation_function = relu":        changed("gpt2", "gelu_new", "relu"),
		"inverse_layer_idx = true":          changed("gpt2", `idx": false`, `idx": true`),
		"needs a -prompt":                   {model: withFile(t, edited(t, "gpt2", `"bos_token_id": 327`, `"bos_token_id": null`), "generation_config.json", "{}")},
		"is_causal = false":                 changed("llama3", `"dtype"`, `"is_causal": false, "dtype"`),
		"for each layer type":               changed("llama3", `"factor"`, `"full_attention": {}, "factor"`),
		"has no model_type":                 changed("gpt2", `"model_type"`, `"kind"`),
		"tokenizer.json is a Git LFS":       {model: withFile(t, edited(t, "gpt2"), "tokenizer.json", "version https://git-lfs.github.com/spec/v1\n")},
		"pytorch_model.bin holds a pickle":  {model: withFile(t, without("gpt2", "model.safetensors"), "pytorch_model.bin", "")},
		"shards need their index":           {model: without("llama2", "model.safetensors.index.json")},
		"h.2.ln_1.weight is missing":        changed("gpt2", `"n_layer": 2`, `"n_layer": 3`),
		"no use for 12 of":                  changed("gpt2", `"n_layer": 2`, `"n_layer": 1`),
		"does not divide into 5 heads":      changed("gpt2", `"n_head": 3`, `"n_head": 5`),
		"sizes need [1000000000000 12]":     changed("gpt2", `"vocab_size": 330`, `"vocab_size": 1000000000000`),
		"rope_type = yarn":                  changed("llama3", `"llama3"`, `"yarn"`),
		"low below high":                    changed("llama3", `"high_freq_factor": 4.0,`, ""),
		"attention_bias = true":             changed("llama3", `"attention_bias": false`, `"attention_bias": true`),
		"partial_rotary_factor = 0.5":       changed("llama3", `"factor"`, `"partial_rotary_factor": 0.5, "factor"`),
		"quantization_config":               changed("llama3", `"dtype"`, `"quantization_config": {}, "dtype"`),
		"must be even and from 2":           changed("llama3", `"head_dim": 8`, `"head_dim": 1000000000000`),
		"epsilon of 0":                      changed("llama3", `"rms_norm_eps": 0.001`, `"rms_norm_eps": 0`),
		"lm_head.weight is missing":         changed("llama3", `"tie_word_embeddings": true`, `"tie_word_embeddings": false`),
		`such as "layers.0.mlp.extra.bias"`: with("model.layers.0.mlp.extra.bias", tensor.Ones(1)),
		"must be floats":                    with("model.norm.weight", tensor.Arange(16)),
	} {
		o.model = cmp.Or(o.model, fixture("llama2"))
		var out strings.Builder
		assert.ErrorContains(t, run(&out, io.Discard, o), want)
		assert.Empty(t, out.String(), want)
	}
	assert.ErrorContains(t, run(io.Discard, io.Discard, options{}), "-model must name")
}

func TestOtherGGUFModelsAreRefused(t *testing.T) {
	for _, c := range []struct {
		key   string
		value any
		want  string
	}{
		{"general.architecture", "qwen2", "architecture qwen2 is not supported"},
		{"split.count", uint16(3), "split model"},
		{"llama.expert_count", uint32(8), "mixture of experts"},
		{"llama.block_count", nil, "no llama.block_count"},
		{"llama.block_count", int64(-1), "cannot be -1"},
		{"llama.attention.head_count", []int32{4, 2}, "only a number"},
		{"llama.rope.scaling.type", "yarn", "yarn is not supported"},
		{"llama.rope.scaling.attn_factor", float32(1.5), "attn_factor"},
		{"llama.attention.causal", false, "causal is false"},
		{"llama.rope.dimension_count", uint32(4), "of 4 for heads of 8"},
	} {
		tensors, metadata, err := tensorio.ReadGGUF(fixture("llama3.gguf"))
		require.NoError(t, err)
		metadata[c.key] = c.value
		_, err = ggufSource(tensors, metadata)
		assert.ErrorContains(t, err, c.want)
	}
	tensors, metadata, err := tensorio.ReadGGUF(fixture("llama3.gguf"))
	require.NoError(t, err)
	tensors["rope_freqs.weight"] = tensor.Ones(1)
	_, err = ggufSource(tensors, metadata)
	assert.ErrorContains(t, err, "rope_freqs.weight has shape [1]")
	_, err = ggufSource(nil, metadata)
	assert.ErrorContains(t, err, "not a whole model")
}
