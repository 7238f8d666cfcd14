package tensor

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unsafe"
	"weak"

	"github.com/petermattis/goid"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/bucket"
)

// trace is a compiled function for one signature.
type trace[Out any] struct {
	job      *job
	device   *Device // nil unless some tensor was placed
	stateful bool    // whether it uses Vars or random numbers
	template Out     // with placeholders for tensors
	outputs  []graph.Spec
	captured []*graph.Node // the fixed inputs, and the constants made before the trace
	narrowed []narrowing
	labels   []string // of the last outputs, which are for Tx.Log

	// capturedVars are the Vars that the step named directly, and pinned says, for each argument, whether it was one.
	capturedVars map[*Var]bool
	pinned       []*Var
	// frozen is how the trace left each Var that it asked about, last confirmed at that count of freezings.
	frozen    map[weak.Pointer[Var]]bool
	freezings uint64
	// overtaken is whether another goroutine froze or thawed one during the trace, which then serves only its own call.
	overtaken bool
	// oldestSource is the least ID of a node that the step took a gradient for.
	oldestSource uint64

	calls, checkAt uint64
	// What a later trace is compared with. Nodes older than start are compared by identity.
	start   uint64
	key     []byte
	scalars []graph.Bits
	sources []source
}

// source is what identifies an input from one trace to the next.
type source struct {
	node      *graph.Node
	variable  *Var
	generator *generator
	argument  int
}

// narrowing is where a step gave another type to an integer Scalar argument, which must fit it on each call.
type narrowing struct {
	argument int // as in a slot
	to       DType
	where    *site
}

func (tx *Tx) narrow(n narrowing) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.narrowed = append(tx.narrowed, n)
}

func (t *trace[Out]) checkScalars(arguments []*graph.Node) error {
	for _, n := range t.narrowed {
		if err := checkLiteral(arguments[n.argument-1], n.to); err != nil {
			return &opError{op: "Run", where: n.where, cause: err}
		}
	}
	return nil
}

var errChanged = errors.New("the function built a different graph than on its first call, so a Go value that it captured has changed; " +
	"pass that value in as tensor.Scalar(v) or a tensor, or keep it in a Var")

var errNestedWrite = errors.New("this step writes Vars from inside a compiled function, so it would run only when that is traced; " + noNesting)

// suits reports whether a call's Var arguments coincide with captured Vars just as they did in the trace.
func (t *trace[Out]) suits(vars []*Var) bool {
	for i, v := range vars {
		if t.pinned[i] != v && (t.pinned[i] != nil || t.capturedVars[v]) {
			return false
		}
	}
	return true
}

// outdated reports whether a Var that the trace asked about was frozen or thawed since, or a profile needs its lines.
func (t *trace[Out]) outdated() bool {
	if t.overtaken || profiling() && t.job.observer == nil {
		return true
	}
	now := freezings.Load()
	if now != t.freezings {
		for asked, frozen := range t.frozen {
			if v := asked.Value(); v != nil && v.frozen.Load() != frozen {
				return true
			}
		}
		t.freezings = now
	}
	return false
}

// trace calls the step on placeholders. Given the first trace, it only checks that nothing has changed,
// and returns nil if it could not do that now.
func (f *Func[In, Out]) trace(in In, c *call, first *trace[Out]) (*trace[Out], error) {
	tx := newTx(f.where)
	defer tx.end()
	tx.tracing, tx.varArguments, tx.captured = true, map[*Var]int{}, map[*Var]bool{}
	for i, v := range slices.Backward(c.vars) {
		tx.varArguments[v] = i + 1
	}
	f.in.replace(unsafe.Pointer(&in), tx.placeholders(c.lengths), func(v *Var) *Var {
		v = v.real()
		return &Var{id: v.id, dtype: v.dtype, shape: v.shape, standsFor: v, standsIn: tx}
	})
	t := &trace[Out]{start: tx.start, capturedVars: tx.captured, calls: 1, checkAt: 2}
	// A check can be put off, so it does not wait for the trace of another signature.
	if first == nil {
		f.tracing.Lock()
	} else if !f.tracing.TryLock() {
		return nil, nil
	}
	heard := witnessed(func() {
		t.overtaken = !c.stillFrozenAlike() || first != nil && first.outdated()
		t.template = f.call(tx, in)
	})
	t.freezings, t.frozen, t.oldestSource = heard.freezings, heard.asked, heard.oldestSource
	t.overtaken = t.overtaken || heard.overtaken(c.vars)
	// A write on the first trace alone may be meant, as when weights are loaded on first use.
	if first != nil && heard.write != nil {
		return nil, &opError{op: "Compile", where: heard.write, cause: errNestedWrite}
	}
	if first != nil && t.overtaken {
		return nil, nil
	}

	var returned contents
	f.out.collect(unsafe.Pointer(&t.template), &returned)
	for _, l := range tx.logged {
		returned.tensors, t.labels = append(returned.tensors, l.tensor), append(t.labels, l.label)
	}
	joint, writes, err := tx.finish(returned.tensors)
	if err != nil {
		return nil, err
	}
	if len(returned.vars) > 0 {
		return nil, newError("Compile", errors.New("a compiled function cannot return a *Var"))
	}
	if m := joint.moment; m != nil && m.id >= tx.start {
		return nil, &opError{op: "Compile", where: m.where, cause: fmt.Errorf(
			"%s made during the trace would be the same on every call; use tx.Get or tx.Rand instead", m.what)}
	}
	var nodes []*graph.Node
	for _, output := range returned.tensors {
		nodes, t.outputs = append(nodes, output.node), append(t.outputs, graph.Spec{DType: output.DType(), Shape: output.shape()})
	}
	all := roots(nodes, writes)
	if first != nil {
		t.start = first.start
	}
	shallow := graph.Outline(roots(nodes, slices.SortedFunc(slices.Values(writes), fixedOrder)), t.start)
	t.key, t.scalars, t.sources = append(shallow.Key, returned.signature...), shallow.Scalars, sourcesOf(shallow)
	if first != nil {
		if !first.same(t) {
			return nil, &opError{op: "Compile", where: f.where, cause: errChanged}
		}
		return first, nil
	}

	f.out.replace(unsafe.Pointer(&t.template), func(*Tensor) *Tensor { return new(Tensor) }, nil)
	for _, v := range c.vars {
		if !tx.captured[v] {
			v = nil
		}
		t.pinned = append(t.pinned, v)
	}
	t.device, t.stateful, t.narrowed = joint.device, tx.stateful(), tx.narrowed
	if err := t.plan(shallow, all, writes, c); err != nil {
		return nil, newError("Compile", err)
	}
	return t, nil
}

// fixedOrder does not depend on which of a step's goroutines reached its Var first.
func fixedOrder(a, b *slot) int {
	return cmp.Or(cmp.Compare(a.argument, b.argument), cmp.Compare(a.variable.id, b.variable.id))
}

// call unlocks f.tracing.
func (f *Func[In, Out]) call(tx *Tx, in In) Out {
	defer f.tracing.Unlock()
	defer tx.seal()
	f.tracer.Store(goid.Get())
	defer f.tracer.Store(0)
	return f.step(tx, in)
}

// callsItself reports whether the caller is inside f's step function, and so would wait for itself.
func (f *Func[In, Out]) callsItself() bool {
	tracer := f.tracer.Load()
	return tracer != 0 && tracer == goid.Get()
}

// placeholders returns a function that makes a stand-in for each tensor argument in turn.
// lengths, if there are any, replace those of all their axes.
func (tx *Tx) placeholders(lengths []int) func(*Tensor) *Tensor {
	count := 0
	return func(t *Tensor) *Tensor {
		count++
		shape := t.shape()
		if lengths != nil {
			shape, lengths = slices.Clip(lengths[:len(shape)]), lengths[len(shape):]
		}
		n := graph.NewInput(t.precise().DType, shape, &slot{argument: count}, nil)
		placeholder := lineage{device: t.device, tx: tx}.wrap(n.Cast(t.DType()))
		if t.weak != nil {
			placeholder.weak = n
		}
		return placeholder
	}
}

// plan computes the captured tensors, so that no call has to, and plans the rest.
func (t *trace[Out]) plan(shallow *graph.Recording, all []*graph.Node, writes []*slot, c *call) error {
	var lazy []*graph.Node
	for _, s := range shallow.Inputs {
		if op := s.Node.Op; s.Data == nil && op.Class() != graph.Leaf && op != graph.Broadcast {
			lazy = append(lazy, s.Node)
		}
	}
	if len(lazy) > 0 {
		// As in a step, they keep their history. Later traces need what a gradient may have passed through.
		if _, err := evaluate(here(), lineage{device: t.device, tx: new(Tx)}, lazy, nil); err != nil {
			return err
		}
		graph.Forget(slices.DeleteFunc(lazy, func(n *graph.Node) bool { return n.ID > t.oldestSource })...)
	}
	recording := graph.Record(all, 0)
	t.captured = recording.Select(func(n *graph.Node, data any) bool {
		_, fixed := data.(*value)
		return fixed || n.ID < t.start
	})
	j, program, err := unplannedJob(t.device, recording, len(t.outputs), writes)
	if err != nil {
		return err
	}
	traced := func() bucket.Trace { return bucket.Trace{Program: program(), Scalars: recording.Scalars} }
	if c.outline != nil {
		*c.outline = traced()
		return nil
	}
	key := recording.Key
	if wide, ok := c.widening.widen(j.device, traced); ok {
		key, j.scalars, program = wide.Key(), wide.Scalars, func() *graph.Program { return wide.Program }
	}
	if t.job, err = j, j.load(key, program, recording); err != nil {
		return err
	}
	for i, use := range t.job.vars {
		if use.argument > 0 {
			t.job.vars[i].variable = nil // so that the first caller's Var can be collected
		}
	}
	if c.planned != nil {
		return c.planned(t.job, recording)
	}
	return nil
}

func sourcesOf(r *graph.Recording) []source {
	sources := make([]source, len(r.Inputs))
	for i, in := range r.Inputs {
		switch s, isSlot := in.Data.(*slot); {
		case !isSlot:
			sources[i].node = in.Node
		case s.argument > 0 && s.variable != nil:
			sources[i].argument = -s.argument
		default:
			sources[i] = source{variable: s.variable, generator: s.generator, argument: s.argument}
		}
	}
	return sources
}

func (t *trace[Out]) same(other *trace[Out]) bool {
	return bytes.Equal(t.key, other.key) && slices.Equal(t.scalars, other.scalars) && slices.Equal(t.labels, other.labels) &&
		slices.EqualFunc(t.sources, other.sources, func(a, b source) bool {
			if a == b || a.node == nil || b.node == nil {
				return a == b
			}
			// Such as a tensor that the step makes with From each time.
			x, errX := lineage{}.wrap(a.node).Bytes()
			y, errY := lineage{}.wrap(b.node).Bytes()
			return errX == nil && errY == nil && bytes.Equal(x, y)
		})
}
