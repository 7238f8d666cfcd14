package plan

import (
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

// reducesTransposed reports whether a reduction of the last axes in fact takes lines that lie side
// by side in memory, as the weight's gradient of a layer with one output does.
func reducesTransposed(n *graph.Node) bool {
	const farthest = 32
	var path []*graph.Node
	x, permuted := n.In[0], false
	for len(path) < farthest {
		next := -1
		if isStrided(x.Op) {
			next, permuted = 0, permuted || x.Op == graph.Permute
		} else if x.Op.Class() == graph.Pointwise {
			next = slices.IndexFunc(x.In, func(in *graph.Node) bool { return in.Op != graph.Broadcast && in.Op != graph.Const })
		}
		if next < 0 {
			break
		}
		path, x = append(path, x), x.In[next]
	}
	if !permuted {
		return false
	}
	b := index.NewBuilder()
	at := OperandPosition(b, n)
	for _, step := range path {
		if isStrided(step.Op) {
			at = step.Source(b, at, 0)
		}
	}
	offset := b.Flatten(at, x.Shape)
	stride := func(variable int) int {
		return offset.Eval(func(name int) int {
			if name == variable {
				return 1
			}
			return 0
		}) - offset.Eval(func(int) int { return 0 })
	}
	return stride(Row) == 1 && stride(Col) > 1
}
