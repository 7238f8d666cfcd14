package tokenizer

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// splitter returns the length of the first word of a text that is not empty.
type splitter func(text string) int

// The patterns of words, as tokenizer.json gives them.
const (
	gpt2Pattern   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+` + spacesPattern
	llama3Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+` + spacesPattern
	spacesPattern = `|\s+(?!\S)|\s+`
)

var (
	gpt2Words, llama3Words = patternSplitter(gpt2Pattern), patternSplitter(llama3Pattern)
	digitOrRest            = regexp.MustCompile(`^(?:\pN|\PN+)`)
)

func singleDigits(text string) int { return len(digitOrRest.FindString(text)) }

// patternSplitter makes up for two things that package regexp lacks: Unicode's white space, and
// the look-ahead by which a run of spaces leaves its last to the next word.
func patternSplitter(pattern string) splitter {
	const space = `\t-\r\x{85}\p{Z}`
	pattern = strings.TrimSuffix(pattern, spacesPattern) + `|(\s+)`
	word := regexp.MustCompile(`^(?:` + strings.NewReplacer(`[^\s`, `[^`+space, `\s`, `[`+space+`]`).Replace(pattern) + `)`)
	return func(text string) int {
		match := word.FindStringSubmatch(text)
		length := len(match[0])
		if _, last := utf8.DecodeLastRuneInString(match[1]); last < length && length < len(text) {
			return length - last
		}
		return length
	}
}

// byteLevelWords applies each splitter to the words of the one before.
func byteLevelWords(text string, splitters []splitter) (words []string) {
	if len(splitters) == 0 {
		return []string{toByteLevel(text)}
	}
	for text != "" {
		length := splitters[0](text)
		words, text = append(words, byteLevelWords(text[:length], splitters[1:])...), text[length:]
	}
	return words
}

// A byte-level vocabulary spells a visible Latin-1 byte as itself, and the others as U+0100 onwards.
var characterOf, byteOf = func() (characters [256]rune, bytes map[rune]byte) {
	bytes, spare := map[rune]byte{}, rune(256)
	for b := range rune(256) {
		characters[b] = b
		if b == ' ' || !unicode.IsPrint(b) {
			characters[b], spare = spare, spare+1
		}
		bytes[characters[b]] = byte(b)
	}
	return characters, bytes
}()

func toByteLevel(text string) string {
	characters := make([]rune, len(text))
	for i, b := range []byte(text) {
		characters[i] = characterOf[b]
	}
	return string(characters)
}

func fromByteLevel(piece string) string {
	var text []byte
	for _, r := range piece {
		b, found := byteOf[r]
		if !found {
			return piece
		}
		text = append(text, b)
	}
	return string(text)
}
