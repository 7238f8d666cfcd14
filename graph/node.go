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
	Index int32 // position in its Program
	Shape Shape
	In    []*Node
	Attr  []int
	Bits  Bits
	Aux   any
	ID    uint64 // grows with each node made, so operands have smaller IDs

	data    any
	history pastRef
	// The first and latest evaluation that the node fed; see History.
	firstUse, lastUse atomic.Uint64
}

var (
	lastID atomic.Uint64
	// liveGraph guards the In, data and history of the nodes that tensors point at.
	liveGraph sync.RWMutex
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

// New makes a node, or says why the operands do not suit the op. It keeps the slices it is given.
func New(s Spec, in ...*Node) (*Node, error) {
	n := s.node(in)
	if err := definitions[n.Op].rule(n); err != nil {
		return nil, err
	}
	if err := n.Shape.Validate(); err != nil {
		return nil, err
	}
	return n, nil
}

func (s Spec) node(in []*Node) *Node {
	return &Node{Op: s.Op, DType: s.DType, Shape: s.Shape, Attr: s.Attr, Bits: s.Bits, Aux: s.Aux, In: in, ID: lastID.Add(1)}
}

// Spec returns what New needs to make a node like n.
func (n *Node) Spec() Spec { return Spec{n.Op, n.DType, n.Shape, n.Attr, n.Bits, n.Aux} }

// NewInput makes a node that stands for stored values. What data is, is the
// caller's affair. past, which may be nil, says what the values came from.
func NewInput(d DType, shape Shape, data any, past *History) *Node {
	n := Spec{Op: Input, DType: d, Shape: shape}.node(nil)
	n.data, n.history = data, pastRef{past, everything}
	return n
}

// Data returns what n was made with or evaluated to, or nil.
func (n *Node) Data() any {
	liveGraph.RLock()
	defer liveGraph.RUnlock()
	return n.data
}

// Size returns the number of elements.
func (n *Node) Size() int { return n.Shape.Size() }

// Bytes returns the memory that n takes when stored.
func (n *Node) Bytes() int { return n.Size() * n.DType.Size() }
