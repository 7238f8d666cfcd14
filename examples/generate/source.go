package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weft/weft/examples/generate/tokenizer"
	"github.com/weft/weft/internal/transformer"
	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

// source is a stored model. Its tokenizer and weights are fetched only when they are needed.
type source struct {
	config      transformer.Config
	layout      layout
	start, ends []int // the token, if any, that begins a text, and those that end one
	tokenizer   func() (*tokenizer.Tokenizer, error)
	weights     func() (map[string]*tensor.Tensor, error)
}

func open(path string) (*source, error) {
	read := openGGUF
	info, err := os.Stat(path)
	switch extension := filepath.Ext(path); {
	case err != nil:
		return nil, fmt.Errorf("-model must be a file or folder on this machine, since nothing is downloaded: %w", err)
	case info.IsDir():
		read = openFolder
	case slices.Contains([]string{".safetensors", ".json", ".model"}, extension):
		return nil, fmt.Errorf("%s is only a part of a model; give -model its folder", path)
	}
	s, err := read(path)
	if err != nil {
		return nil, err
	}
	if c := s.config; !(c.Eps > 0) || c.Length < 1 || c.Length > math.MaxInt32 {
		return nil, fmt.Errorf("%s: a model cannot have a context of %d tokens and an epsilon of %v in its norms", path, c.Length, c.Eps)
	}
	return s, nil
}

// about says which file an error, if there is one, concerns.
func about(path string, err error) error {
	if err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return err
}

// codec turns text into tokens and back.
type codec interface {
	Encode(text string) ([]int, error)
	Decode(token int, first bool) string
}

// encode returns a prompt that the model can read.
func (s *source) encode(text codec, prompt string) ([]int, error) {
	tokens, err := text.Encode(prompt)
	if len(tokens) == 0 {
		tokens = s.start
	}
	switch c := s.config; {
	case err != nil:
		return nil, fmt.Errorf("-prompt: %w", err)
	case len(tokens) == 0:
		return nil, errors.New("the model has no start token, so it needs a -prompt")
	case len(tokens) > c.Length:
		return nil, fmt.Errorf("the prompt has %d tokens, but the model's context holds only %d", len(tokens), c.Length)
	}
	for _, token := range tokens {
		if token < 0 || token >= s.config.Vocabulary {
			return nil, fmt.Errorf("the prompt has token %d, but the model's vocabulary has only %d", token, s.config.Vocabulary)
		}
	}
	return tokens, nil
}

// numbers is the codec of -ids.
type numbers struct{}

func (numbers) Encode(text string) (tokens []int, err error) {
	for field := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		token, err := strconv.Atoi(field)
		if err != nil {
			return nil, fmt.Errorf("%q is not a token's number", field)
		}
		tokens = append(tokens, token)
	}
	return tokens, nil
}

func (numbers) Decode(token int, first bool) string {
	if first {
		return strconv.Itoa(token)
	}
	return " " + strconv.Itoa(token)
}

// setRotary also fills in the head size, which it bounds because the frequencies are computed before any weight is checked.
func (s *source) setRotary(base, slowdown float64) error {
	const maxHeadSize = 1 << 16
	c := &s.config
	if c.HeadSize == 0 && c.Heads > 0 {
		c.HeadSize = c.Width / c.Heads
	}
	switch {
	case c.HeadSize < 2 || c.HeadSize > maxHeadSize || c.HeadSize%2 != 0:
		return fmt.Errorf("its %d heads have a size of %d, which must be even and from 2 to %d", c.Heads, c.HeadSize, maxHeadSize)
	case !(base > 0 && slowdown > 0):
		return fmt.Errorf("the rotary base and scaling factor must be above 0, not %v and %v", base, slowdown)
	}
	c.Rotary = nn.NewRotary(c.HeadSize, base)
	c.Rotary.Frequencies = c.Rotary.Frequencies.DivScalar(slowdown)
	return nil
}
