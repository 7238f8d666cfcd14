package main

import (
	"io"
	"unicode/utf8"
)

// stream writes tokens as they come, and only ever valid UTF-8, though a character may span several.
type stream struct {
	out     io.Writer
	codec   codec
	begun   bool
	partial string // the start of a character
	err     error
}

func (s *stream) token(token int) {
	s.write(s.codec.Decode(token, !s.begun))
	s.begun = s.begun || s.codec.Decode(token, false) != ""
}

func (s *stream) write(text string) {
	text = s.partial + text
	whole := 0
	for whole < len(text) && utf8.FullRuneInString(text[whole:]) {
		_, size := utf8.DecodeRuneInString(text[whole:])
		whole += size
	}
	if s.partial = text[whole:]; s.err == nil {
		_, s.err = io.WriteString(s.out, string([]rune(text[:whole]))) // a stray byte becomes U+FFFD
	}
}
