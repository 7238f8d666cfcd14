package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/weft/weft/tensor"
)

// corpus is a text as tokens, which are positions in its alphabet.
type corpus struct {
	alphabet          []rune
	train, validation []int32
}

// readCorpus needs enough text for a sequence of length characters, and its successor, in the last tenth.
func readCorpus(path string, length int) (*corpus, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := decodeText(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not UTF-8 text: %w; convert it, as with `iconv -f ENCODING -t UTF-8`", path, err)
	}
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	count := utf8.RuneCountInString(text)
	if count/10 <= length {
		return nil, fmt.Errorf("%s is too short: it has %d characters, and its last tenth must have more than -length, which is %d", path, count, length)
	}
	seen := map[rune]bool{}
	for _, r := range text {
		seen[r] = true
	}
	c := &corpus{alphabet: slices.Sorted(maps.Keys(seen))}
	tokens, err := c.encode(text)
	c.train, c.validation = tokens[:count-count/10], tokens[count-count/10:]
	return c, err
}

// decodeText takes UTF-8, or UTF-16 that starts with a byte-order mark, as Windows writes it.
func decodeText(data []byte) (string, error) {
	text := string(data)
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(data) > 0 && len(data)%2 == 0 && order.Uint16(data) == '\ufeff' {
			units := make([]uint16, len(data)/2)
			for i := range units {
				units[i] = order.Uint16(data[2*i:])
			}
			text = string(utf16.Decode(units))
		}
	}
	// Other wide text can be valid UTF-8, with a NUL beside each letter.
	if strings.Count(text, "\x00") > len(text)/4 {
		return "", errors.New("it is full of NULs, like UTF-32, or UTF-16 with no byte-order mark")
	}
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) {
			return "", fmt.Errorf("line %d has a byte of another encoding", number)
		}
	}
	return text, nil
}

func (c *corpus) encode(text string) ([]int32, error) {
	tokens := make([]int32, 0, utf8.RuneCountInString(text))
	for _, r := range text {
		token, found := slices.BinarySearch(c.alphabet, r)
		if !found {
			return nil, fmt.Errorf("the text has no %q, so the model does not know it", r)
		}
		tokens = append(tokens, int32(token))
	}
	return tokens, nil
}

func (c *corpus) decode(tokens []int32) string {
	runes := make([]rune, len(tokens))
	for i, token := range tokens {
		runes[i] = c.alphabet[token]
	}
	return string(runes)
}

// windows returns random runs of tokens, [count, length+1]. They depend only on
// the seed and the number, so a resumed run gets the batches of an unbroken one.
func windows(tokens []int32, count, length int, seed uint64, number int) *tensor.Tensor {
	r := rand.New(rand.NewPCG(seed, uint64(number)))
	var rows []int32
	for range count {
		rows = append(rows, tokens[r.IntN(len(tokens)-length):][:length+1]...)
	}
	return tensor.From(rows, count, length+1)
}
