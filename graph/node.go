package graph

import (
	"sync"
	"sync/atomic"
)

// Node is one array in a graph.
//
// A node that tensors point at loses its operands when it is evaluated, so only
// this package may read its In. The nodes of a Program never change.
type Node struct {
	Op    Op
	DType DType
	Index int32 // position in its Program, or else in the latest walk
	Shape Shape
	In    []*Node
	Attr  []int
	Bits  Bits
	Aux   any
	ID    uint64 // grows with each node made, so operands have smaller IDs

	origin atomic.Pointer[Origin]
	result atomic.Pointer[result] // nil until it has a value
	// The first and latest evaluation that the node fed; see History.
	firstUse, lastUse atomic.Uint64
}

// result is the value of a node. It never changes.
type result struct {
	data    any
	history pastRef
}

// pending stands in for the result of a node that has none.
var pending result

var (
	lastID atomic.Uint64
	// liveGraph guards the In and Index of the nodes that tensors point at, and the setting of their results.
	liveGraph sync.Mutex
)

// NextID returns a number above the ID of every node made so far, and not above any later one's.
func NextID() uint64 { return lastID.Load() + 1 }

// Spec describes a node to be made. Shape and DType matter only to the ops that cannot infer them.
type Spec struct {
	Op    Op
	DType DType
	Shape Shape
	Attr  []int
	Bits  Bits
	Aux   any
}

// New makes a node, or says why the operands do not suit the op. It keeps the slices in s.
func New(s Spec, in ...*Node) (*Node, error) {
	n := s.node(in)
	if err := definitions[n.Op].rule(n); err != nil {
		return nil, err
	}
	if err := n.Shape.Validate(); err != nil {
		return nil, err
	}
	return n.located(), nil
}

// node keeps a few operands in the node's own allocation, since a step may build its graph anew each time.
func (s Spec) node(in []*Node) (n *Node) {
	switch len(in) {
	case 0:
		n = new(Node)
	case 1:
		with := new(nodeWith[[1]*Node])
		n, with.In = &with.Node, append(with.extra[:0], in[0])
	case 2:
		with := new(nodeWith[[2]*Node])
		n, with.In = &with.Node, append(with.extra[:0], in[0], in[1])
	default:
		n = &Node{In: append([]*Node(nil), in...)}
	}
	n.Op, n.DType, n.Shape, n.Attr, n.Bits, n.Aux, n.ID = s.Op, s.DType, s.Shape, s.Attr, s.Bits, s.Aux, lastID.Add(1)
	return n
}

type nodeWith[T any] struct {
	Node
	extra T
}

// Spec returns what New needs to make a node like n.
func (n *Node) Spec() Spec { return Spec{n.Op, n.DType, n.Shape, n.Attr, n.Bits, n.Aux} }

// NewInput makes a node that stands for stored values. What data is, is the
// caller's affair. past, which may be nil, says what the values came from.
func NewInput(d DType, shape Shape, data any, past *History) *Node {
	n := &nodeWith[result]{Node{Op: Input, DType: d, Shape: shape, ID: lastID.Add(1)}, result{data, pastRef{past, everything}}}
	n.result.Store(&n.extra)
	return n.located()
}

// Data returns what n was made with or evaluated to, or nil.
func (n *Node) Data() any {
	if r := n.result.Load(); r != nil {
		return r.data
	}
	return nil
}

// Size returns the number of elements.
func (n *Node) Size() int { return n.Shape.Size() }

// Bytes returns the memory that n takes when stored.
func (n *Node) Bytes() int { return n.Size() * n.DType.Size() }
