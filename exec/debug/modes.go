package debug

import (
	"fmt"
	"strings"
	"unicode"
)

// Modes is a set of the words of WEFT_DEBUG.
type Modes struct{ NaN, Compile, Check bool }

// Parse reads words that are separated by commas or spaces.
func Parse(setting string) (m Modes, err error) {
	for _, word := range strings.FieldsFunc(setting, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		switch strings.ToLower(word) {
		case "nan":
			m.NaN = true
		case "compile":
			m.Compile = true
		case "check":
			m.Check = true
		default:
			return Modes{}, fmt.Errorf("WEFT_DEBUG: unknown word %q: use nan, compile or check, with commas between them", word)
		}
	}
	return m, nil
}
