package graph

import "github.com/weft/weft/internal/index"

// Op is a primitive operation. Operands never broadcast or promote implicitly.
type Op uint8

// The primitives. A comment gives the operands, and in brackets the Attr.
const (
	Input  Op = iota // stored values; in a Program, [position among the inputs]
	Const            // Bits in every element; part of a graph's structure
	Scalar           // Bits, of rank 0; an argument, so in a Program [position among the scalars]
	Iota             // 0, 1, 2, ... as a vector of int64

	Neg
	Abs
	Relu
	Floor
	Round // to even
	Sqrt
	Rsqrt
	Exp
	Expm1
	Log
	Log1p
	Sin
	Cos
	Tanh
	TanhPlusOne // of float32, within a few units in the last place of 1; made only by the planner
	Erf
	Add
	Sub
	Mul
	Div // integers round down, and give 0 for a divisor of 0
	Mod // has the divisor's sign
	Pow
	Max // NaN wins, and +0 is above -0
	Min
	Atan2
	And
	Or
	Xor
	Shl // a count that is negative or too large shifts everything out
	Shr
	Less
	LessEqual
	Equal
	Where  // condition, then, else
	MulAdd // a·b + c, rounded once or twice; made only by Contract
	Random // key, stream, counter: 64 bits of Philox4x32-10
	Cast
	Bitcast

	Detach // x, with no gradient
	Hook   // x, then what the GradFunc in Aux gives gradients for
	Check  // int64 x, which must lie in [low, high); see Guard
	After  // a stored copy of x, made once the second operand, if there is one, is computed

	Reshape
	Permute   // [the operand's axis for each of the result's]
	Broadcast // stretches axes of length 1
	Slice     // [start and step, for each axis]
	Pad       // [zeros before, for each axis]
	Concat    // [axis]
	Gather    // x, int64 indices of the same rank, which are clamped and broadcast; [axis]
	Window    // element (o, k) of two axes is element o·stride + k·dilation of one; [axis, stride, dilation]

	ReduceSum // [axes, ascending], which keep length 1
	ReduceProd
	ReduceMax
	ReduceMin
	Scatter    // x, indices as for Gather: combines the elements sent to each place; [axis, Add or Max]
	Segment    // x, starts, ends: combines x[starts[i]:ends[i]]; made only by the planner, see SegmentChunk; [axis, Add or Max]
	ColumnSums // a float32 matrix: the sum of each run of so many rows; made only by the planner; [rows]
	Scan       // inclusive running result; [axis, Add or Mul]
	Sort       // uint32 keys: uint64s, each a key above its position, ascending along the last axis; [0, bits that a key may have], but see plan's radix passes
	Tally      // keys as for Sort: how many in each tile have each value of the bits; made only by the planner; [first bit, end bit, tile]
	MatMul     // operands with equal batch axes, and in a plan perhaps a bias; [1 if TF32 is allowed, and in a plan 1 for a ReLU]
	Update     // x, part, int64 start, which is clamped, and from Guard a condition: x with part in it from start on; [axis]
	Patch      // part, start: an Update in the memory of the output that it is, unless start is negative; made only by the planner; [axis, output]
	Custom     // the user's *Kernel in Aux

	Attention     // see AttnQueries; [1 if TF32 is allowed]
	AttentionGrad // an Attention's operands and its result's gradient: the gradient for one operand; [as Attention, that operand]
	Flash         // one kernel for an Attention or its gradients, whose results are Parts; made only by the planner
	Part          // a Flash: an array that it writes; made only by the planner, see plan.SharesOf

	Conv // x [images, groups, channels, height, width], w [groups, filters, channels, height, width], with no padding; [two strides, two dilations, 1 if TF32 is allowed, 1 for WeightGrad]
	numOps
)

// Class groups ops that the planner treats alike.
type Class uint8

// The classes of Op.
const (
	Leaf      Class = iota
	Pointwise       // each element is a function of the operands' elements at the same position
	Marker          // has its first operand's value
	View            // each element is an operand's element at another position, or zero
	Reduction
	Opaque
)

// definition is all that is known about an op.
type definition struct {
	name  string
	class Class
	// rule checks n's operands and fills in the shape and type that the caller did not choose.
	rule func(n *Node) error
	// grad returns the gradient for operand i, or nil for zero, given g for the result y.
	grad func(g, y *Node, in []*Node, i int) *Node
	// scalar computes one element of a pointwise op from operands of type d.
	scalar func(d DType, a, b, c Bits) Bits
	// cost is roughly the machine instructions per element.
	cost int
	// source gives the position in operand i of a view's element.
	source func(b *index.Builder, n *Node, at index.Position, i int) index.Position
}

var definitions [numOps]definition

func define(class Class, ops map[Op]definition) {
	for op, def := range ops {
		def.class = class
		definitions[op] = def
	}
}

func (op Op) String() string { return definitions[op].name }

// Class returns the kind of op that op is.
func (op Op) Class() Class { return definitions[op].class }

// Cost returns roughly how many machine instructions op takes per element.
func (op Op) Cost() int { return definitions[op].cost }

// Apply computes one element of a pointwise op whose last operand has type
// operand and whose result has type result. Unused operands are ignored.
func (op Op) Apply(operand, result DType, a, b, c Bits) Bits {
	if op == Cast {
		return Convert(a, operand, result)
	}
	return definitions[op].scalar(operand, a, b, c)
}

// Identity returns the element that Add, Mul, Max or Min leaves others unchanged with.
func (op Op) Identity(d DType) Bits {
	switch op {
	case Mul:
		return FromInt(d, 1)
	case Max:
		return Lowest(d)
	case Min:
		return Highest(d)
	}
	return 0
}
