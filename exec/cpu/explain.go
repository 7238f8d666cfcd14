package cpu

import (
	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/dump"
	"github.com/weft/weft/graph/plan"
)

// Explain implements exec.Explainer. The CPU's kernels have no source.
func (b *backend) Explain(p *graph.Program, _ exec.Executable) *dump.Plan {
	return dump.PlanOf(plan.Build(p, limits), b.Describe(), nil)
}
