package cuda

import (
	"errors"
	"runtime"
	"slices"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cuda/internal/driver"
	"github.com/weft/weft/graph/plan"
)

// maxGraphs bounds the graphs of one plan, which differ in the inputs that they stage.
const maxGraphs = 4

// executable replays a plan as a CUDA graph. When an address or a scalar
// changes, only the kernels that take it are updated.
type executable struct {
	device     *device
	steps      []step
	arenaBytes int
	workspaces [plan.Lanes]int
	small      []stagedInput
	stager     *kernel
	graphPath  string // see WriteGraph

	graphs   []*replay
	latest   *replay
	launched []uint64 // the addresses and scalars that latest has
	// Scratch space for Launch, whose calls do not overlap.
	staged []stagedInput
	inputs []uint64
	args   []uint64
	bound  []uint64
}

// replay is a captured graph, with the arguments that each of its calls has now.
type replay struct {
	staged []stagedInput
	calls  []call // those that stage, then the plan's
	graph  driver.Graph
	exec   driver.GraphExec
}

type call struct {
	*step
	staged []stagedInput
	args   []uint64
	node   driver.Node
}

func (e *executable) ArenaBytes() int { return e.arenaBytes }
func (e *executable) Launches() int   { return len(e.steps) }

// reserve adds to the arena.
func (e *executable) reserve(bytes int) (at int) {
	at = e.arenaBytes
	e.arenaBytes += (bytes + exec.Alignment - 1) / exec.Alignment * exec.Alignment
	return at
}

func (e *executable) Launch(b *exec.Bindings) error {
	if len(e.steps) == 0 {
		return nil
	}
	// A graph and a stream know their context, and setting it costs a third of a launch.
	// The driver does not promise that, so a refusal leads to the full path.
	if e.bound = appendBindings(e.bound[:0], b); e.latest != nil && slices.Equal(e.bound, e.launched) &&
		e.latest.exec.Launch(e.device.stream) == nil {
		return nil
	}
	e.latest = nil
	e.chooseStaged(b)
	return e.device.do(func() error {
		r := e.replayFor(e.staged)
		if err := e.rebind(r, b); err != nil {
			// Which arguments the graph has is now unknown.
			e.graphs = slices.DeleteFunc(e.graphs, func(other *replay) bool { return other == r })
			return errors.Join(err, r.destroy())
		}
		e.latest = r
		e.bound, e.launched = e.launched, e.bound
		return r.exec.Launch(e.device.stream)
	})
}

// chooseStaged sets staged, and the addresses that kernels read the inputs at.
func (e *executable) chooseStaged(b *exec.Bindings) {
	e.inputs, e.staged = e.inputs[:0], e.staged[:0]
	for _, m := range b.Inputs {
		e.inputs = append(e.inputs, uint64(m.Addr))
	}
	for _, s := range e.small {
		if b.Inputs[s.input].Host != nil {
			e.inputs[s.input], e.staged = uint64(b.Arena.Addr)+uint64(s.at), append(e.staged, s)
		}
	}
}

func (e *executable) replayFor(staged []stagedInput) *replay {
	for _, r := range e.graphs {
		if slices.Equal(r.staged, staged) {
			return r
		}
	}
	if len(e.graphs) == maxGraphs {
		_ = e.graphs[0].destroy() // a card that has failed also fails the launch
		e.graphs = slices.Delete(e.graphs, 0, 1)
	}
	r := &replay{staged: slices.Clone(staged)}
	r.calls = e.stagingCalls(r.staged)
	for i := range e.steps {
		r.calls = append(r.calls, call{step: &e.steps[i]})
	}
	e.graphs = append(e.graphs, r)
	return r
}

// rebind gives r's graph the arguments for b.
func (e *executable) rebind(r *replay, b *exec.Bindings) error {
	recapture := r.exec == 0
	for i := range r.calls {
		c := &r.calls[i]
		if e.args = e.argsOf(c, b); slices.Equal(e.args, c.args) {
			continue
		}
		c.args = append(c.args[:0], e.args...)
		// The library's own kernels can be given new addresses only by calling it again.
		if recapture = recapture || c.matmul != nil; !recapture {
			if err := r.exec.SetKernelParams(c.node, &c.launch, c.args); err != nil {
				return err
			}
		}
	}
	if recapture {
		return e.recapture(r)
	}
	return nil
}

func appendBindings(values []uint64, b *exec.Bindings) []uint64 {
	for i := range b.Inputs {
		values = append(values, uint64(b.Inputs[i].Addr))
	}
	for i := range b.Outputs {
		values = append(values, uint64(b.Outputs[i].Addr))
	}
	for _, v := range b.Scalars {
		values = append(values, uint64(v))
	}
	return append(values, uint64(b.Arena.Addr))
}

func (e *executable) argsOf(c *call, b *exec.Bindings) []uint64 {
	args := e.args[:0]
	if c.staged != nil {
		return stagingArgs(args, c.staged, b)
	}
	for _, a := range c.step.args {
		var v uint64
		switch {
		case a.isScalar:
			v = uint64(b.Scalars[a.scalar])
		case a.Area == plan.Input:
			v = e.inputs[a.At]
		case a.Area == plan.Output:
			v = uint64(b.Outputs[a.At].Addr)
		default:
			v = uint64(b.Arena.Addr) + uint64(a.At)
		}
		args = append(args, v+uint64(a.offset))
	}
	if c.matmul != nil {
		if len(args) == 3 {
			args = append(args, 0) // no bias
		}
		args = append(args, uint64(b.Arena.Addr)+uint64(e.workspaces[c.lane]))
	}
	return args
}

func (e *executable) recapture(r *replay) error {
	graph, nodes, err := e.capture(r.calls, len(r.calls)-len(e.steps))
	if err != nil {
		return err
	}
	e.writeAwaitedGraph(graph)
	if r.exec != 0 {
		if err := r.exec.Update(graph); !errors.Is(err, driver.ErrGraphUpdate) {
			return errors.Join(err, graph.Destroy())
		}
	}
	err = r.destroy()
	if r.graph = graph; err == nil {
		r.exec, err = graph.Instantiate()
	}
	for i, node := range nodes {
		r.calls[i].node = node
	}
	return err
}

// capture records calls, of which the first few stage inputs, and returns each kernel's node.
func (e *executable) capture(calls []call, staging int) (graph driver.Graph, nodes []driver.Node, err error) {
	e.device.quiet.Lock()
	defer e.device.quiet.Unlock()
	stream := e.device.captureStream
	if err := stream.BeginCapture(driver.CaptureRelaxed); err != nil {
		return 0, nil, err
	}
	nodes, err = record(stream, calls, staging)
	graph, endErr := stream.EndCapture()
	if err != nil && endErr == nil {
		endErr = graph.Destroy()
	}
	return graph, nodes, errors.Join(err, endErr)
}

func record(stream driver.Stream, calls []call, staging int) ([]driver.Node, error) {
	nodes, ends := make([]driver.Node, len(calls)), make([][]driver.Node, len(calls))
	for i, c := range calls {
		var before []driver.Node
		for _, j := range c.after {
			before = append(before, ends[staging+j]...)
		}
		if i >= staging && len(before) == 0 {
			before = slices.Concat(ends[:staging]...)
		}
		err := stream.SetCaptureTail(before)
		if err == nil {
			err = c.queue(stream, c.args)
		}
		if err == nil {
			ends[i], err = stream.CaptureTail()
		}
		if err != nil {
			return nil, err
		}
		nodes[i] = ends[i][0]
	}
	return nodes, nil
}

func (s *step) queue(stream driver.Stream, a []uint64) error {
	if s.matmul != nil {
		return s.matmul.Run(stream, a[0], a[1], a[2], a[3], a[4])
	}
	return stream.Launch(&s.launch, a)
}

func (r *replay) destroy() (err error) {
	if r.exec != 0 {
		err = r.exec.Destroy()
	}
	if r.graph != 0 {
		err = errors.Join(err, r.graph.Destroy())
	}
	r.exec, r.graph = 0, 0
	return err
}

func (e *executable) Close() {
	e.device.dispose(func() (err error) {
		for _, r := range e.graphs {
			err = errors.Join(err, r.destroy())
		}
		return err
	})
	for _, s := range e.steps {
		if s.matmul != nil {
			s.matmul.Close()
		}
	}
	runtime.KeepAlive(e) // and so its kernels
}
