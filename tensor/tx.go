package tensor

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weft/weft/graph"
)

// Tx is one step's view of Vars, random numbers and modes. Its writes land
// together when the step returns, or not at all.
type Tx struct {
	where   *site
	start   uint64 // the step's own nodes have this ID or later
	tracing bool
	ended   atomic.Bool

	slots   map[*Var]*slot
	order   []*slot
	streams map[*generator]*stream
	// In a trace, the position of each Var argument, and the Vars that were named directly.
	varArguments map[*Var]int
	captured     map[*Var]bool
	logged       []logged

	training, trainingChosen, trainingGuessed bool
	tf32                                      bool
	precision                                 DType
	differentiated                            atomic.Bool

	mu      sync.Mutex // a step's tensors may be read on other goroutines
	err     error
	settled []*graph.Node
	// narrowed are the conversions of a trace's integer Scalar arguments.
	narrowed []narrowing
}

var (
	errNoStep = errors.New("the Tx is nil or its step has ended; use it only inside Run, Do or Compile")
	errMode   = errors.New("the step trains a model whose layers (such as Dropout or BatchNorm) depend on the mode, " +
		"but never chose one; call tx.SetTraining(true), or false, at its start")
)

func (tx *Tx) open() bool { return tx != nil && tx.where != nil && !tx.ended.Load() }

// Get returns v's value: the same tensor each time, until Set replaces it.
func (tx *Tx) Get(v *Var) *Tensor {
	s, err := tx.slot("Get", v)
	if err != nil {
		return &Tensor{err: err}
	}
	return s.current
}

// Set makes t the value of v from now on. t must have v's shape, and v's type
// unless it is a Scalar. If it does not, or carries an error, the step fails.
// If the step has already ended, the next one that uses v fails instead.
func (tx *Tx) Set(v *Var, t *Tensor) {
	if !tx.open() && v.Err() == nil {
		lost := newError("Set", fmt.Errorf("this write was lost, so the Var's next step was not run: %w", errNoStep))
		v.real().lostWrite.CompareAndSwap(nil, &lost)
	}
	s, err := tx.slot("Set", v)
	if err != nil {
		tx.Fail(err)
		return
	}
	next := build("Set", func() (*graph.Node, error) {
		n := t.node
		if t.weak != nil && (v.dtype.IsFloat() || t.DType().IsInteger() && v.dtype.IsInteger()) {
			if n, err = t.as(v.dtype); err != nil {
				return nil, err
			}
		}
		if n.DType != v.dtype || !slices.Equal(n.Shape, v.shape) {
			return nil, errors.New("a Var cannot change its shape or type")
		}
		return n, nil
	}, s.read, t)
	if next.err != nil {
		tx.Fail(next.err)
	} else if next.node == t.node && next.lineage == t.lineage && t.weak == nil {
		next = t
	}
	s.current = next
}

func (tx *Tx) slot(op string, v *Var) (*slot, error) {
	if !tx.open() {
		return nil, newError(op, errNoStep)
	}
	if err := v.Err(); err != nil {
		return nil, err
	}
	if tx.tracing && v.standsIn != tx {
		tx.captured[v.real()] = true
	}
	v = v.real()
	s, ok := tx.slots[v]
	if !ok {
		s = &slot{variable: v, argument: tx.varArguments[v]}
		if !tx.tracing {
			v.mu.RLock()
			s.version = v.version
			v.mu.RUnlock()
		}
		s.read = lineage{device: v.device, tx: tx}.wrap(graph.NewInput(v.dtype, v.shape, s, nil))
		s.current, tx.slots[v], tx.order = s.read, s, append(tx.order, s)
	}
	return s, nil
}

// Fail makes the step return err and write nothing. The first error wins, and nil is ignored.
func (tx *Tx) Fail(err error) {
	if tx != nil {
		_ = tx.fail(err)
	}
}

func (tx *Tx) fail(err error) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.err == nil {
		tx.err = err
	}
	return err
}

// SetTraining chooses, for the rest of the step, how layers such as Dropout and BatchNorm behave.
func (tx *Tx) SetTraining(training bool) {
	if tx != nil {
		tx.training, tx.trainingChosen = training, true
	}
}

// Training reports the mode, which is false until it is set. A step that asks
// without having chosen, and then takes gradients and writes Vars, is an error.
func (tx *Tx) Training() bool {
	if tx == nil {
		return false
	}
	tx.trainingGuessed = tx.trainingGuessed || !tx.trainingChosen
	return tx.training
}

// AllowTF32 lets the step's later float32 matrix products, and their gradients,
// round their operands to 11 significant bits on hardware where that is faster.
func (tx *Tx) AllowTF32(allow bool) {
	if tx != nil {
		tx.tf32 = allow
	}
}

func newTx(where *site) *Tx { return &Tx{where: where, start: graph.NextID(), slots: map[*Var]*slot{}} }

// stateful reports whether the step's results can differ for the same arguments.
func (tx *Tx) stateful() bool { return len(tx.order)+len(tx.streams) > 0 }

func stepMoment(where *site, id uint64) *moment {
	return &moment{"a result of another step", where, id}
}

// finish checks a step that has returned outputs, and gives their joint lineage and the Vars it wrote.
func (tx *Tx) finish(outputs []*Tensor) (joint lineage, writes []*slot, err error) {
	if tx.err != nil {
		return joint, nil, tx.err
	}
	all, writes := slices.Grow(slices.Clip(outputs), len(tx.order)), make([]*slot, 0, len(tx.order))
	for _, s := range tx.order {
		if s.current.node != s.read.node {
			s.write, writes, all = len(writes), append(writes, s), append(all, s.current)
		}
	}
	if tx.trainingGuessed && tx.differentiated.Load() && len(writes) > 0 {
		return joint, nil, &opError{op: "step", where: tx.where, cause: errMode}
	}
	if joint, err = inherit("step", all...); err == nil && joint.tx != nil && joint.tx != tx {
		err = newError("step", fmt.Errorf("it returned a tensor of the step at %v", joint.tx.where))
	}
	return joint, writes, err
}

func (tx *Tx) forgetLater(nodes []*graph.Node) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.settled = append(tx.settled, nodes...)
}

// end drops everything, because the step's tensors may keep the Tx alive.
func (tx *Tx) end() {
	tx.ended.Store(true)
	tx.mu.Lock()
	defer tx.mu.Unlock()
	graph.Forget(tx.settled...)
	tx.settled, tx.slots, tx.order, tx.streams, tx.varArguments, tx.captured, tx.logged = nil, nil, nil, nil, nil, nil, nil
}
