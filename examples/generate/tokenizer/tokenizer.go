package tokenizer

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Tokenizer is a vocabulary and the rules for cutting text into it.
type Tokenizer struct {
	pieces []string // by token
	tokens map[string]int
	start  []int // put before every text

	// literals are found in the text before it is cut. Special ones decode to nothing.
	literals map[string]literal
	// rank gives the order in which neighbouring pieces are merged, lowest first.
	rank       func(left, right string) (rank float64, merges bool)
	wholeWords bool // a word that is in the vocabulary needs no merging

	splitters []splitter // nil for SentencePiece's kind
	prefix    prefixRule
}

type literal struct {
	special     bool
	late        bool // it is looked for only between the others
	unsupported bool // it has rules of its own for matching
}

// prefixRule says where a space is put before a run of text between literals.
type prefixRule struct{ first, later, evenIfSpaced bool }

const spaceMark = "▁"

func newTokenizer(pieces []string) *Tokenizer {
	t := &Tokenizer{pieces: pieces, tokens: make(map[string]int, len(pieces)), literals: map[string]literal{}}
	for token, piece := range pieces {
		t.tokens[piece] = token
	}
	return t
}

func (t *Tokenizer) useMerges(merges [][2]string) {
	ranks := make(map[[2]string]int, len(merges))
	for rank, pair := range merges {
		ranks[pair] = rank
	}
	t.rank = func(left, right string) (float64, bool) {
		rank, found := ranks[[2]string{left, right}]
		return float64(rank), found
	}
}

// Encode returns the tokens of text, after any that start every text.
func (t *Tokenizer) Encode(text string) ([]int, error) {
	if !utf8.ValidString(text) {
		return nil, errors.New("it is not UTF-8 text")
	}
	for content, literal := range t.literals {
		if literal.unsupported && strings.Contains(text, content) {
			return nil, fmt.Errorf("it holds the added token %q, whose rules for matching are not supported", content)
		}
	}
	pieces := t.cutAtLiterals(text, false, func(run string, first bool) []string {
		return t.cutAtLiterals(run, true, func(run string, firstInRun bool) []string { return t.cut(run, first && firstInRun) })
	})
	tokens := slices.Clone(t.start)
	for _, piece := range pieces {
		spelling := []string{piece}
		if _, known := t.tokens[piece]; !known && t.splitters == nil {
			spelling = spellBytes(piece)
		}
		for _, part := range spelling {
			token, known := t.tokens[part]
			if !known {
				return nil, fmt.Errorf("the vocabulary has no token for %q", piece)
			}
			tokens = append(tokens, token)
		}
	}
	return tokens, nil
}

// cutAtLiterals returns the early or the late literals in text, and between them what cutRun
// makes of the rest. Of literals that start at one place, it takes the longest.
func (t *Tokenizer) cutAtLiterals(text string, late bool, cutRun func(run string, first bool) []string) (pieces []string) {
	var present []string
	for content, literal := range t.literals {
		if literal.late == late && content != "" && utf8.ValidString(content) && strings.Contains(text, content) {
			present = append(present, regexp.QuoteMeta(content))
		}
	}
	done := 0
	if present != nil {
		anyLiteral := regexp.MustCompile(strings.Join(present, "|"))
		anyLiteral.Longest()
		for _, at := range anyLiteral.FindAllStringIndex(text, -1) {
			pieces = append(append(pieces, cutRun(text[done:at[0]], done == 0)...), text[at[0]:at[1]])
			done = at[1]
		}
	}
	return append(pieces, cutRun(text[done:], done == 0)...)
}

// cut returns the pieces of a run of text that holds no literal.
func (t *Tokenizer) cut(text string, first bool) (pieces []string) {
	if text == "" {
		return nil
	}
	for _, word := range t.words(text, first) {
		if _, known := t.tokens[word]; known && t.wholeWords {
			pieces = append(pieces, word)
		} else {
			pieces = append(pieces, merge(word, t.rank)...)
		}
	}
	return pieces
}

// words are spelt as the vocabulary spells them.
func (t *Tokenizer) words(text string, first bool) []string {
	space := " "
	if t.splitters == nil {
		text, space = strings.ReplaceAll(text, space, spaceMark), spaceMark
	}
	if p := t.prefix; (first && p.first || !first && p.later) && (p.evenIfSpaced || !strings.HasPrefix(text, space)) {
		text = space + text
	}
	if t.splitters != nil {
		return byteLevelWords(text, t.splitters)
	}
	return []string{text}
}

func spellBytes(text string) (pieces []string) {
	for _, b := range []byte(text) {
		pieces = append(pieces, fmt.Sprintf("<0x%02X>", b))
	}
	return pieces
}

var bytePiece = regexp.MustCompile(`^<0x[0-9A-F]{2}>$`)

// Decode returns a token's bytes, which may be only a part of a character. If it is the
// first of a text, it loses the space that SentencePiece's kind would have put before it.
func (t *Tokenizer) Decode(token int, first bool) string {
	if token < 0 || token >= len(t.pieces) { // a model may have spare rows
		return ""
	}
	piece := t.pieces[token]
	switch literal, isLiteral := t.literals[piece]; {
	case literal.special:
		return ""
	case t.splitters != nil && isLiteral:
		return piece
	case t.splitters != nil:
		return fromByteLevel(piece)
	case bytePiece.MatchString(piece):
		b, _ := strconv.ParseUint(piece[3:5], 16, 8)
		return string([]byte{byte(b)})
	case first && t.prefix.first:
		piece = strings.TrimPrefix(piece, spaceMark)
	}
	return strings.ReplaceAll(piece, spaceMark, " ")
}
