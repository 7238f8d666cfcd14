package tensor

import (
	"cmp"
	"errors"
	"slices"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
)

// value is the data of a node that has been evaluated. It never changes.
type value struct {
	buffer *exec.Buffer
	faults faults // of the runs it came from
}

func (v *value) read(dst []byte) error {
	if err := v.faults.wait(); err != nil {
		return err
	}
	return v.buffer.Read(dst)
}

// value returns t's value if it has been computed.
func (t *Tensor) value() *value {
	v, _ := t.node.Data().(*value)
	return v
}

var errTraced = errors.New("the tensor is being traced by Compile, so it has no value; return it from the step, or use Run")

// Eval computes the tensors in one plan and keeps their values. On a GPU it
// waits for the work only if that might find an index out of range.
//
// Outside a step, a computed tensor forgets how it was made, which frees the
// memory of what it was made from.
func Eval(ts ...*Tensor) error {
	values, err := computeAll("Eval", ts)
	for _, v := range values {
		if err == nil {
			err = v.faults.wait()
		}
	}
	return err
}

func (t *Tensor) compute(op string) (*value, error) {
	if t.Err() == nil && t.tx == nil {
		if v := t.value(); v != nil {
			return v, nil
		}
	}
	values, err := computeAll(op, []*Tensor{t})
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

// computeAll starts one plan for each device and step among ts, and does not wait.
func computeAll(op string, ts []*Tensor) ([]*value, error) { return computeFor(nil, op, ts) }

// computeFor is computeAll for a call on another goroutine, or on this one if where is nil.
func computeFor(where *site, op string, ts []*Tensor) ([]*value, error) {
	values := make([]*value, len(ts))
	var missing []int
	for i, t := range ts {
		if err := t.Err(); err != nil {
			return nil, err
		}
		if values[i] = t.value(); values[i] == nil {
			missing = append(missing, i)
		}
	}
	for len(missing) > 0 {
		var joint lineage
		var batch []int
		var nodes []*graph.Node
		missing = slices.DeleteFunc(missing, func(i int) bool {
			with := joint
			if with.join(ts[i].lineage) != nil {
				return false
			}
			joint, batch, nodes = with, append(batch, i), append(nodes, ts[i].node)
			return true
		})
		if where == nil {
			where = here()
		}
		if joint.tx != nil && joint.tx.tracing {
			return nil, joint.tx.fail(where.newError(op, errTraced, ts...))
		}
		computed, err := evaluate(where, joint, nodes, nil)
		if err != nil {
			return nil, where.newError(op, err, ts...)
		}
		for j, i := range batch {
			values[i] = computed[j]
		}
	}
	return values, nil
}

// effects are what an eager step does besides computing its results.
type effects struct {
	writes []*slot
	// watched stand for Vars that the step only read. It is ErrConflict if one has changed.
	watched []*graph.Node
}

// evaluate computes nodes and gives them their values. step is nil unless they are a step's results.
func evaluate(where *site, from lineage, nodes []*graph.Node, step *effects) ([]*value, error) {
	also := cmp.Or(step, &effects{})
	recording := graph.RecordAfresh(roots(nodes, also.writes), also.watched...)
	defer recording.Release()
	j, err := newJob(from.device, recording, len(nodes), also.writes)
	if err != nil {
		return nil, err
	}
	values, err := j.run(&arguments{}, nil)
	if err != nil {
		return nil, err
	}
	if step == nil && len(values) > 1 && len(values[0].faults) > 0 {
		// A tensor that merely shared a plan with a bad index may be another caller's too.
		for i, exposed := range recording.Exposed(mayHaveFailed) {
			if !exposed {
				values[i].faults = nil
			}
		}
	}
	// A Var's node keeps standing for the Var, so the caller gets the copy.
	graph.Settle(recording, values, where)
	if from.tx != nil {
		from.tx.forgetLater(nodes)
	} else {
		graph.Forget(nodes...)
	}
	return values, nil
}

func mayHaveFailed(data any) bool {
	v, computed := data.(*value)
	return computed && len(faults(nil).with(v.faults)) > 0
}

// Free releases t's memory at once, instead of at some later garbage collection.
// It is never needed, but saves collections in a loop with large results. Using
// t afterwards is an error, and so may be using a tensor made from it that is not yet computed.
func (t *Tensor) Free() {
	if t.valid() {
		t.freed.Store(true)
		if v := t.value(); v != nil && !t.aliased.Load() {
			v.buffer.Free()
		}
	}
}
