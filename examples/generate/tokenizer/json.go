package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// file is what is used of a tokenizer.json.
type file struct {
	AddedTokens   []addedToken `json:"added_tokens"`
	Normalizer    *stage
	PreTokenizer  *stage `json:"pre_tokenizer"`
	PostProcessor *stage `json:"post_processor"`
	Model         struct {
		Type          string
		Vocab, Merges json.RawMessage
		Dropout       float64
		IgnoreMerges  bool   `json:"ignore_merges"`
		Prefix        string `json:"continuing_subword_prefix"`
		Suffix        string `json:"end_of_word_suffix"`
	}
}

type addedToken struct {
	ID                                  int
	Content                             string
	Special, Normalized, LStrip, RStrip bool
	SingleWord                          bool `json:"single_word"`
}

func (a addedToken) literal() literal {
	return literal{special: a.Special, late: a.Normalized, unsupported: a.LStrip || a.RStrip || a.SingleWord}
}

// stage has the options of every supported normalizer, pre-tokenizer and post-processor.
type stage struct {
	Type                                    string
	Normalizers, Pretokenizers, Processors  []stage // of a Sequence
	Pattern                                 struct{ String, Regex string }
	Prepend, Content, Replacement, Behavior string
	Invert                                  bool
	Split                                   *bool
	UseRegex                                *bool  `json:"use_regex"`
	AddPrefixSpace                          bool   `json:"add_prefix_space"`
	IndividualDigits                        bool   `json:"individual_digits"`
	PrependScheme                           string `json:"prepend_scheme"`
	Single                                  []struct{ SpecialToken *struct{ ID string } }
	SpecialTokens                           map[string]struct{ IDs []int } `json:"special_tokens"`
}

// steps flattens Sequences.
func (s *stage) steps() (steps []stage) {
	if s == nil {
		return nil
	}
	if s.Type != "Sequence" {
		return []stage{*s}
	}
	for _, inner := range slices.Concat(s.Normalizers, s.Pretokenizers, s.Processors) {
		steps = append(steps, inner.steps()...)
	}
	return steps
}

func (f *file) tokenizer() (*Tokenizer, error) {
	t, err := f.vocabulary()
	if err != nil {
		return nil, err
	}
	normalizers, splits := f.Normalizer.steps(), f.PreTokenizer.steps()
	for _, added := range f.AddedTokens {
		l := added.literal()
		l.unsupported = l.unsupported || added.Normalized && normalizers != nil
		t.literals[added.Content] = l
	}
	if len(normalizers) == 0 && len(splits) > 0 && splits[len(splits)-1].Type == "ByteLevel" {
		t.splitters, err = byteLevelSplitters(splits)
		t.prefix = prefixRule{first: splits[0].AddPrefixSpace, later: splits[0].AddPrefixSpace}
	} else {
		t.prefix, err = sentencePiecePrefix(append(normalizers, splits...))
	}
	if err == nil {
		t.start, err = startTokens(f.PostProcessor.steps())
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (f *file) vocabulary() (*Tokenizer, error) {
	m := f.Model
	switch {
	case m.Type != "BPE" && (m.Type != "" || m.Merges == nil): // early files name no type
		return nil, fmt.Errorf("the model type %q is not supported, only BPE", m.Type)
	case m.Dropout != 0 || m.Prefix != "" || m.Suffix != "":
		return nil, errors.New("BPE with dropout, a continuing_subword_prefix or an end_of_word_suffix is not supported")
	}
	pieces, err := piecesOf(m.Vocab, f.AddedTokens)
	if err != nil {
		return nil, err
	}
	var pairs [][2]string
	if json.Unmarshal(m.Merges, &pairs) != nil {
		var joined []string
		if err := json.Unmarshal(m.Merges, &joined); err != nil {
			return nil, errors.New("its merges are not a list of pairs")
		}
		pairs = splitMerges(joined)
	}
	t := newTokenizer(pieces)
	t.useMerges(pairs)
	t.wholeWords = m.IgnoreMerges
	return t, nil
}

// piecesOf inverts a vocabulary.
func piecesOf(vocabulary []byte, more []addedToken) ([]string, error) {
	tokens := map[string]int{}
	if err := json.Unmarshal(vocabulary, &tokens); err != nil || len(tokens) == 0 {
		return nil, errors.New("its vocab is not a map from pieces to tokens")
	}
	for _, added := range more {
		tokens[added.Content] = added.ID
	}
	pieces := make([]string, len(tokens))
	for piece, token := range tokens {
		if token < 0 || token >= len(pieces) {
			return nil, fmt.Errorf("%q is token %d of a vocabulary of %d", piece, token, len(pieces))
		}
		pieces[token] = piece
	}
	return pieces, nil
}

func unsupported(s stage) error {
	return fmt.Errorf("its step %s is not supported with these options, or among these other steps", s.Type)
}

func byteLevelSplitters(steps []stage) ([]splitter, error) {
	splitters := []splitter{}
	for i, s := range steps {
		switch {
		case s.Type == "ByteLevel" && i == len(steps)-1 && (i == 0 || !s.AddPrefixSpace):
			if s.UseRegex == nil || *s.UseRegex {
				splitters = append(splitters, gpt2Words)
			}
		case s.Type == "Split" && s.Pattern.Regex == llama3Pattern && s.Behavior == "Isolated" && !s.Invert:
			splitters = append(splitters, llama3Words)
		case s.Type == "Digits" && s.IndividualDigits:
			splitters = append(splitters, singleDigits)
		default:
			return nil, unsupported(s)
		}
	}
	return splitters, nil
}

// sentencePiecePrefix takes both ways of marking spaces: Prepend and Replace, or the newer Metaspace.
func sentencePiecePrefix(steps []stage) (rule prefixRule, err error) {
	marksSpaces := false
	for i, s := range steps {
		switch {
		case s.Type == "Prepend" && s.Prepend == spaceMark && i == 0:
			rule = prefixRule{first: true, later: true, evenIfSpaced: true}
		case s.Type == "Replace" && s.Pattern.String == " " && s.Content == spaceMark:
			marksSpaces = true
		case s.Type == "Metaspace" && s.Replacement == spaceMark && s.Split != nil && !*s.Split && len(steps) == 1:
			scheme := cmp.Or(s.PrependScheme, "always")
			rule, marksSpaces = prefixRule{first: scheme != "never", later: scheme == "always"}, true
		default:
			return rule, unsupported(s)
		}
	}
	if !marksSpaces {
		return rule, errors.New("it is neither byte-level nor of SentencePiece's kind")
	}
	return rule, nil
}

// startTokens leaves out what a template puts after the text, since a prompt is to be continued.
func startTokens(steps []stage) (tokens []int, err error) {
	for _, s := range steps {
		if s.Type != "TemplateProcessing" && s.Type != "ByteLevel" {
			return nil, unsupported(s)
		}
		for _, part := range s.Single {
			if part.SpecialToken == nil {
				break
			}
			tokens = append(tokens, s.SpecialTokens[part.SpecialToken.ID].IDs...)
		}
	}
	return tokens, nil
}
