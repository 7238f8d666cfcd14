package gpu

import (
	_ "embed" // the helpers
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/weft/weft/graph"
)

//go:embed helpers.h
var helpers string

// Dialect is one vendor's C. Templates are format strings for their operands.
// All else that is printed must be both C++ and OpenCL C.
type Dialect struct {
	// Prelude defines the types named in typeNames, INLINE, BITCAST and the conversions of float16, and ends with helpers.
	Prelude string

	Kernel, Function string // what comes before a kernel's and a function's name
	Thread, Block    string
	Shared           string // declares shared, the block's BYTES of scratch, within a kernel
	Barrier          string
	// Table, if set, is the address space of device memory. A kernel then has one parameter, which points
	// to its Args there, so that they can change without its launch being recorded again.
	Table string
	// Rolled keeps a matmul's rounds as a loop, for a compiler that would take seconds over them unrolled.
	Rolled bool
	// AwaitEarlier must run before memory that earlier launches use is touched.
	AwaitEarlier string
	// AwaitAlone is AwaitEarlier for a block that leaves its processor no room for another. It keeps the next
	// launch from starting early, since that one's blocks would all crowd onto the few idle processors.
	AwaitAlone string

	Vector, Element       string // (type, length); (vector, position)
	MakeVector            string // (vector type, list of all its elements, or of one zero)
	LoadWithNeighbours    string // (a 16-byte vector in memory): also brings what lies around it into the cache
	LoadOnce              string // (a 16-byte vector in memory): leaves the processor's own cache to other data
	ShuffleXor, ShuffleUp string // (value, distance)
	ShuffleFrom           string // (value, thread)

	// Agreeing (u32) gives a bit for each thread of the warp whose operand, like this one's, is or is not zero.
	Agreeing, CountBits string
	WarpBarrier         string
	Increment           string // (address of a u32 in shared memory), atomically

	// CopyAhead (to, from) starts copying a 16-byte vector to shared memory, and AwaitCopies ends the thread's copies. Both need MatrixUnits.
	CopyAhead, AwaitCopies string

	// LoadFragment (whether transposed, shared address) and MultiplyFragments (type, four sums, left
	// fragment, two words of the right) are a warp's 16 by 8 by 16 product of 16-bit floats.
	LoadFragment, MultiplyFragments string
	// MultiplyDoubles (four sums, four elements of the left, two of the right) is a warp's 16 by 8 by 8 product of doubles.
	MultiplyDoubles string
	// BoundedKernel (threads, blocks) is Kernel for blocks of another size, of which that many must fit on a processor. Only matrix units need it.
	BoundedKernel string

	softDouble bool // see OpenCLWithoutDouble
}

// Target is a card.
type Target struct {
	*Dialect
	Processors  int
	Warp        int  // threads that shuffle among themselves
	SharedBytes int  // of each processor
	MatrixUnits bool // whether it has LoadFragment and MultiplyFragments
	DoubleUnits bool // whether it has MultiplyDoubles, with the peak of float32
	Pipelines   bool // whether it is sm_90a, whose warps multiply in teams and can trade registers
	StartsEarly bool // whether a kernel starts while the one before it runs
}

// The 16-bit floats are held as their bits.
var typeNames = map[graph.DType]string{
	graph.Bool: "bool", graph.Int8: "i8", graph.Int16: "i16", graph.Int32: "i32", graph.Int64: "i64",
	graph.Uint8: "u8", graph.Uint16: "u16", graph.Uint32: "u32", graph.Uint64: "u64",
	graph.F16: "u16", graph.BF16: "u16", graph.Float32: "float", graph.Float64: "double",
}

var mathFunctions = map[graph.Op]string{
	graph.Abs: "fabs", graph.Floor: "floor", graph.Round: "rint", graph.Sqrt: "sqrt", graph.Rsqrt: "rsqrt",
	graph.Exp: "exp", graph.Expm1: "expm1", graph.Log: "log", graph.Log1p: "log1p", graph.Sin: "sin", graph.Cos: "cos",
	graph.Tanh: "tanh", graph.Erf: "erf", graph.Pow: "pow", graph.Atan2: "atan2", graph.MulAdd: "fma",
	graph.TanhPlusOne: "tanh_plus_one", graph.Mod: "float_mod", graph.Max: "float_max", graph.Min: "float_min",
}

var operators = map[graph.Op]string{
	graph.Add: "%s + %s", graph.Sub: "%s - %s", graph.Mul: "%s * %s", graph.Div: "%s / %s", graph.Neg: "-%s",
	graph.And: "%s & %s", graph.Or: "%s | %s", graph.Xor: "%s ^ %s",
	graph.Less: "%s < %s", graph.LessEqual: "%s <= %s", graph.Equal: "%s == %s",
	graph.Where: "%s ? %s : %s", graph.Random: "philox(%s, %s, %s)",
}

var integerOps = map[graph.Op]string{
	graph.Div: "floor_div(%s, %s)", graph.Mod: "floor_mod(%s, %s)", graph.Pow: "int_pow(%s, %s)",
	graph.Shl: "shift_left(%s, %s)", graph.Shr: "shift_right(%s, %s)", graph.Abs: "int_abs(%s)",
}

// expression prints a pointwise op. from is the type of its last operand.
func (d *Dialect) expression(op graph.Op, from, to graph.DType, in ...string) string {
	if to.IsInteger() && to.Size() == 2 {
		return fmt.Sprintf("(%s)wrapped_to_16(%s)", typeNames[to], d.operation(op, from, to, in))
	}
	return d.operation(op, from, to, in)
}

func (d *Dialect) operation(op graph.Op, from, to graph.DType, in []string) string {
	format, wrap := operators[op], "%s"
	switch name, isMath := mathFunctions[op]; {
	case d.softDouble && (from == graph.Float64 || to == graph.Float64) && op != graph.Bitcast && op != graph.Where:
		return softExpression(op, from, to, in)
	case op == graph.Cast:
		return cast(in[0], from, to)
	case op == graph.Bitcast:
		return bitcast(to, in[0])
	case op == graph.Relu:
		return d.expression(graph.Max, from, to, in[0], d.literal(from, 0))
	case from.IsFloat() && isMath:
		return name + "(" + strings.Join(in, ", ") + ")"
	case op == graph.Min:
		return fmt.Sprintf("%s ? %s : %s", d.expression(graph.Less, from, graph.Bool, in...), in[0], in[1])
	case op == graph.Max:
		return fmt.Sprintf("%s ? %s : %s", d.expression(graph.Less, from, graph.Bool, in...), in[1], in[0])
	case from.IsSigned() && (op == graph.Less || op == graph.LessEqual):
		wrap = "in_order(%s)"
	case integerOps[op] != "" && !from.IsFloat():
		format = integerOps[op]
	case from.IsInteger() && (op == graph.Add || op == graph.Sub || op == graph.Mul || op == graph.Neg):
		// Signed overflow is undefined in C.
		wrap = fmt.Sprintf("(u%d)%%s", max(32, 8*from.Size()))
	}
	operands := make([]any, len(in))
	for i, name := range in {
		operands[i] = fmt.Sprintf(wrap, name)
	}
	return fmt.Sprintf(format, operands...)
}

func bitcast(to graph.DType, x string) string {
	return fmt.Sprintf("BITCAST(%s, %s)", typeNames[to], x)
}

func cast(x string, from, to graph.DType) string {
	switch {
	case from.IsHalf():
		return fmt.Sprintf("from_%v(%s)", from, x)
	case to.IsHalf():
		return fmt.Sprintf("to_%v(%s)", to, x)
	case to == graph.Bool:
		return x + " != 0"
	case from.IsFloat() && to.IsInteger():
		lowest, highest := graph.Lowest(to), graph.Highest(to)
		bound := func(v graph.Bits) string { return finite(from, graph.FromFloat(from, v.Float(to))) }
		return fmt.Sprintf("%[1]s != %[1]s ? %s : %[1]s <= %[3]s ? %s : %[1]s >= %[5]s ? %s : (%s)%[1]s",
			x, integer(to, 0), bound(lowest), integer(to, lowest), bound(highest), integer(to, highest), typeNames[to])
	}
	return fmt.Sprintf("(%s)%s", typeNames[to], x)
}

func (d *Dialect) literal(t graph.DType, v graph.Bits) string {
	if !t.IsFloat() || t.IsHalf() || d.softDouble && t == graph.Float64 {
		return integer(t, v)
	}
	if f := v.Float(t); math.IsNaN(f) || math.IsInf(f, 0) {
		return d.fromBits(t, fmt.Sprintf("%#xu", uint64(v)))
	}
	return finite(t, v)
}

// fromBits reads the low bits of a u64 as an element.
func (d *Dialect) fromBits(t graph.DType, bits string) string {
	if t.IsFloat() && !t.IsHalf() {
		return bitcast(t, fmt.Sprintf("(u%d)%s", 8*t.Size(), bits))
	}
	return fmt.Sprintf("(%s)%s", typeNames[t], bits)
}

func integer(t graph.DType, v graph.Bits) string {
	return fmt.Sprintf("(%s)%du", typeNames[t], uint64(v))
}

func finite(t graph.DType, v graph.Bits) string {
	text := strconv.FormatFloat(v.Float(t), 'e', -1, 8*t.Size())
	if t == graph.Float32 {
		text += "f"
	}
	return "(" + text + ")"
}
