package cuda

import (
	"fmt"
	"os"
	"slices"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cuda/internal/driver"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/dump"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/kernels/gpu"
)

// Explain implements exec.Explainer.
func (d *device) Explain(p *graph.Program, loaded exec.Executable) *dump.Plan {
	planned := buildPlan(p, d.target, true)
	wantsLibrary := slices.ContainsFunc(planned.Launches, func(l *plan.Launch) bool { return l.Groups[0].Kind == plan.Library })
	if wantsLibrary && !slices.ContainsFunc(loaded.(*executable).steps, func(s step) bool { return s.matmul != nil }) {
		planned = buildPlan(p, d.target, false)
	}
	return explain(planned, d.Describe(), d.target)
}

// Explain implements exec.Explainer, with the plan that was compiled and not the one that runs.
func (d *dry) Explain(p *graph.Program, _ exec.Executable) *dump.Plan {
	return explain(buildPlan(p, h100, true), "H100 (compiled, not run)", h100)
}

func explain(p *plan.Plan, device string, target gpu.Target) *dump.Plan {
	return dump.PlanOf(p, device, func(planned *plan.Launch, l *dump.Launch) (source string) {
		switch g := planned.Groups[0]; {
		case g.Kind == plan.Library:
			l.Name, l.Call = matmulName(plan.ProductOf(g.Anchor)), describeMatmul(g)
			return ""
		case g.Kind == plan.Single && g.Anchor.Op == graph.Custom:
			k := g.Anchor.Aux.(*graph.Kernel)
			l.Name, l.Blocks, l.Threads, l.SharedBytes = k.Name, graph.Shape(k.Grid[:]).Size(), graph.Shape(k.Block[:]).Size(), k.SharedBytes
			return k.Source
		}
		k := gpu.Print(planned, target, exec.MappedBytes)
		l.Name, l.Blocks, l.Threads, l.SharedBytes = k.Name, k.Blocks, gpu.Threads, k.SharedBytes
		return k.Source
	})
}

func describeMatmul(g *plan.Group) string {
	p := plan.ProductOf(g.Anchor)
	return fmt.Sprintf("cublasLtMatmul(%v, batch=%d, m=%d, n=%d, k=%d, bias=%t, relu=%t, tf32=%t)",
		p.DType, p.Batch, p.M, p.N, p.K, len(g.Operands) > 2, g.HasReLU(), p.TF32)
}

// WriteGraph implements exec.GraphWriter.
func (e *executable) WriteGraph(path string) error {
	if e.latest == nil {
		e.graphPath = path
		return nil
	}
	return e.device.do(func() error { return e.latest.graph.WriteDot(path) })
}

// writeAwaitedGraph does what WriteGraph put off. A file that cannot be written does not fail a launch.
func (e *executable) writeAwaitedGraph(captured driver.Graph) {
	if e.graphPath == "" {
		return
	}
	if err := captured.WriteDot(e.graphPath); err != nil {
		fmt.Fprintf(os.Stderr, "weft: cannot write %s: %v\n", e.graphPath, err)
	}
	e.graphPath = ""
}
