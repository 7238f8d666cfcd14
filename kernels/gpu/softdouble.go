package gpu

import (
	_ "embed" // the functions
	"fmt"
	"strings"

	"github.com/weft/weft/graph"
)

//go:embed softdouble.cl
var softDoublePrelude string

// OpenCLWithoutDouble is OpenCL for a card that has no float64, and works that out with integers.
// Even a program in float32 has a little of it: an optimizer's settings, and Go's constants.
var OpenCLWithoutDouble = func() *Dialect {
	d := *OpenCL
	d.Prelude, d.softDouble = "#define NO_DOUBLE\n"+d.Prelude+softDoublePrelude, true
	return &d
}()

// softExpression prints an op that takes or gives a float64, which is held as its bits.
func softExpression(op graph.Op, from, to graph.DType, in []string) string {
	switch {
	case op != graph.Cast:
		return fmt.Sprintf("soft_%v(%s)", op, strings.Join(in, ", "))
	case from == to:
		return in[0]
	case from.IsHalf():
		return softExpression(op, graph.Float32, to, []string{cast(in[0], from, graph.Float32)})
	case to.IsHalf():
		return cast(softExpression(op, from, graph.Float32, in), graph.Float32, to)
	case from == graph.Float32:
		return fmt.Sprintf("soft_from_float(%s)", in[0])
	case from.IsSigned():
		return fmt.Sprintf("soft_from_signed(%s)", in[0])
	case from != graph.Float64:
		return fmt.Sprintf("soft_from_unsigned(%s)", in[0])
	case to == graph.Float32:
		return fmt.Sprintf("soft_to_float(%s)", in[0])
	case to == graph.Bool:
		return fmt.Sprintf("!soft_equal(%s, 0)", in[0])
	}
	return fmt.Sprintf("(%s)soft_to_integer(%s, %s, %t)", typeNames[to], in[0], integer(graph.Uint64, graph.Highest(to)), to.IsSigned())
}
