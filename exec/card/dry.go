package card

import (
	"cmp"
	"crypto/sha256"
	"slices"
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/dump"
)

// dry runs programs elsewhere, once it has seen that they would compile.
type dry struct {
	exec.Backend
	model    string
	tools    Toolchain
	compiled sync.Map
}

// Dry wraps a host back end so that each program is also planned for a model of
// card, verified and compiled. It tests the kernel generator where there is no card.
func Dry(host exec.Backend, model string, tools Toolchain) exec.Backend {
	return &dry{Backend: host, model: model, tools: tools}
}

func (d *dry) Load(p *graph.Program) (exec.Executable, error) {
	sources, err := d.tools.Sources(d.tools.Plan(p, true))
	if err != nil {
		return nil, err
	}
	err = d.tools.CompileAll(slices.DeleteFunc(sources, func(s Source) bool {
		_, seen := d.compiled.LoadOrStore(sha256.Sum256([]byte(s.Text)), true)
		return seen
	}))
	if err != nil {
		return nil, err
	}
	e, err := d.Backend.Load(p)
	// This hides the host's stopwatch, whose launches are not those that Explain describes.
	return struct{ exec.Executable }{e}, err
}

// Explain implements exec.Explainer, with the plan that was compiled and not the one that runs.
func (d *dry) Explain(p *graph.Program, _ exec.Executable) *dump.Plan {
	return d.tools.explain(d.tools.Plan(p, true), d.model+" (compiled, not run)")
}

// CompileAll reports whether every source compiles. It uses no cache.
func (t *Toolchain) CompileAll(sources []Source) error {
	errs := make([]error, len(sources))
	t.compile(sources, func(i int, _ *program, _ string, err error) { errs[i] = err })
	return cmp.Or(errs...)
}
