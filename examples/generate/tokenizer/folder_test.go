package tokenizer

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func fromFiles(nameAndContent ...string) (*Tokenizer, error) {
	folder := fstest.MapFS{}
	for file := range slices.Chunk(nameAndContent, 2) {
		folder[file[0]] = &fstest.MapFile{Data: []byte(file[1])}
	}
	return FromFolder(folder)
}

// olderGPT2 is the fixture's tokenizer.json as vocab.json and merges.txt, less its added tokens.
func olderGPT2(t *testing.T, more ...string) []string {
	var f struct {
		Model struct {
			Vocab  json.RawMessage
			Merges [][]string
		}
	}
	require.NoError(t, json.Unmarshal(contentOf(t, "gpt2", "tokenizer.json"), &f))
	merges := "#version: 0.2\r\n"
	for _, pair := range f.Model.Merges {
		merges += strings.Join(pair, " ") + "\r\n"
	}
	return append([]string{"vocab.json", string(f.Model.Vocab), "merges.txt", merges}, more...)
}

func TestEveryWayOfSavingGPT2sTokenizerAgrees(t *testing.T) {
	const added = `"added_tokens_decoder": {"327": {"content": "<|begin|>", "special": true},
		"328": {"content": "<|end|>", "special": true}, "329": {"content": "<|end|>!", "normalized": true}}`
	whole := string(contentOf(t, "gpt2", "tokenizer.json"))
	for reference, folders := range map[string][][]string{
		"gpt2": {
			olderGPT2(t, configName, `{"tokenizer_class": "GPT2TokenizerFast", "pad_token": null, `+added+"}"),
			olderGPT2(t, "added_tokens.json", `{"<|begin|>": 327, "<|end|>": 328, "<|end|>!": 329}`,
				"special_tokens_map.json", `{"bos_token": "<|begin|>", "eos_token": {"content": "<|end|>"}}`),
		},
		"spaced": {
			olderGPT2(t, configName, `{"add_prefix_space": true, `+added+"}"),
			{"tokenizer.json", whole, configName, `{"add_prefix_space": true}`},
			{"tokenizer.json", strings.Replace(whole, `"add_prefix_space":false`, `"add_prefix_space":true`, 1)},
		},
	} {
		for _, files := range folders {
			tokenizer, err := fromFiles(files...)
			require.NoError(t, err)
			checkTokens(t, tokenizer, reference)
		}
	}
}

func TestTheConfigOfASentencePieceModelIsFollowed(t *testing.T) {
	for config, want := range map[string]string{
		`{}`: "<s> ▁ a </s> ▁ a",
		`{"legacy": false, "add_bos_token": false}`:        "▁ a </s> a",
		`{"add_prefix_space": false, "bos_token": "</s>"}`: "</s> a </s> a",
	} {
		tokenizer, err := fromFiles("tokenizer.model", string(contentOf(t, "pieces", "tokenizer.model")), configName, config)
		require.NoError(t, err)
		tokens, err := tokenizer.Encode("a</s>a")
		require.NoError(t, err)
		var pieces []string
		for _, token := range tokens {
			pieces = append(pieces, tokenizer.pieces[token])
		}
		assert.Equal(t, want, strings.Join(pieces, " "), config)
	}
}

func TestOtherFoldersAreRefused(t *testing.T) {
	model := string(contentOf(t, "pieces", "tokenizer.model"))
	changed := func(old, replacement string) []string {
		require.Equal(t, 1, strings.Count(model, old))
		return []string{"tokenizer.model", strings.Replace(model, old, replacement, 1)}
	}
	for want, files := range map[string][]string{
		"no tokenizer.json, vocab.json or": nil,
		"merges.txt: file does not exist":  olderGPT2(t)[:2],
		`pair ["x" "yz"]`:                  olderGPT2(t, "merges.txt", "x yz"),
		"tokenizer_class Qwen2Tokenizer":   olderGPT2(t, configName, `{"tokenizer_class": "Qwen2Tokenizer"}`),
		"cannot be token 400":              olderGPT2(t, "added_tokens.json", `{"x": 400}`),
		`bos_token "<|endoftext|>"`:        olderGPT2(t, configName, `{"add_bos_token": true}`),
		"it is truncated":                  {"tokenizer.model", model[:len(model)/2]},
		"not a SentencePiece model":        {"tokenizer.model", "IQ== 0\nIg== 1\n"},
		"only BPE":                         changed("\x18\x02\x20", "\x18\x01\x20"),
		"remove_extra_whitespaces":         changed("\x12\x00\x20\x00", "\x12\x00\x20\x01"),
	} {
		_, err := fromFiles(files...)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzSentencePiece(f *testing.F) {
	f.Add(contentOf(f, "pieces", "tokenizer.model"))
	f.Fuzz(func(t *testing.T, content []byte) {
		if tokenizer, err := parseSentencePiece(content); err == nil {
			tokens, _ := tokenizer.Encode("It's <s> 12  层")
			require.Subset(t, slices.Collect(maps.Values(tokenizer.tokens)), tokens)
		}
	})
}
