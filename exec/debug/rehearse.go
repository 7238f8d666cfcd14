package debug

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
)

// Watcher examines the runs of one plan.
type Watcher struct {
	modes   Modes
	device  *exec.Device
	plan    *exec.Plan
	program *graph.Program
	warned  sync.Once
}

// Watch returns a Watcher for the plan that was made from p, or nil if no mode needs one.
func (m Modes) Watch(device *exec.Device, plan *exec.Plan, p *graph.Program) *Watcher {
	if !m.NaN && !m.Check {
		return nil
	}
	return &Watcher{modes: m, device: device, plan: plan, program: p.Guard()}
}

// Rehearse runs the plan on copies of the inputs that it overwrites, and says what is
// wrong with the results. So a step can be stopped before it has written anything.
func (w *Watcher) Rehearse(inputs []*exec.Buffer, scalars []graph.Bits) (err error) {
	var made []*exec.Buffer
	defer func() {
		for _, b := range made {
			b.Free()
		}
	}()
	copies := slices.Clone(inputs)
	for _, i := range w.program.Overwrites {
		if copies[i], err = inputs[i].CopyTo(w.device); err != nil {
			return err
		}
		made = append(made, copies[i])
	}
	fresh, err := w.plan.Run(copies, scalars, nil)
	if err != nil {
		return err
	}
	made = append(made, fresh...)
	outputs := make([]*exec.Buffer, len(w.program.Outputs))
	for i := range outputs {
		if input, ok := w.program.Overwrites[i]; ok {
			outputs[i] = copies[input]
		} else {
			outputs[i], fresh = fresh[0], fresh[1:]
		}
	}
	if w.modes.Check {
		err = w.check(inputs, scalars, outputs)
	}
	if w.modes.NaN && err == nil {
		err = w.findNaN(inputs, scalars, outputs)
	}
	return err
}

// describe gives a node's op and type.
func describe(n *graph.Node) string { return fmt.Sprintf("%v %v%v", n.Op, n.DType, n.Shape) }

// whence gives the user's calls that made a node, innermost first.
func whence(n *graph.Node) string {
	o := n.Origin()
	if o == nil || len(o.Stack) == 0 {
		return "at an unknown line"
	}
	var lines []string
	for _, frame := range o.Stack {
		lines = append(lines, frame.String())
	}
	text := "in "
	if o.Gradient {
		text += "the gradient of "
	}
	if text += o.Call; o.Name != "" {
		text += fmt.Sprintf(" %q", o.Name)
	}
	return text + " at " + strings.Join(lines, " < ")
}
