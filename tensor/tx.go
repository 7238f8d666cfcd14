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
// together when the step returns, or not at all. Goroutines that the step
// starts may use it, until the step returns.
type Tx struct {
	where   *site
	start   uint64 // the step's own nodes have this ID or later
	tracing bool
	ended   atomic.Bool

	training, trainingChosen, trainingGuessed atomic.Bool
	tf32, differentiated                      atomic.Bool
	precision                                 atomic.Uint32 // a DType

	mu sync.Mutex
	// returned is whether the step function has. The fields down to logged then stay as they are.
	returned bool
	slots    map[*Var]*slot
	order    []*slot
	streams  map[*generator]*stream
	// In a trace, the position of each Var argument, and the Vars that were named directly.
	varArguments map[*Var]int
	captured     map[*Var]bool
	logged       []logged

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

// update calls change with tx locked, unless the step function has returned.
func (tx *Tx) update(change func()) bool {
	if !tx.open() {
		return false
	}
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if !tx.returned {
		change()
	}
	return !tx.returned
}

// seal is called when the step function has returned.
func (tx *Tx) seal() {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.returned = true
}

// Get returns v's value: the same tensor each time, until Set replaces it.
func (tx *Tx) Get(v *Var) (t *Tensor) {
	if err := v.Err(); err != nil && tx.open() {
		return &Tensor{err: err}
	}
	if !tx.update(func() { t = tx.get(tx.slot(v)) }) {
		return fail("Get", errNoStep)
	}
	return t
}

// get notes which of its values a Var is read at. One that a step only replaces can be in no conflict.
func (tx *Tx) get(s *slot) *Tensor {
	if v := s.variable; !tx.tracing && s.version == 0 && s.current == s.read {
		v.mu.RLock()
		s.version = v.version
		v.mu.RUnlock()
	}
	return s.current
}

// Set makes t the value of v from now on. t must have v's shape, and v's type
// unless it is a Scalar. If it does not, or carries an error, the step fails.
// If the step has already ended, the next one that uses v fails instead.
func (tx *Tx) Set(v *Var, t *Tensor) {
	if err := v.Err(); err != nil {
		tx.Fail(err)
		return
	}
	var s *slot
	if tx.update(func() { s = tx.slot(v) }) {
		if next := tx.fitted(s, t); tx.update(func() { s.current = next }) {
			return
		}
	}
	lost := newError("Set", fmt.Errorf("this write was lost, so the Var's next step was not run: %w", errNoStep))
	v.real().lostWrite.CompareAndSwap(nil, &lost)
}

// fitted returns t as the next value of a slot's Var.
func (tx *Tx) fitted(s *slot, t *Tensor) *Tensor {
	v := s.variable
	next := build("Set", func() (*graph.Node, error) {
		n, err := t.node, error(nil)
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
	return next
}

// slot is called with tx locked.
func (tx *Tx) slot(v *Var) *slot {
	if tx.tracing && v.standsIn != tx {
		tx.captured[v.real()] = true
	}
	v = v.real()
	s, ok := tx.slots[v]
	if !ok {
		s = &slot{variable: v, argument: tx.varArguments[v]}
		s.read = lineage{device: v.device, tx: tx}.wrap(graph.NewInput(v.dtype, v.shape, s, nil))
		s.current, tx.slots[v], tx.order = s.read, s, append(tx.order, s)
	}
	return s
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
		tx.training.Store(training)
		tx.trainingChosen.Store(true)
	}
}

// Training reports the mode, which is false until it is set. A step that asks
// without having chosen, and then takes gradients and writes Vars, is an error.
func (tx *Tx) Training() bool {
	if tx == nil {
		return false
	}
	if !tx.trainingChosen.Load() {
		tx.trainingGuessed.Store(true)
	}
	return tx.training.Load()
}

// AllowTF32 lets the step's later float32 matrix products, and their gradients,
// round their operands to 11 significant bits on hardware where that is faster.
func (tx *Tx) AllowTF32(allow bool) {
	if tx != nil {
		tx.tf32.Store(allow)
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
	tx.mu.Lock()
	err = tx.err
	tx.mu.Unlock()
	if err != nil {
		return joint, nil, err
	}
	all, writes := slices.Grow(slices.Clip(outputs), len(tx.order)), make([]*slot, 0, len(tx.order))
	for _, s := range tx.order {
		if s.current.node != s.read.node {
			s.write, writes, all = len(writes), append(writes, s), append(all, s.current)
		}
	}
	if tx.trainingGuessed.Load() && tx.differentiated.Load() && len(writes) > 0 {
		return joint, nil, &opError{op: "step", where: tx.where, cause: errMode}
	}
	if joint, err = inherit("step", all...); err == nil && joint.tx != nil && joint.tx != tx {
		err = newError("step", fmt.Errorf("it returned a tensor of the step at %v; %s", joint.tx.where, noNesting))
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
	tx.returned = true
	tx.settled, tx.slots, tx.order, tx.streams, tx.varArguments, tx.captured, tx.logged = nil, nil, nil, nil, nil, nil, nil
}
