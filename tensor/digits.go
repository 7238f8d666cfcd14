package tensor

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/weft/weft/graph"
)

// elements are the values of a tensor that are printed.
type elements struct {
	dtype  DType
	values []graph.Bits
	alone  bool // the tensor has rank 0
}

// formatted spells each element with one of fmt's verbs.
func (e elements) formatted(format string, verb rune) []string {
	words := make([]string, len(e.values))
	for i, v := range e.values {
		var operand any = uint64(v)
		switch d := e.dtype; {
		case graph.Widened(d) == Float32:
			operand = float32(v.Float(d))
		case d == Float64 || strings.ContainsRune("eEfFgG", verb):
			operand = v.Float(d)
		case d.IsSigned():
			operand = v.Int(d)
		case d == Bool && verb == 't':
			operand = v != 0
		}
		words[i] = fmt.Sprintf(format, operand)
	}
	return words
}

// words spells the elements as NumPy does. They line up when aligned to the right.
func (e elements) words(precision int) []string {
	switch {
	case e.dtype.IsInteger():
		return e.formatted("%d", 'd')
	case e.dtype.IsFloat() && e.alone:
		return []string{e.loneFloat(e.values[0].Float(e.dtype), precision)}
	case e.dtype.IsFloat():
		return e.floats(precision)
	}
	names := [2]string{"False", " True"}
	if e.alone {
		names[1] = "True"
	}
	words := make([]string, len(e.values))
	for i, v := range e.values {
		words[i] = names[v]
	}
	return words
}

// From these sizes on, a float is printed with an exponent: in an array, and alone.
var scientificFrom = [...]struct{ array, alone float64 }{
	F16: {1e3, 1e3}, BF16: {1e3, 1e3}, Float32: {1e6, 1e6}, Float64: {1e8, 1e16},
}

const scientificBelow, widestFixedRatio = 1e-4, 1e3

var nonFinite = map[string]string{"NaN": "nan", "+Inf": "inf", "-Inf": "-inf"}

func (e elements) loneFloat(x float64, precision int) string {
	if precision == printPrecision {
		precision = math.MaxInt // NumPy gives a lone number all its digits
	}
	if word, ok := nonFinite[fmt.Sprint(x)]; ok {
		return word
	}
	if size := math.Abs(x); size != 0 && (size < scientificBelow || size >= scientificFrom[e.dtype].alone) {
		d := e.decimal(x, 'e', precision)
		return strings.TrimSuffix(d.whole+"."+d.fraction, ".") + "e" + d.exponent
	}
	d := e.decimal(x, 'f', precision)
	if d.fraction == "" {
		d.fraction = "0"
	}
	return d.whole + "." + d.fraction
}

// notation chooses between fixed and scientific for all the elements.
func (e elements) notation() byte {
	least, greatest := math.Inf(1), 0.0
	for _, v := range e.values {
		if size := math.Abs(v.Float(e.dtype)); size > 0 && !math.IsInf(size, 0) {
			least, greatest = min(least, size), max(greatest, size)
		}
	}
	if greatest >= scientificFrom[e.dtype].array || least < e.rounded(scientificBelow) || e.rounded(greatest/least) > widestFixedRatio {
		return 'e'
	}
	return 'f'
}

func (e elements) rounded(x float64) float64 { return graph.FromFloat(e.dtype, x).Float(e.dtype) }

func (e elements) floats(precision int) []string {
	words, decimals := make([]string, len(e.values)), make([]decimal, len(e.values))
	notation, places, exponentWidth := e.notation(), 0, 0
	for i, v := range e.values {
		x := v.Float(e.dtype)
		if words[i] = nonFinite[fmt.Sprint(x)]; words[i] == "" {
			decimals[i] = e.decimal(x, notation, precision)
			places, exponentWidth = max(places, len(decimals[i].fraction)), max(exponentWidth, len(decimals[i].exponent))
		}
	}
	for i, d := range decimals {
		switch {
		case words[i] != "":
		case notation == 'f':
			words[i] = fmt.Sprintf("%s.%-*s", d.whole, places, d.fraction)
		default:
			if len(d.fraction) < places {
				d = parseDecimal(strconv.FormatFloat(e.values[i].Float(e.dtype), 'e', places, 64))
			}
			words[i] = fmt.Sprintf("%s.%se%c%0*s", d.whole, d.fraction, d.exponent[0], exponentWidth-1, d.exponent[1:])
		}
	}
	return words
}

// decimal is a printed number in parts. The exponent, if any, has a sign.
type decimal struct{ whole, fraction, exponent string }

func parseDecimal(text string) (d decimal) {
	text, d.exponent, _ = strings.Cut(text, "e")
	d.whole, d.fraction, _ = strings.Cut(text, ".")
	return d
}

// decimal spells x with the fewest digits that identify it, and at most precision after the point.
func (e elements) decimal(x float64, notation byte, precision int) decimal {
	d := parseDecimal(strconv.FormatFloat(e.shortest(x), notation, -1, 64))
	if len(d.fraction) > precision {
		d = parseDecimal(strconv.FormatFloat(x, notation, precision, 64))
		d.fraction = strings.TrimRight(d.fraction, "0")
	}
	return d
}

// shortest returns the float64 with the fewest decimal digits that rounds to x in e's type.
func (e elements) shortest(x float64) float64 {
	for digits := 0; e.dtype != Float64; digits++ {
		// The text is a number, so it parses.
		if y, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'e', digits, 64), 64); e.rounded(y) == x {
			return y
		}
	}
	return x
}
