package kernels

import (
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

// Flash is what the nest of a Flash group has in place of Stores.
type Flash struct {
	plan.Attention
	// Operands are each operand's element at the offset plan.Left, in its own type. See graph.AttnQueries
	// and plan.FlashStatistics for their order. A Causal offset lies between -Queries and Keys.
	Operands []*Value
	Shapes   []graph.Shape
	// Results has those that are wanted, by their numbers.
	Results map[int]Destination
}

// Destination is where a Flash writes one of its results.
type Destination struct {
	plan.Share
	Buffer int
}

// Backward reports whether f computes gradients.
func (f *Flash) Backward() bool { return len(f.Operands) > graph.AttnGrad }

func (l *lowering) flash(g *plan.Group) *Nest {
	f := &Flash{Attention: plan.AttentionOf(g.Anchor), Results: map[int]Destination{}}
	for _, operand := range g.Anchor.In {
		at := l.Index.Unflatten(l.Index.Var(plan.Left, operand.Size()), operand.Shape)
		f.Operands, f.Shapes = append(f.Operands, l.value(operand, at)), append(f.Shapes, operand.Shape)
	}
	for _, array := range g.Writes {
		for _, share := range plan.SharesOf(array.Node) {
			f.Results[share.Result] = Destination{share, l.buffer(array)}
		}
	}
	l.Flash = f
	return l.Nest
}
