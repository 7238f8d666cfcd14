package kernels

import (
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
)

// Nest computes its Values for each row and column, and then does its Stores.
//
// Index expressions are over the variables plan.Row and plan.Col, and symbols;
// see Symbol. A store may be to memory that a load reads. That load is then at
// the store's own offset, and must see the old value.
type Nest struct {
	Rows, Cols int
	Values     []*Value // operands come first
	Stores     []Store
	Buffers    []Buffer
	Scalars    []int // positions among the plan's scalars
	Index      *index.Builder

	// Sums are for a map whose rows are the elements of a matrix with Width columns. Each stores, with no
	// Offset, a matrix of the sums of its float32 Value over each plan.SummedRows rows of that one.
	Sums  []Store
	Width int

	// Count, if it is set, is how many columns this row has: an int64 of at most Cols.
	Count *Value
	// Alike is a number of rows such that each aligned run of that many has one Count.
	Alike int
	// Operands, in a Tiled group, are the matmul's elements at the offsets plan.Left and plan.Right.
	// They are never 16-bit floats. Rows are then the elements of the result.
	Operands [2]*Value
	Product  plan.Product
	// Flash is set only for a Flash group.
	Flash *Flash
}

// Buffer is an array that a nest loads from or stores to.
type Buffer struct {
	plan.Place
	DType graph.DType
	Size  int // in elements
}

// Store writes a value. It happens once for each row, unless Offset uses plan.Col.
type Store struct {
	Buffer int
	Offset *index.Expr
	Value  *Value
	PerCol bool
}

// Kind is the form of a Value.
type Kind uint8

// The kinds of Value.
const (
	// Compute applies the pointwise Op to In. 16-bit floats meet only Where, Bitcast, and Cast to or from float32.
	Compute Kind = iota
	// Const is Bits.
	Const
	// Scalar is the nest's scalar number Slot.
	Scalar
	// Load is the element at Offset of the nest's buffer number Slot, or zero unless all Bounds hold.
	Load
	// Position is Offset, as an int64.
	Position
	// Inside is whether all Bounds hold.
	Inside
	// Reduce combines In[0] over the row's columns with Op, in any fixed order.
	Reduce
	// Scan combines In[0] with Op over the columns up to and including this one.
	Scan
	// Product is the element of a Tiled group's matmul, in the Operands' type.
	Product
)

// Value is one scalar of a nest. It is safe to compute for any row and column, whether or not it is used.
type Value struct {
	Kind  Kind
	Op    graph.Op
	DType graph.DType
	// In are the operands; for Load, Position and Inside, the symbols that their expressions use.
	In     []*Value
	Bits   graph.Bits
	Slot   int
	Offset *index.Expr
	Bounds []Bound

	ID     int  // position in Values
	PerRow bool // whether it may differ between rows
	PerCol bool // whether it may differ between a row's columns
	Phase  int  // the most Reduces on a path to it, itself included
}

// Bound holds when Expr lies in [0, Size).
type Bound struct {
	Expr *index.Expr
	Size int
}

// Symbol returns the int64 value that a variable stands for, or nil for a loop variable.
func (n *Nest) Symbol(name int) *Value {
	if name < plan.FirstSymbol {
		return nil
	}
	return n.Values[name-plan.FirstSymbol]
}

// Needed returns the values that computing targets takes, in order, looking no further than those that have accepts.
func (n *Nest) Needed(targets []*Value, have func(*Value) bool) []*Value {
	marked := make([]bool, len(n.Values))
	for _, v := range targets {
		marked[v.ID] = true
	}
	count := 0
	for i := len(n.Values) - 1; i >= 0; i-- {
		if marked[i] = marked[i] && !have(n.Values[i]); marked[i] {
			count++
			for _, operand := range n.Values[i].In {
				marked[operand.ID] = true
			}
		}
	}
	needed := make([]*Value, 0, count)
	for i, v := range n.Values {
		if marked[i] {
			needed = append(needed, v)
		}
	}
	return needed
}
