package tensor

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weft/weft/graph"
)

// NumPy's default print options.
const (
	printPrecision = 8
	printThreshold = 1000
	printEdge      = 3
	printWidth     = 75
)

// String computes t and prints it as NumPy does. Of more than 1,000 elements it
// shows the edges. A tensor that carries an error, or is being traced, says so instead.
func (t *Tensor) String() string {
	return t.text(func(e elements) []string { return e.words(printPrecision) })
}

// Format implements [fmt.Formatter]. %v and %s are String, and a precision, as in %.3v, limits
// the decimals. Any other verb, such as %.2f or %x, is applied to each element.
func (t *Tensor) Format(f fmt.State, verb rune) {
	precision, given := f.Precision()
	if !given {
		precision = printPrecision
	}
	// A Formatter has nowhere to report an error.
	_, _ = io.WriteString(f, t.text(func(e elements) []string {
		if verb == 'v' || verb == 's' {
			return e.words(precision)
		}
		return e.formatted(fmt.FormatString(f, verb), verb)
	}))
}

func (t *Tensor) text(spell func(elements) []string) string {
	if t.Err() == nil && t.tx.open() && t.tx.tracing && t.value() == nil {
		return fmt.Sprintf("<traced %v%v>", t.DType(), t.shape())
	}
	shown, err := t.shown()
	if err != nil {
		return fmt.Sprintf("<error: %v>", err)
	}
	if t.Size() == 0 {
		return "[]"
	}
	words, width := spell(shown), 0
	for _, word := range words {
		width = max(width, len(word))
	}
	for i, word := range words {
		words[i] = strings.Repeat(" ", width-len(word)) + word
	}
	p := printer{shape: t.shape(), abridged: t.Size() > printThreshold, words: words}
	p.print(0)
	return p.String()
}

// shown reads only the elements that are printed, since the rest may be gigabytes.
func (t *Tensor) shown() (elements, error) {
	v, err := t.compute("String")
	if err != nil {
		return elements{}, err
	}
	n := graph.NewInput(t.DType(), t.shape(), v, nil)
	for axis, length := range t.shape() {
		if t.Size() > printThreshold && length > 2*printEdge {
			at := graph.Positions(graph.Line(t.Rank(), axis, 2*printEdge), axis)
			n = n.Gather(axis, where(below(at, printEdge), at, plus(at, float64(length-2*printEdge))))
		}
	}
	raw, err := lineage{device: t.device}.wrap(n).Bytes()
	e := elements{dtype: n.DType, alone: t.Rank() == 0}
	for one := range slices.Chunk(raw, n.DType.Size()) {
		e.values = append(e.values, graph.Load(n.DType, one, 0))
	}
	return e, err
}

// printer lays out words, one for each element that is shown, in nested brackets.
type printer struct {
	strings.Builder
	shape    graph.Shape
	abridged bool
	words    []string
}

func (p *printer) next() (word string) {
	word, p.words = p.words[0], p.words[1:]
	return word
}

// gaps says, for each entry printed along axis, whether it stands for those left out.
func (p *printer) gaps(axis int) []bool {
	if !p.abridged || p.shape[axis] <= 2*printEdge {
		return make([]bool, p.shape[axis])
	}
	gaps := make([]bool, 2*printEdge+1)
	gaps[printEdge] = true
	return gaps
}

func (p *printer) print(axis int) {
	indent, inner := strings.Repeat(" ", axis+1), len(p.shape)-axis-1
	if inner < 0 {
		p.WriteString(p.next())
		return
	}
	p.WriteString("[")
	if inner == 0 {
		p.printRow(indent)
	} else {
		for i, gap := range p.gaps(axis) {
			if i > 0 {
				p.WriteString(strings.Repeat("\n", inner) + indent)
			}
			if gap {
				p.WriteString(ellipsis)
			} else {
				p.print(axis + 1)
			}
		}
	}
	p.WriteString("]")
}

func (p *printer) printRow(indent string) {
	room, row := printWidth-2*len(indent), "" // less the brackets on each side
	for _, gap := range p.gaps(len(p.shape) - 1) {
		word := ellipsis
		if !gap {
			word = p.next()
		}
		if row != "" && len(row)+len(word) > room {
			p.WriteString(strings.TrimRight(row, " ") + "\n" + indent)
			row = ""
		}
		row += word + " "
	}
	p.WriteString(strings.TrimSuffix(row, " "))
}
