package tensor

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/weft/weft/graph"
)

// Tensor is an immutable array that is computed when it is first needed.
type Tensor struct {
	node *graph.Node
	// weak is set for a tensor that widens nothing: its value at full precision.
	weak *graph.Node
	err  error
	lineage
	freed atomic.Bool
	// aliased is set if another tensor has the same node, and so the same memory.
	aliased atomic.Bool
}

// lineage is what a tensor inherits from its operands.
type lineage struct {
	device *Device // nil until placed by To
	tx     *Tx     // the step it belongs to
	moment *moment // the latest value in it that a trace would freeze
}

// moment is a value that is meant to differ from one call to the next.
type moment struct {
	what  string
	where *site
	id    uint64
}

func newMoment(what string) *moment { return &moment{what, here(), graph.NextID()} }

var (
	errNilTensor = errors.New("the tensor is nil, or was not made by this package")
	errDevices   = errors.New("the tensors are on different devices; move one with To")
	errSteps     = errors.New("the tensors belong to different steps; " + noNesting)
)

const noNesting = "to use one step inside another, call its Go function with the outer Tx"

// Err returns the error that t carries from the ops that built it. It computes
// nothing, so an error found on the device appears only when t is read.
func (t *Tensor) Err() error {
	switch {
	case t == nil || t.node == nil && t.err == nil:
		return newError("use", errNilTensor)
	case t.err == nil && t.freed.Load():
		return newError("use", ErrFreed, t)
	case t.err == nil && t.tx != nil && t.tx.ended.Load() && t.value() == nil:
		return newError("use", fmt.Errorf("the tensor was smuggled out of the step at %v; "+
			"return it from the step instead, alone or in slices and structs, but not in a map or behind a pointer", t.tx.where), t)
	}
	return t.err
}

func (t *Tensor) valid() bool { return t != nil && t.node != nil }

// Shape returns the length of each axis, or nil if t carries an error.
func (t *Tensor) Shape() []int {
	if !t.valid() {
		return nil
	}
	return append([]int{}, t.node.Shape...)
}

func (t *Tensor) shape() graph.Shape {
	if !t.valid() {
		return nil
	}
	return t.node.Shape
}

// Rank returns the number of axes.
func (t *Tensor) Rank() int { return len(t.shape()) }

// Size returns the number of elements, or 0 if t carries an error.
func (t *Tensor) Size() int {
	if !t.valid() {
		return 0
	}
	return t.node.Size()
}

// Dim returns the length of an axis, counted from the end if negative, or 0 if there is no such axis.
func (t *Tensor) Dim(axis int) int {
	axis, err := t.axis(axis)
	if err != nil {
		return 0
	}
	return t.node.Shape[axis]
}

// DType returns the type of the elements, or Float32 if t carries an error.
func (t *Tensor) DType() DType {
	if !t.valid() {
		return Float32
	}
	return t.node.DType
}

// axis resolves a negative axis.
func (t *Tensor) axis(axis int) (int, error) {
	rank := t.Rank()
	if axis < -rank || axis >= rank {
		return 0, fmt.Errorf("axis %d is out of range for rank %d", axis, rank)
	}
	return (axis + rank) % rank, nil
}

// build is how every op makes its result. It passes on the operands' errors, and
// otherwise gives the node or error that construct returns a name and a line.
func build(op string, construct func() (*graph.Node, error), operands ...*Tensor) *Tensor {
	from, err := inherit(op, operands...)
	if err != nil {
		return &Tensor{err: err}
	}
	node, err := construct()
	if err != nil {
		return fail(op, err, operands...)
	}
	result := from.wrap(node)
	for _, t := range operands {
		if node == t.node || node == t.weak {
			t.aliased.Store(true)
			result.aliased.Store(true)
		}
	}
	return result
}

// relabel returns t with another lineage. Freeing that does not affect t.
func (t *Tensor) relabel(from lineage) *Tensor {
	twin := &Tensor{node: t.node, weak: t.weak, lineage: from}
	twin.aliased.Store(true)
	return twin
}

// inherit returns the first error among operands, or else their joint lineage.
func inherit(op string, operands ...*Tensor) (joint lineage, err error) {
	for _, t := range operands {
		if err := t.Err(); err != nil {
			return joint, err
		}
		if err := joint.join(t.lineage); err != nil {
			return joint, newError(op, err, operands...)
		}
	}
	return joint, nil
}

func (l *lineage) join(other lineage) error {
	if other.device != nil {
		if l.device != nil && l.device != other.device {
			return fmt.Errorf("%w (%v and %v)", errDevices, l.device, other.device)
		}
		l.device = other.device
	}
	if other.tx != nil && !other.tx.ended.Load() {
		if l.tx != nil && l.tx != other.tx {
			return errSteps
		}
		l.tx = other.tx
	}
	if other.moment != nil && (l.moment == nil || other.moment.id > l.moment.id) {
		l.moment = other.moment
	}
	return nil
}

// wrap gives a node a lineage.
func (l lineage) wrap(n *graph.Node) *Tensor { return &Tensor{node: n, lineage: l} }
