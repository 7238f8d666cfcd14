package card

import (
	"fmt"
	"os"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/dump"
	"github.com/weft/weft/graph/plan"
)

// Explain implements exec.Explainer.
func (d *Device) Explain(p *graph.Program, loaded exec.Executable) *dump.Plan {
	return d.config.explain(d.config.Plan(p, loaded.(*executable).withLibrary), d.Describe())
}

func (t *Toolchain) explain(p *plan.Plan, device string) *dump.Plan {
	return dump.PlanOf(p, device, func(planned *plan.Launch, l *dump.Launch) (source string) {
		if isLibrary(planned) {
			l.Name, l.Call = t.Library.Describe(planned.Groups[0])
			return ""
		}
		k := t.print(planned)
		l.Name, l.Blocks, l.Threads, l.SharedBytes = k.Name, graph.Shape(k.grid[:]).Size(), graph.Shape(k.block[:]).Size(), k.SharedBytes
		return k.Text
	})
}

// WriteGraph implements exec.GraphWriter.
func (e *executable) WriteGraph(path string) error {
	p := e.on(0)
	if p.latest == nil {
		p.graphPath = path
		return nil
	}
	return e.device.Do(func() error { return writeDot(p.latest.recording, path) })
}

// writeAwaitedGraph does what WriteGraph put off. A file that cannot be written does not fail a launch.
func (p *player) writeAwaitedGraph(r Recording) {
	if p.graphPath == "" {
		return
	}
	if err := writeDot(r, p.graphPath); err != nil {
		fmt.Fprintf(os.Stderr, "weft: cannot write %s: %v\n", p.graphPath, err)
	}
	p.graphPath = ""
}

func writeDot(r Recording, path string) error {
	if writer, ok := r.(interface{ WriteDot(string) error }); ok {
		return writer.WriteDot(path)
	}
	return nil
}
