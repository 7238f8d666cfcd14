package tensor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"unsafe"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/dump"
)

// dumpFolder, if set, gets a dump of each new plan.
var dumpFolder = os.Getenv("WEFT_DUMP")

func init() {
	if dumpFolder != "" {
		graph.Track()
	}
}

// TrackLines makes ops remember their lines of Go and their names, for Dump,
// until stop is called. It slows the building of graphs in every goroutine.
func TrackLines() (stop func()) { return graph.Track() }

// Named returns t, after giving it a name that dumps show. It does nothing unless lines are being tracked.
func (t *Tensor) Named(name string) *Tensor {
	if graph.Tracking() && t.valid() {
		t.node.SetName(name)
	}
	return t
}

// Dump describes how Eval would compute ts, in a new numbered folder in dir, and
// lists that in dir's index.html. It compiles the plan but does not run it.
// Only ops that were made under TrackLines or WEFT_DUMP have lines and names.
func Dump(dir string, ts ...*Tensor) error {
	from, err := inherit("Dump", ts...)
	if err != nil {
		return err
	}
	if len(ts) == 0 {
		return newError("Dump", errors.New("there are no tensors"))
	}
	nodes := make([]*graph.Node, len(ts))
	for i, t := range ts {
		nodes[i] = t.node
	}
	recording := graph.RecordAfresh(nodes)
	defer recording.Release()
	j, err := newJob(from.device, recording, len(nodes), nil)
	if err == nil {
		err = j.dump(dir, recording)
	}
	if err != nil {
		return newError("Dump", err, ts...)
	}
	return nil
}

// Dump is like the function Dump, for the step that Run(in) would do. It traces
// the step afresh, with lines. It computes in, but does not run the step.
func (f *Func[In, Out]) Dump(dir string, in In) error {
	if err := f.usable("Dump"); err != nil {
		return err
	}
	defer graph.Track()()
	c := &call{planned: func(j *job, r *graph.Recording) error { return j.dump(dir, r) }}
	f.in.collect(unsafe.Pointer(&in), &c.contents)
	if err := c.prepare(); err != nil {
		return err
	}
	_, err := f.trace(in, c, nil)
	return err
}

// dump describes j, which was made from r. It has no plan if compiling failed.
func (j *job) dump(dir string, r *graph.Recording) error {
	written := r.Program()
	d := dump.New(here().String(), written, nil)
	if j.plan != nil {
		d.Plan = j.plan.Explain(written)
	}
	folder, err := d.Save(dir)
	if err != nil || j.plan == nil {
		return err
	}
	return j.plan.WriteGraph(filepath.Join(folder, "cuda-graph.dot"))
}

// dumpIfAsked obeys WEFT_DUMP, which never fails a computation.
func (j *job) dumpIfAsked(r *graph.Recording) {
	if dumpFolder == "" {
		return
	}
	if err := j.dump(dumpFolder, r); err != nil {
		fmt.Fprintf(os.Stderr, "weft: WEFT_DUMP: %v\n", err)
	}
}
