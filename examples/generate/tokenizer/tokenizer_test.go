package tokenizer

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensorio"
)

var (
	fixtures = filepath.Join("..", "testdata")
	folders  = []string{"gpt2", "digits", "llama2", "prepend", "llama3"}
)

func contentOf(t testing.TB, path ...string) []byte {
	content, err := os.ReadFile(filepath.Join(fixtures, filepath.Join(path...)))
	require.NoError(t, err)
	return content
}

func metadataOf(t testing.TB, name string) map[string]any {
	_, metadata, err := tensorio.ReadGGUF(filepath.Join(fixtures, name))
	require.NoError(t, err)
	return metadata
}

func load(t testing.TB, name string) (tokenizer *Tokenizer) {
	var err error
	if filepath.Ext(name) == ".gguf" {
		tokenizer, err = FromGGUF(metadataOf(t, name))
	} else {
		tokenizer, err = FromFolder(os.DirFS(filepath.Join(fixtures, name)))
	}
	require.NoError(t, err)
	return tokenizer
}

func fromText(content string) (*Tokenizer, error) { return fromFiles("tokenizer.json", content) }

func decode(tokenizer *Tokenizer, tokens []int) string {
	var text strings.Builder
	first := true
	for _, token := range tokens {
		text.WriteString(tokenizer.Decode(token, first))
		first = first && tokenizer.Decode(token, false) == ""
	}
	return text.String()
}

// checkTokens compares with Hugging Face's tokenizers or, for llama2.gguf, with SentencePiece.
func checkTokens(t *testing.T, tokenizer *Tokenizer, reference string) {
	var cases map[string][]struct {
		Text, Decoded string
		Tokens        []int
	}
	require.NoError(t, json.Unmarshal(contentOf(t, "tokens.json"), &cases))
	require.NotEmpty(t, cases[reference])
	for _, c := range cases[reference] {
		tokens, err := tokenizer.Encode(c.Text)
		require.NoError(t, err)
		require.Equal(t, c.Tokens, append([]int{}, tokens...), "%s: %q", reference, c.Text)
		require.Equal(t, c.Decoded, decode(tokenizer, tokens), reference)
	}
}

func TestTokensArePythons(t *testing.T) {
	for _, name := range append(folders, "llama2.gguf") {
		checkTokens(t, load(t, name), name)
	}
	checkTokens(t, load(t, "llama3.gguf"), "llama3")
	checkTokens(t, load(t, "pieces"), "llama2.gguf")
}

func TestUnusedTokensPrintNothing(t *testing.T) {
	metadata := metadataOf(t, "llama2.gguf")
	metadata["tokenizer.ggml.token_type"].([]int32)[329] = unusedKind
	tokenizer, err := FromGGUF(metadata)
	require.NoError(t, err)
	assert.Empty(t, tokenizer.Decode(329, false))
}

func TestMergesMayBeWrittenWithSpaces(t *testing.T) {
	tokenizer, err := fromText(`{"pre_tokenizer": {"type": "ByteLevel"},
		"model": {"vocab": {"a": 0, "b": 1, "aa": 2, "ab": 3}, "merges": ["a b", "a a"]}}`)
	require.NoError(t, err)
	tokens, err := tokenizer.Encode("aaaab")
	require.NoError(t, err)
	assert.Equal(t, []int{2, 0, 3}, tokens)
	_, err = tokenizer.Encode("c")
	assert.ErrorContains(t, err, `no token for "c"`)
	_, err = tokenizer.Encode("\xff")
	assert.ErrorContains(t, err, "UTF-8")
	assert.Empty(t, tokenizer.Decode(4, false))
}

func TestOtherTokenizersAreRefused(t *testing.T) {
	for _, c := range []struct{ folder, old, new, want string }{
		{"gpt2", `"BPE"`, `"Unigram"`, `"Unigram" is not supported`},
		{"gpt2", `"dropout":null`, `"dropout":0.1`, "dropout"},
		{"gpt2", `"normalizer":null`, `"normalizer":{"type":"NFC"}`, "step NFC"},
		{"digits", `"add_prefix_space":false`, `"add_prefix_space":true`, "step ByteLevel"},
		{"gpt2", `"post_processor":null`, `"post_processor":{"type":"BertProcessing"}`, "step BertProcessing"},
		{"gpt2", `"id":327`, `"id":1000000000000`, "of a vocabulary of 330"},
		{"gpt2", `"lstrip":false`, `"lstrip":true`, `added token "<|begin|>"`},
		{"llama3", `{1,3}`, `{1,2}`, "step Split"},
		{"llama2", `"split":false`, `"split":true`, "step Metaspace"},
	} {
		content := string(contentOf(t, c.folder, "tokenizer.json"))
		require.Contains(t, content, c.old)
		tokenizer, err := fromText(strings.Replace(content, c.old, c.new, 1))
		if err == nil {
			_, err = tokenizer.Encode("a <|begin|>")
		}
		assert.ErrorContains(t, err, c.want)
	}
	whole := metadataOf(t, "llama3.gguf")
	for _, c := range [][3]string{
		{"model", "bert", "model bert"}, {"model", "llama", "0 tokenizer.ggml.scores"}, {"pre", "tekken", "pre tekken"},
		{"merges", "", "no tokenizer.ggml.merges"}, {"token_type", "", "no vocabulary"},
	} {
		metadata := maps.Clone(whole)
		metadata["tokenizer.ggml."+c[0]] = c[1]
		_, err := FromGGUF(metadata)
		assert.ErrorContains(t, err, c[2])
	}
}

func FuzzTextComesBack(f *testing.F) {
	f.Add("It's 1234\u2003 \r\n  层's  ")
	f.Add(strings.Repeat("the loom ", 100))
	tokenizers := []*Tokenizer{load(f, "gpt2"), load(f, "digits"), load(f, "llama3"), load(f, "llama2.gguf")}
	f.Fuzz(func(t *testing.T, text string) {
		for _, tokenizer := range tokenizers {
			tokens, err := tokenizer.Encode(text)
			require.Equal(t, utf8.ValidString(text), err == nil)
			if err == nil && !strings.ContainsAny(text, "<"+spaceMark) {
				require.Equal(t, text, decode(tokenizer, tokens))
			}
		}
	})
}

func FuzzJSON(f *testing.F) {
	for _, name := range folders {
		f.Add(contentOf(f, name, "tokenizer.json"))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		tokenizer, err := fromText(string(content))
		if err != nil {
			return
		}
		tokens, _ := tokenizer.Encode("It's <s> 12  层<|end|>")
		for _, token := range tokens[min(len(tokens), len(tokenizer.start)):] {
			require.Less(t, token, len(tokenizer.pieces))
			tokenizer.Decode(token, true)
		}
	})
}
