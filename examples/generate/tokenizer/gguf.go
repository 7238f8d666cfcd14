package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The kinds of piece, which GGUF's token_type and SentencePiece number alike.
const normalKind, unknownKind, controlKind, userKind, unusedKind = 1, 2, 3, 4, 5

// FromGGUF returns the tokenizer in a GGUF file's metadata.
func FromGGUF(metadata map[string]any) (*Tokenizer, error) {
	value := func(key string) any { return metadata["tokenizer.ggml."+key] }
	pieces, _ := value("tokens").([]string)
	kinds, _ := value("token_type").([]int32)
	if len(pieces) == 0 || len(kinds) != len(pieces) {
		return nil, errors.New("it has no vocabulary: tokenizer.ggml.tokens, with a token_type for each")
	}
	t := newTokenizer(slices.Clone(pieces))
	t.useKinds(kinds)
	var err error
	switch model := value("model"); model {
	case "llama":
		spaced := value("add_space_prefix") != false
		t.prefix = prefixRule{first: spaced, later: spaced, evenIfSpaced: true}
		scores, _ := value("scores").([]float32)
		err = t.useScores(scores)
	case "gpt2":
		merges, _ := value("merges").([]string)
		err = t.useByteLevel(value("pre"), merges)
	default:
		err = fmt.Errorf("the tokenizer.ggml.model %v is not supported, only llama and gpt2", model)
	}
	if err != nil {
		return nil, err
	}
	addsStart, given := value("add_bos_token").(bool)
	if !given {
		addsStart = value("model") == "llama" || t.wholeWords
	}
	if start, found := value("bos_token_id").(uint32); found && addsStart {
		t.start = []int{int(start)}
	}
	return t, nil
}

func (t *Tokenizer) useKinds(kinds []int32) {
	for token, kind := range kinds {
		switch kind {
		case unknownKind, controlKind, userKind:
			t.literals[t.pieces[token]] = literal{special: kind != userKind}
		case unusedKind: // such as the [PAD32000] that a converter makes up for a spare row
			t.pieces[token] = ""
		}
	}
}

// useScores merges first the pair that makes the piece of the highest score.
func (t *Tokenizer) useScores(scores []float32) error {
	if len(scores) != len(t.pieces) {
		return fmt.Errorf("it has %d tokenizer.ggml.scores for %d tokens", len(scores), len(t.pieces))
	}
	t.rank = func(left, right string) (float64, bool) {
		token, found := t.tokens[left+right]
		return -float64(scores[token]), found
	}
	return nil
}

func (t *Tokenizer) useByteLevel(pre any, merges []string) error {
	switch pre {
	case "gpt-2":
		t.splitters = []splitter{gpt2Words}
	case "llama-bpe", "llama3", "llama-v3":
		t.splitters, t.wholeWords = []splitter{llama3Words}, true
	case "smollm":
		t.splitters = []splitter{singleDigits, gpt2Words}
	case nil:
		return errors.New("it has no tokenizer.ggml.pre to say how text is cut into words; convert the model again with a newer llama.cpp")
	default:
		return fmt.Errorf("the tokenizer.ggml.pre %v is not supported, only gpt-2, llama-bpe and smollm", pre)
	}
	if len(merges) == 0 {
		return errors.New("it has no tokenizer.ggml.merges")
	}
	t.useMerges(splitMerges(merges))
	return nil
}

// splitMerges takes pairs that are written with a space between.
func splitMerges(merges []string) [][2]string {
	pairs := make([][2]string, len(merges))
	for i, pair := range merges {
		pairs[i][0], pairs[i][1], _ = strings.Cut(pair, " ")
	}
	return pairs
}
