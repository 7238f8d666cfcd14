package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

func TestAnUpdateOfAVarWritesOnlyItsPart(t *testing.T) {
	for _, length := range []int{1, 5} {
		cache, part := input(8, 8192, 64), input(8, length, 64)
		start := graph.Make(graph.Spec{Op: graph.Check, Attr: []int{0, 8000}}, graph.NewInput(graph.Int64, nil, "data", nil))
		updated := graph.Make(graph.Spec{Op: graph.Update, Attr: []int{1}}, cache, apply(graph.Tanh, part), start)
		p := program(updated, updated.Reduce(graph.ReduceMax, 1))
		for _, n := range p.Nodes {
			if n.Op == graph.Input && n.Size() == cache.Size() {
				p.Overwrites = map[int]int{0: n.Attr[0]}
			}
		}
		built, written := build(t, p.Guard()), 0
		for _, l := range built.Launches {
			for _, g := range l.Groups {
				for _, array := range g.Writes {
					if array.Place == (plan.Place{Area: plan.Output}) {
						written += g.Space.Rows * g.Space.Cols
					}
				}
			}
		}
		assert.Equal(t, part.Size(), written, "%v", built)
		assert.Less(t, built.ArenaBytes, cache.Bytes()/10, "%v", built)
	}
}
