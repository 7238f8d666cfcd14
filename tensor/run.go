package tensor

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
)

var errNilStep = errors.New("the step function is nil")

// Run calls a step once, on real values, so it may print them and branch on
// them. It then computes the tensors that the step returns, and does its
// writes, in one plan. On a GPU it does not wait for that plan.
//
// In is as for Compile. Out may also hold any other Go values.
func Run[In, Out any](step func(*Tx, In) Out, in In) (out Out, err error) {
	inLayout, outLayout := layoutOf[In](), layoutOf[Out]()
	if step == nil {
		return out, newError("Run", errNilStep)
	}
	if inLayout.err != nil {
		return out, newError("Run", inLayout.err)
	}
	tx := newTx(here())
	defer tx.end()
	inLayout.replace(unsafe.Pointer(&in), func(t *Tensor) *Tensor {
		if t.Err() != nil || t.tx.open() {
			return t
		}
		return t.relabel(lineage{t.device, tx, t.moment})
	}, nil)

	result := step(tx, in)
	tx.seal()
	var returned contents
	outLayout.collect(unsafe.Pointer(&result), &returned)
	results, err := tx.commit(returned.tensors)
	if err != nil {
		return out, err
	}
	outLayout.replace(unsafe.Pointer(&result), inTurn(results), nil)
	return result, nil
}

// Do is Run for a step that takes and returns nothing.
func Do(step func(*Tx)) error {
	if step == nil {
		return newError("Do", errNilStep)
	}
	_, err := Run(func(tx *Tx, _ struct{}) struct{} {
		step(tx)
		return struct{}{}
	}, struct{}{})
	return err
}

// commit computes an eager step's outputs and does its writes.
func (tx *Tx) commit(outputs []*Tensor) ([]*Tensor, error) {
	joint, writes, err := tx.finish(outputs)
	if err != nil {
		return nil, err
	}
	results := make([]*Tensor, len(outputs))
	var nodes []*graph.Node
	for i, t := range outputs {
		n := t.node
		if t.value() == nil {
			if n.Op == graph.Input {
				n = graph.Map(graph.Detach, n) // a Var's own node cannot leave the step
			}
			nodes = append(nodes, n)
		}
		from := lineage{device: t.device, moment: t.moment}
		if tx.stateful() {
			from.moment = stepMoment(tx.where, tx.start)
		}
		results[i] = from.wrap(n)
	}
	if len(nodes) > 0 || slices.ContainsFunc(writes, func(s *slot) bool { return s.current.value() == nil }) {
		// The step may have branched on Vars that its results do not depend on.
		var read []*graph.Node
		for _, s := range tx.order {
			if s.current.node == s.read.node {
				read = append(read, s.read.node)
			}
		}
		joint.tx = tx
		_, err = evaluate(tx.where, joint, nodes, &effects{writes, read})
	} else {
		err = tx.assign(writes)
	}
	if err != nil {
		return nil, newError("Run", err)
	}
	returned := make(map[*graph.Node]bool, len(results))
	for i, t := range results {
		if t.node.ID < tx.start || returned[t.node] {
			results[i] = t.share(tx.where)
		}
		returned[t.node] = true
	}
	return results, nil
}

// share returns a computed tensor's value in a tensor that can be freed on its own.
func (t *Tensor) share(where *site) *Tensor {
	return build("Run", func() (*graph.Node, error) {
		buffer, err := t.value().buffer.Share()
		past := graph.NewHistory(where, []*graph.Node{t.node})
		return graph.NewInput(t.DType(), t.shape(), &value{buffer, t.value().faults}, past), err
	}, t)
}

// assign commits a step that has nothing to compute. The Vars share the memory of
// their new values, so loading a model takes no plan and no second copy.
func (tx *Tx) assign(writes []*slot) error {
	buffers := make(map[*Var]*exec.Buffer, len(writes))
	for _, s := range writes {
		source := s.current.value()
		err := source.faults.wait()
		if err == nil {
			buffers[s.variable], err = source.buffer.Share()
		}
		if err != nil {
			return err
		}
	}
	vars := make([]varUse, len(tx.order))
	for i, s := range tx.order {
		vars[i] = varUse{variable: s.variable, version: s.version, written: buffers[s.variable] != nil}
	}
	slices.SortFunc(vars, lockingOrder)
	lock(vars)
	defer unlock(vars)
	earlier, err := admit(vars)
	if err != nil {
		return err
	}
	for v, buffer := range buffers {
		if v.initial.Swap(nil) == nil {
			v.buffer.Free()
		}
		v.buffer, v.shared, v.version, v.faults = buffer, true, v.version+1, earlier
	}
	if len(writes) > 0 {
		tellOfWrite()
	}
	return nil
}

// inTurn returns a function that gives the next of ts on each call.
func inTurn(ts []*Tensor) func(*Tensor) *Tensor {
	return func(*Tensor) (next *Tensor) {
		next, ts = ts[0], ts[1:]
		return next
	}
}
