package gpu

import (
	"fmt"
	"math"
	"strings"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

// writer prints C statements. An expression that is in scope is never printed twice.
type writer struct {
	Target
	b         *index.Builder
	text      strings.Builder
	scopes    []map[string]string // from an expression to its name
	names     int
	variables []string // by the index variable's name
	numbers   map[string]int
}

func newWriter(target Target) *writer {
	return &writer{Target: target, b: index.NewBuilder(), scopes: []map[string]string{{}}, numbers: map[string]int{}}
}

func (w *writer) line(format string, args ...any) {
	w.text.WriteString(strings.Repeat("  ", len(w.scopes)))
	fmt.Fprintf(&w.text, format, args...)
	w.text.WriteByte('\n')
}

// block prints a statement, such as a loop, with a scope of its own.
func (w *writer) block(header string, body func()) {
	w.line("%s {", header)
	w.scopes = append(w.scopes, map[string]string{})
	body()
	w.scopes = w.scopes[:len(w.scopes)-1]
	w.line("}")
}

func (w *writer) fresh() string {
	w.names++
	return fmt.Sprint("v", w.names)
}

func (w *writer) lookUp(key string) (string, bool) {
	for _, scope := range w.scopes {
		if name, ok := scope[key]; ok {
			return name, true
		}
	}
	return "", false
}

// define names an expression that has no side effect.
func (w *writer) define(typeName, expression string) string {
	key := typeName + " " + expression
	name, ok := w.lookUp(key)
	if !ok {
		name = w.constant(typeName, expression)
		w.scopes[len(w.scopes)-1][key] = name
	}
	return name
}

// constant names the value that an expression has here.
func (w *writer) constant(typeName, expression string) string {
	name := w.fresh()
	w.line("const %s %s = %s;", typeName, name, expression)
	return name
}

func (w *writer) mutable(typeName, expression string) string {
	name := w.fresh()
	w.line("%s %s = %s;", typeName, name, expression)
	return name
}

// variable makes a C expression, whose value is in [0, size), known to the index algebra.
func (w *writer) variable(expression string, size int) *index.Expr {
	number, ok := w.numbers[expression]
	if !ok {
		number, w.variables = len(w.variables), append(w.variables, expression)
		w.numbers[expression] = number
	}
	return w.b.Var(number, size)
}

// indexType is 32 bits wide wherever that is enough.
func indexType(largest int) string {
	if int64(largest) < math.MaxInt32 {
		return "i32"
	}
	return "i64"
}

func reach(e *index.Expr) int {
	total := max(e.Offset, -e.Offset)
	for _, t := range e.Terms {
		total += max(t.Scale, -t.Scale) * t.Atom.Max
	}
	return total
}

// index prints e. The part with variables gets a name, so that the compiler can see constant offsets.
func (w *writer) index(e *index.Expr) string {
	if e.IsConst() {
		return fmt.Sprint(e.Offset)
	}
	typeName, terms := indexType(reach(e)), make([]string, len(e.Terms))
	for i, t := range e.Terms {
		if terms[i] = w.atom(t.Atom); typeName != indexType(t.Atom.Max+1) {
			terms[i] = fmt.Sprintf("(%s)%s", typeName, terms[i])
		}
		if t.Scale != 1 {
			terms[i] += fmt.Sprintf(" * %d", t.Scale)
		}
	}
	sum := terms[0]
	if len(terms) > 1 || e.Terms[0].Scale != 1 {
		sum = w.define(typeName, strings.Join(terms, " + "))
	}
	if e.Offset == 0 {
		return sum
	}
	return fmt.Sprintf("(%s + %d)", sum, e.Offset)
}

func (w *writer) atom(a *index.Atom) string {
	if a.Kind == index.Variable {
		return w.variables[a.Name]
	}
	key := fmt.Sprintf("%d %c %d", a.Of.ID, " /%"[a.Kind], a.By)
	name, ok := w.lookUp(key)
	if !ok {
		name = w.constant(indexType(a.Max+1), fmt.Sprintf("%s %c %d", w.unsigned(a.Of), " /%"[a.Kind], a.By))
		w.scopes[len(w.scopes)-1][key] = name
	}
	return name
}

func (w *writer) unsigned(e *index.Expr) string {
	return fmt.Sprintf("(u%s)%s", indexType(reach(e))[1:], w.index(e))
}

// clamp returns e, limited to [0, size), and the condition that it needed no
// limiting, which is empty if it never does. A thread past the end thus repeats
// the last one's work and takes part in every barrier, and only its stores are skipped.
func (w *writer) clamp(e *index.Expr, size int) (clamped *index.Expr, live string) {
	if e.Max < size {
		return e, ""
	}
	raw := w.index(e)
	live = w.define("bool", fmt.Sprintf("%s < %d", raw, size))
	return w.variable(w.define(indexType(size), fmt.Sprintf("%s ? %s : %d", live, raw, size-1)), size), live
}

// count prints a loop, and gives body the number of the round.
func (w *writer) count(rounds int, body func(round *index.Expr)) {
	switch {
	case rounds == 1:
		body(w.b.Const(0))
	case rounds > 1:
		name := w.fresh()
		w.line("#pragma unroll 1")
		w.block(fmt.Sprintf("for (%s %s = 0; %[2]s < %d; %[2]s++)", indexType(rounds), name, rounds), func() { body(w.variable(name, rounds)) })
	}
}

// vectorAt prints the width elements from a pointer plus an offset, as one object.
func (w *writer) vectorAt(d graph.DType, width int, pointer string, offset *index.Expr) string {
	if width == 1 {
		return fmt.Sprintf("%s[%s]", pointer, w.index(offset))
	}
	return fmt.Sprintf("*(%s*)(%s + %s)", w.vectorType(d, width), pointer, w.index(offset))
}

func (w *writer) vectorType(d graph.DType, width int) string {
	if width == 1 {
		return typeNames[d]
	}
	return fmt.Sprintf(w.Vector, typeNames[d], width)
}

func (w *writer) element(vector string, width, i int) string {
	if width == 1 {
		return vector
	}
	return fmt.Sprintf(w.Element, vector, i)
}

func (w *writer) zeros(d graph.DType, width int) string {
	if width == 1 {
		return w.literal(d, 0)
	}
	return fmt.Sprintf(w.MakeVector, w.vectorType(d, width), w.literal(d, 0))
}

// write stores values, which are consecutive and aligned, if condition holds.
func (w *writer) write(d graph.DType, pointer string, offset *index.Expr, values []string, condition string) {
	target, value := w.vectorAt(d, len(values), pointer, offset), values[0]
	if len(values) > 1 {
		value = fmt.Sprintf(w.MakeVector, w.vectorType(d, len(values)), strings.Join(values, ", "))
	}
	if condition != "" {
		target = fmt.Sprintf("if (%s) %s", condition, target)
	}
	w.line("%s = %s;", target, value)
}

// both joins conditions, of which empty ones always hold.
func both(a, b string) string {
	if a == "" || b == "" || a == b {
		return max(a, b)
	}
	return a + " && " + b
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func ceilPowerOfTwo(n int) int {
	p := 1
	for p < n {
		p *= 2
	}
	return p
}
