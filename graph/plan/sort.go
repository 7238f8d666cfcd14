package plan

import "github.com/weft/weft/graph"

func (d decomposer) sort(x *graph.Node) *graph.Node {
	length := x.Shape[len(x.Shape)-1]
	for run, next := 1, d.SortRun; run < length; run, next = next, 2*next {
		if next == 0 {
			next = length
		}
		x = graph.Make(graph.Spec{Op: graph.Sort, Attr: []int{run, min(next, length)}}, x)
	}
	return x
}
