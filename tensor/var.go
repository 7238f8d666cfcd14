package tensor

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
)

// Var is a place that holds a tensor, such as a weight. Only a step changes it,
// and its shape and type never change.
type Var struct {
	id     uint64
	dtype  DType
	shape  graph.Shape
	device *Device
	err    error
	frozen atomic.Bool
	// In a trace, a Var argument is a stand-in for the Var of that call.
	standsFor *Var
	standsIn  *Tx // in any other step, it is just another name for that Var

	// initial is the first value until that is computed, which waits for the first
	// step so that a whole model is initialised by one plan.
	initial      atomic.Pointer[Tensor]
	initializing sync.Mutex
	// lostWrite is the error of a Set outside any step, until a step returns it.
	lostWrite atomic.Pointer[error]

	mu      sync.RWMutex
	buffer  *exec.Buffer
	shared  bool // whether a Snapshot also holds buffer
	version uint64
	faults  faults // of the steps that wrote it
}

var (
	lastVarID atomic.Uint64
	freezings atomic.Uint64 // how often any Var was frozen or thawed
	errNilVar = errors.New("the Var is nil, or was not made by NewVar")
)

// NewVar returns a Var that holds t. If t carries an error, so does the Var, and so does each step that uses it.
func NewVar(t *Tensor) *Var {
	from, err := inherit("NewVar", t)
	if err != nil {
		return &Var{err: err}
	}
	if from.tx != nil {
		// A step's tensor does not outlive the step unless it is computed now.
		if _, err := t.compute("NewVar"); err != nil {
			return &Var{err: err}
		}
		if t.value() == nil {
			return NewVar(t.Detach())
		}
	}
	v := &Var{id: lastVarID.Add(1), dtype: t.DType(), shape: t.shape(), device: t.device, version: 1}
	if source := t.value(); source != nil && source.faults.wait() == nil {
		if v.buffer, err = source.buffer.Share(); err != nil {
			return &Var{err: newError("NewVar", err, t)}
		}
		v.shared = true
	} else {
		// A node of its own, so that computing it neither shares memory with t nor drops t's history.
		v.initial.Store(lineage{device: t.device}.wrap(graph.Map(graph.Detach, t.node)))
	}
	return v
}

func (v *Var) real() *Var {
	if v != nil && v.standsFor != nil {
		return v.standsFor
	}
	return v
}

// Err returns the error that v was made with.
func (v *Var) Err() error {
	if v == nil || v.id == 0 && v.err == nil {
		return newError("use", errNilVar)
	}
	return v.err
}

// Shape returns the length of each axis, or nil if v carries an error.
func (v *Var) Shape() []int {
	if v == nil || v.id == 0 {
		return nil
	}
	return append([]int{}, v.shape...)
}

// DType returns the type of the elements, or Float32 if v carries an error.
func (v *Var) DType() DType {
	if v == nil || v.id == 0 {
		return Float32
	}
	return v.dtype
}

// SetFrozen says whether optimizers should leave v alone. A compiled
// function that asked, as an optimizer does, is traced afresh after a change.
func (v *Var) SetFrozen(frozen bool) {
	if v != nil {
		setFrozen(v.real(), frozen)
	}
}

// Frozen reports whether optimizers leave v alone.
func (v *Var) Frozen() bool {
	if v == nil {
		return false
	}
	if v.standsFor == nil { // an argument's answer is in the signature
		tell(func(w *witness) { w.asked[weak.Make(v)] = true })
	}
	return v.real().frozen.Load()
}

// Snapshot returns v's value now. Later steps do not change it.
func (v *Var) Snapshot() *Tensor { return Snapshot(v)[0] }

// Snapshot returns the values of several Vars at one instant: no step's writes are seen in part.
func Snapshot(vars ...*Var) []*Tensor {
	snapshots, _ := SnapshotWithRands(vars, nil)
	return snapshots
}

// SnapshotWithRands is Snapshot with the states of generators at the same instant:
// a compiled step that uses the Vars is seen with its draws, or not at all.
func SnapshotWithRands(vars []*Var, rands []*Rand) ([]*Tensor, []RandState) {
	snapshots := make([]*Tensor, len(vars))
	var uses []varUse
	for _, v := range vars {
		if v.Err() == nil {
			uses = append(uses, varUse{variable: v.real(), written: true})
		}
	}
	slices.SortFunc(uses, lockingOrder)
	uses = slices.Compact(uses)
	failed := initialize(uses, nil)
	now := newMoment("a Snapshot")
	lock(uses)
	defer unlock(uses)
	for i, v := range vars {
		if v = v.real(); v.Err() != nil {
			snapshots[i] = &Tensor{err: v.Err()}
			continue
		}
		snapshots[i] = build("Snapshot", func() (*graph.Node, error) {
			if v.initial.Load() != nil {
				return nil, failed
			}
			buffer, err := v.buffer.Share()
			v.shared = true
			return graph.NewInput(v.dtype, v.shape, &value{buffer: buffer}, nil), err
		})
		snapshots[i].device, snapshots[i].moment = v.device, now
	}
	states := make([]RandState, len(rands))
	for i, r := range rands {
		states[i] = r.State()
	}
	return snapshots, states
}

// initialize computes the first values of the Vars that have none yet. uses are in locking order.
func initialize(uses []varUse, device *Device) error {
	if !slices.ContainsFunc(uses, func(use varUse) bool { return use.variable.initial.Load() != nil }) {
		return nil
	}
	var vars []*Var
	var initials []*Tensor
	for _, use := range uses {
		if use.variable.initial.Load() == nil {
			continue
		}
		// A second goroutine could otherwise read a first value that a step is already overwriting.
		use.variable.initializing.Lock()
		defer use.variable.initializing.Unlock()
		if t := use.variable.initial.Load(); t != nil {
			if t.device == nil {
				t = lineage{device: device}.wrap(t.node)
			}
			vars, initials = append(vars, use.variable), append(initials, t)
		}
	}
	values, err := computeAll("NewVar", initials)
	if err != nil {
		return err
	}
	for i, v := range vars {
		if bad := values[i].faults.wait(); bad != nil {
			err = cmp.Or(err, bad)
			continue
		}
		v.mu.Lock()
		if v.initial.Swap(nil) != nil {
			v.buffer = values[i].buffer
		}
		v.mu.Unlock()
	}
	return err
}

// makeExclusive gives v, which is locked, memory that no tensor holds.
func (v *Var) makeExclusive(device *Device) error {
	if !v.shared {
		return nil
	}
	own, err := v.buffer.CopyTo(device.exec)
	if err == nil {
		v.buffer.Free()
		v.buffer, v.shared = own, false
	}
	return err
}
