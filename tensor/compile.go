package tensor

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/bucket"
	"github.com/weft/weft/internal/lru"
)

const (
	maxSignatures = 1024
	// A signature is traced again on call 2, and then whenever the count has grown this many times.
	retraceGrowth = 8
)

// Func is a compiled step.
type Func[In, Out any] struct {
	step     func(*Tx, In) Out
	where    *site
	in, out  *layout
	err      error
	closed   atomic.Bool
	tracing  sync.Mutex   // the step function is never called concurrently
	tracer   atomic.Int64 // the goroutine that is calling it
	variants *lru.Cache[signature[Out]]
	families *lru.Cache[family]
}

// signature holds the traces for one signature. There are several only if a Var
// argument is sometimes also a Var that the step captured.
type signature[Out any] struct {
	mu     sync.Mutex
	traces []*trace[Out]
}

// Compile returns a step that is traced once for each signature and then
// replayed, with no call of the Go function and, on a GPU, as one graph launch.
//
// In and Out are a *Tensor, or slices, arrays and structs of them. A *Var in In
// is an argument like a tensor. The signature is the shapes, types and devices
// of In's tensors and Vars, and the values of its bools, integers and strings.
//
// On a GPU, once a tensor's length has had three values, further ones share
// the kernels of a few lengths, for which the function is traced as well.
//
// Go values that the function captures are constants. To catch one that changes,
// the function is traced again on the second call and then at ever longer
// intervals, and a different graph is an error.
func Compile[In, Out any](step func(*Tx, In) Out) *Func[In, Out] {
	f := &Func[In, Out]{step: step, where: here(), in: layoutOf[In](), out: layoutOf[Out](), variants: lru.New[signature[Out]](maxSignatures)}
	f.families = lru.New[family](maxFamilies)
	if step == nil {
		f.err = newError("Compile", errNilStep)
	} else if err := errors.Join(f.in.err, f.out.err); err != nil {
		f.err = newError("Compile", err)
	}
	return f
}

// Close drops f's traces, and the tensors they hold, without waiting for f to become unreachable.
func (f *Func[In, Out]) Close() {
	if f != nil && f.variants != nil {
		f.closed.Store(true)
		f.variants.Clear()
		f.families.Clear()
	}
}

// call is the scratch space of one Func.Run.
type call struct {
	contents
	arguments arguments
	nodes     []*graph.Node
	results   []*value
	frozen    []bool                             // each Var, as the signature has it
	firstAt   map[*Var]int                       // each Var's first position
	planned   func(*job, *graph.Recording) error // if set, is shown the job of a new trace

	settings int       // the length of the signature's first part, which says nothing of shapes
	widening *widening // if set, may choose a wider plan
	// If outline is set, it gets the program for tensors of those lengths, and nothing is planned.
	outline *bucket.Trace
	lengths []int
}

var calls = sync.Pool{New: func() any { return new(call) }}

func (c *call) release() {
	clear(c.tensors)
	clear(c.vars)
	clear(c.arguments.values)
	clear(c.nodes)
	clear(c.results)
	clear(c.firstAt)
	*c = call{
		contents: contents{c.tensors[:0], c.vars[:0], c.signature[:0]}, arguments: arguments{values: c.arguments.values[:0]},
		nodes: c.nodes[:0], results: c.results[:0], frozen: c.frozen[:0], firstAt: c.firstAt,
	}
	calls.Put(c)
}

// Run does the step. On a GPU it does not wait: reading a result does. The
// results are the caller's, and no later call changes them.
func (f *Func[In, Out]) Run(in In) (out Out, err error) {
	if err := f.usable("Run"); err != nil {
		return out, err
	}
	c := calls.Get().(*call)
	defer c.release()
	f.in.collect(unsafe.Pointer(&in), &c.contents)
	if err := c.prepare(); err != nil {
		return out, err
	}
	t, err := f.traceFor(in, c)
	if err != nil {
		return out, err
	}
	if err := t.checkScalars(c.nodes); err != nil {
		return out, err
	}
	if c.results, err = t.job.run(&c.arguments, c.results); err != nil {
		return out, newError("Run", err)
	}
	if err := t.printLogs(c.results); err != nil {
		return out, err
	}
	c.nodes = append(c.nodes, t.captured...)
	past, from := graph.NewHistory(f.where, c.nodes), lineage{device: t.device}
	for _, argument := range c.tensors {
		_ = from.join(lineage{moment: argument.moment})
	}
	if t.stateful && len(c.results) > 0 {
		from.moment = stepMoment(f.where, graph.NextID())
	}
	filled, next := t.template, 0
	f.out.replace(unsafe.Pointer(&filled), func(*Tensor) *Tensor {
		like := t.outputs[next]
		next++
		return from.wrap(graph.NewInput(like.DType, like.Shape, c.results[next-1], past))
	}, nil)
	return filled, nil
}

func (f *Func[In, Out]) usable(op string) error {
	switch {
	case f == nil || f.variants == nil || f.closed.Load():
		return newError(op, errors.New("the function is closed, or was not made by Compile"))
	case f.err == nil && f.callsItself():
		return newError(op, errors.New("a compiled function cannot run itself; call its step function instead"))
	}
	return f.err
}

// prepare computes the arguments and completes the signature.
func (c *call) prepare() error {
	var lazy []*Tensor
	c.settings = len(c.signature)
	for _, t := range c.tensors {
		if err := t.Err(); err != nil {
			return err
		}
		n := t.precise()
		v, _ := n.Data().(*value)
		if len(n.Shape) == 0 && (n.Op == graph.Scalar || n.Op == graph.Const) {
			data := make([]byte, n.Bytes())
			graph.Store(n.DType, data, 0, n.Bits)
			v = &value{buffer: exec.NewBuffer(data)}
		} else if v == nil {
			if t.tx != nil && t.tx.tracing {
				return t.tx.fail(newError("Run", errors.New("the argument is being traced by Compile, so it has no value; "+noNesting), t))
			}
			lazy = append(lazy, t.wrap(n))
		}
		c.arguments.values, c.nodes = append(c.arguments.values, v), append(c.nodes, n)
		c.describe(n.DType, n.Shape, t.device)
		if t.weak != nil {
			c.signature = append(c.signature, 'w', byte(t.DType()))
		} else {
			c.signature = append(c.signature, 's')
		}
	}
	if len(lazy) > 0 {
		computed, err := computeAll("Run", lazy)
		if err != nil {
			return err
		}
		for i, v := range c.arguments.values {
			if v == nil {
				c.arguments.values[i], computed = computed[0], computed[1:]
			}
		}
	}
	if c.firstAt == nil {
		c.firstAt = map[*Var]int{}
	}
	for i, v := range c.vars {
		if err := v.Err(); err != nil {
			return err
		}
		if _, repeated := c.firstAt[v]; !repeated {
			c.firstAt[v] = i
		}
		c.describe(v.dtype, v.shape, v.device)
		c.signature = binary.AppendUvarint(c.signature, uint64(c.firstAt[v]))
		c.frozen = append(c.frozen, v.frozen.Load())
		c.signature, _ = binary.Append(c.signature, binary.LittleEndian, c.frozen[i])
	}
	c.arguments.vars = c.vars
	return nil
}

// stillFrozenAlike reports whether the signature is still true of the Vars.
func (c *call) stillFrozenAlike() bool {
	for i, frozen := range c.frozen {
		if c.vars[i].frozen.Load() != frozen {
			return false
		}
	}
	return true
}

// precise returns t's node or, for a Scalar, the one that has its full precision.
func (t *Tensor) precise() *graph.Node {
	if t.weak != nil {
		return t.weak
	}
	return t.node
}

func (c *call) describe(d DType, shape graph.Shape, device *Device) {
	c.signature = append(c.signature, byte(d), device.number(), byte(len(shape)))
	for _, length := range shape {
		c.signature = binary.AppendUvarint(c.signature, uint64(length))
	}
}

// traceFor finds or makes the trace that suits a call, and checks it when that is due.
func (f *Func[In, Out]) traceFor(in In, c *call) (*trace[Out], error) {
	s := f.variants.Slot(c.signature)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.traces = slices.DeleteFunc(s.traces, (*trace[Out]).outdated)
	i := slices.IndexFunc(s.traces, func(t *trace[Out]) bool { return t.suits(c.vars) })
	if i < 0 {
		if debugModes.Compile {
			c.logTrace(f.where)
		}
		t, err := f.traceNew(in, c)
		if err == nil {
			s.traces = append(s.traces, t)
		}
		return t, err
	}
	t := s.traces[i]
	if t.calls+1 >= t.checkAt {
		checked, err := f.trace(in, c, t)
		if err != nil {
			return nil, err
		}
		if checked != nil {
			t.checkAt *= retraceGrowth
		}
	}
	t.calls++
	return t, nil
}
