package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

// FromFolder returns the tokenizer that Python's transformers saved in a folder: tokenizer.json or,
// without that, GPT-2's vocab.json and merges.txt, or SentencePiece's tokenizer.model.
func FromFolder(folder fs.FS) (*Tokenizer, error) {
	for _, format := range []struct {
		name string
		read func(content []byte, folder fs.FS) (*Tokenizer, error)
	}{{"tokenizer.json", fromJSON}, {"vocab.json", fromMerges}, {"tokenizer.model", fromSentencePiece}} {
		content, err := fs.ReadFile(folder, format.name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		t, err := format.read(content, folder)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", format.name, err)
		}
		return t, nil
	}
	return nil, errors.New("it has no tokenizer.json, vocab.json or tokenizer.model, which a tokenizer's save_pretrained writes")
}

// readJSON leaves value as it is if there is no such file.
func readJSON(folder fs.FS, name string, value any) error {
	content, err := fs.ReadFile(folder, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(content, value); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

const configName = "tokenizer_config.json"

// config is what is used of that file. Its options are nil unless they are given.
type config struct {
	Class          string             `json:"tokenizer_class"`
	AddPrefixSpace *bool              `json:"add_prefix_space"`
	AddStart       *bool              `json:"add_bos_token"`
	Legacy         *bool              `json:"legacy"`
	Added          map[int]addedToken `json:"added_tokens_decoder"`
	Start          specialName        `json:"bos_token"`
	End            specialName        `json:"eos_token"`
	Unknown        specialName        `json:"unk_token"`
	Pad            specialName        `json:"pad_token"`
	Separator      specialName        `json:"sep_token"`
	Classifier     specialName        `json:"cls_token"`
	Mask           specialName        `json:"mask_token"`
	Others         []specialName      `json:"additional_special_tokens"`
}

// specialName is written as a string, or as an object with that content.
type specialName struct{ addedToken }

func (n *specialName) UnmarshalJSON(text []byte) error {
	if text[0] == '{' {
		return json.Unmarshal(text, &n.addedToken)
	}
	return json.Unmarshal(text, &n.Content)
}

func valueOr(option *bool, otherwise bool) bool { return *cmp.Or(option, &otherwise) }

func fromJSON(content []byte, folder fs.FS) (*Tokenizer, error) {
	var f file
	var c struct {
		AddPrefixSpace *bool `json:"add_prefix_space"`
	}
	if err := cmp.Or(json.Unmarshal(content, &f), readJSON(folder, configName, &c)); err != nil {
		return nil, err
	}
	if split := f.PreTokenizer; split != nil && split.Type == "ByteLevel" { // transformers lets the config overrule the file
		split.AddPrefixSpace = valueOr(c.AddPrefixSpace, split.AddPrefixSpace)
	}
	return f.tokenizer()
}

func fromMerges(vocabulary []byte, folder fs.FS) (*Tokenizer, error) {
	c, err := readConfig(folder, "GPT2Tokenizer")
	if err != nil {
		return nil, err
	}
	content, err := fs.ReadFile(folder, "merges.txt")
	if err != nil {
		return nil, err
	}
	lines := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) > 0 && strings.HasPrefix(lines[0], "#version") {
		lines = lines[1:]
	}
	pieces, err := piecesOf(vocabulary, nil)
	if err != nil {
		return nil, err
	}
	t, pairs := newTokenizer(pieces), splitMerges(lines)
	for _, pair := range pairs {
		if _, known := t.tokens[pair[0]+pair[1]]; !known {
			return nil, fmt.Errorf("it has no token for the pair %q in merges.txt", pair)
		}
	}
	t.useMerges(pairs)
	spaced := valueOr(c.AddPrefixSpace, false)
	t.splitters, t.prefix = []splitter{gpt2Words}, prefixRule{first: spaced, later: spaced}
	return t, c.addTokens(t, folder, "<|endoftext|>", false)
}

func fromSentencePiece(content []byte, folder fs.FS) (*Tokenizer, error) {
	c, err := readConfig(folder, "LlamaTokenizer", "CodeLlamaTokenizer")
	if err != nil {
		return nil, err
	}
	t, err := parseSentencePiece(content)
	if err != nil {
		return nil, err
	}
	t.prefix.first = t.prefix.first && valueOr(c.AddPrefixSpace, true)
	t.prefix.later = t.prefix.first && valueOr(c.Legacy, true)
	return t, c.addTokens(t, folder, "<s>", true)
}

// readConfig refuses other classes, since in the older formats it is their code that says how text is cut.
func readConfig(folder fs.FS, classes ...string) (*config, error) {
	c := &config{}
	if err := readJSON(folder, configName, c); err != nil {
		return nil, err
	}
	if c.Class != "" && !slices.Contains(classes, strings.TrimSuffix(c.Class, "Fast")) {
		return nil, fmt.Errorf("the tokenizer_class %s is not supported with this file, only %s", c.Class, strings.Join(classes, " and "))
	}
	return c, nil
}

// addTokens gives t what the older formats keep in other files. start and addsStart are the class's defaults.
func (c *config) addTokens(t *Tokenizer, folder fs.FS, start string, addsStart bool) error {
	added := map[int]addedToken{}
	if c.Added == nil { // before transformers 4.34
		var tokens map[string]int
		if err := cmp.Or(readJSON(folder, "special_tokens_map.json", c), readJSON(folder, "added_tokens.json", &tokens)); err != nil {
			return err
		}
		for content, token := range tokens {
			added[token] = addedToken{Content: content, Normalized: true}
		}
	}
	maps.Copy(added, c.Added)
	for _, token := range slices.Sorted(maps.Keys(added)) {
		if token == len(t.pieces) {
			t.pieces = append(t.pieces, added[token].Content)
		}
		if token < 0 || token >= len(t.pieces) || t.pieces[token] != added[token].Content {
			return fmt.Errorf("the added token %q cannot be token %d of a vocabulary of %d", added[token].Content, token, len(t.pieces))
		}
		t.tokens[t.pieces[token]], t.literals[t.pieces[token]] = token, added[token].literal()
	}
	usual := specialName{addedToken{Content: start}}
	for _, name := range append(c.Others, usual, c.Start, c.End, c.Unknown, c.Pad, c.Separator, c.Classifier, c.Mask) {
		if token, known := t.tokens[name.Content]; known && c.Added[token].Content == "" {
			name.Special = true
			t.literals[name.Content] = name.literal()
		}
	}
	if !valueOr(c.AddStart, addsStart) {
		return nil
	}
	start = cmp.Or(c.Start.Content, start)
	token, known := t.tokens[start]
	if !known {
		return fmt.Errorf("it has no token for the bos_token %q", start)
	}
	t.start = []int{token}
	return nil
}
