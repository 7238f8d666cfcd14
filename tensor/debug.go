package tensor

import (
	"cmp"
	"fmt"
	stdlog "log"
	"os"
	"time"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/debug"
	"github.com/weft/weft/graph"
)

var (
	debugModes, errDebugModes = debug.Parse(os.Getenv("WEFT_DEBUG"))
	compileLog                debug.Log
)

func init() {
	if debugModes != (debug.Modes{}) || standingProfile != nil {
		graph.Track()
	}
}

// observer is what a job has if it was made while a debug mode or a profile was on.
type observer struct {
	written *graph.Program
	watcher *debug.Watcher // nil unless the runs are examined
}

// observe is called once j has its plan. compiled is when the making of that began, if it was new.
func (j *job) observe(written *graph.Program, compiled time.Time) {
	j.observer = &observer{written, debugModes.Watch(j.device.exec, j.plan, written)}
	if debugModes.Compile && !compiled.IsZero() {
		compileLog.Plan(here().String(), written, time.Since(compiled))
	}
}

func observing() bool { return debugModes != (debug.Modes{}) || profiling() }

// launch is j.plan.Run under whatever observes it.
func (j *job) launch(inputs []*exec.Buffer) ([]*exec.Buffer, error) {
	o := j.observer
	if o != nil && o.watcher != nil {
		if err := o.watcher.Rehearse(inputs, j.scalars); err != nil {
			return nil, err
		}
	}
	if o != nil && profiling() {
		return j.launchTimed(inputs)
	}
	return j.plan.Run(inputs, j.scalars, inputs[len(inputs):])
}

// logTrace obeys WEFT_DEBUG=compile.
func (c *call) logTrace(function *site) {
	var facts []debug.Fact
	add := func(kind string, i int, d DType, shape graph.Shape, placed *Device) {
		value := fmt.Sprintf("%v%v", d, shape)
		if placed != nil {
			value += " on " + placed.String()
		}
		facts = append(facts, debug.Fact{Name: fmt.Sprint(kind, " argument ", i+1), Value: value})
	}
	for i, t := range c.tensors {
		add("tensor", i, t.DType(), t.shape(), t.device)
	}
	for i, v := range c.vars {
		add("Var", i, v.dtype, v.shape, v.device)
	}
	compileLog.Trace(function.String(), here().String(), facts)
}

// logged is a tensor that a step asked to have printed.
type logged struct {
	label  string
	tensor *Tensor
}

// Log prints t through package log, with a label and the caller's line. In a
// compiled step it does so after every run, which therefore waits for the device.
func (tx *Tx) Log(label string, t *Tensor) {
	label = fmt.Sprintf("%v: %s", here(), label)
	if tx == nil || !tx.tracing || !tx.update(func() { tx.logged = append(tx.logged, logged{label, t}) }) {
		tx.Fail(logged{label, t}.print())
	}
}

// print also returns t's error, which having been read would otherwise go unreported.
func (l logged) print() error {
	err, gap := Eval(l.tensor), " "
	if l.tensor.Rank() > 1 {
		gap = "\n"
	}
	stdlog.Printf("%s:%s%v", l.label, gap, l.tensor)
	return err
}

// printLogs prints the results that follow those that the step returned.
func (t *trace[Out]) printLogs(results []*value) (err error) {
	first := len(results) - len(t.labels)
	for i, label := range t.labels {
		like := t.outputs[first+i]
		x := lineage{device: t.device}.wrap(graph.NewInput(like.DType, like.Shape, results[first+i], nil))
		err = cmp.Or(err, logged{label, x}.print())
		x.Free()
	}
	return err
}
