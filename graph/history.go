package graph

import (
	"fmt"
	"sync/atomic"
)

// History is the little that is kept of an evaluated graph: enough to tell that
// a gradient would have needed it, and nothing that holds memory on a device.
//
// It is exact for the evaluation itself. For the evaluations before that, it
// keeps only ranges of node IDs and of evaluation numbers, so it stays small
// and may refuse a gradient that was whole, but never allows a partial one.
type History struct {
	where   fmt.Stringer
	number  uint64
	entries []pastNode
	edges   []int32
}

type pastNode struct {
	id          uint64
	first, last int32 // its differentiable operands, as a range of edges
	// Bounds on all that it descends from, and, if it was already evaluated, when that was.
	oldestID, oldestUse, evaluated uint64
}

// pastRef is a node's place in a History.
type pastRef struct {
	*History
	position int32
}

// everything is the position of a value that may depend on every entry.
const everything = -1

var evaluations atomic.Uint64

// History summarises r for an evaluation that happens at where.
func (r *Recording) History(where fmt.Stringer) *History {
	h := &History{where: where, number: evaluations.Add(1), entries: make([]pastNode, 0, len(r.steps))}
	for _, s := range r.steps {
		e := h.add(s.node, s.history)
		for i, operand := range s.in {
			if s.node.differentiable(operand, i) {
				position := r.position[operand]
				h.edges = append(h.edges, position)
				e.oldestID, e.oldestUse = min(e.oldestID, h.entries[position].oldestID), min(e.oldestUse, h.entries[position].oldestUse)
			}
		}
		e.last = int32(len(h.edges))
	}
	return h
}

// NewHistory describes values that were computed at where, in some way, from evaluated sources.
func NewHistory(where fmt.Stringer, sources []*Node) *History {
	h := &History{where: where, number: evaluations.Add(1), entries: make([]pastNode, 0, len(sources))}
	liveGraph.RLock()
	defer liveGraph.RUnlock()
	for _, n := range sources {
		if n.DType.IsFloat() {
			h.add(n, n.history)
		}
	}
	return h
}

func (h *History) add(n *Node, earlier pastRef) *pastNode {
	n.firstUse.CompareAndSwap(0, h.number)
	for last := n.lastUse.Load(); last < h.number && !n.lastUse.CompareAndSwap(last, h.number); {
		last = n.lastUse.Load()
	}
	e := pastNode{id: n.ID, first: int32(len(h.edges)), last: int32(len(h.edges)), oldestID: n.ID, oldestUse: h.number}
	if earlier.History != nil {
		e.evaluated = earlier.number
		from := earlier.entries
		if earlier.position != everything {
			from = from[earlier.position : earlier.position+1]
		}
		for _, source := range from {
			e.oldestID, e.oldestUse = min(e.oldestID, source.oldestID), min(e.oldestUse, source.oldestUse)
		}
	}
	h.entries = append(h.entries, e)
	return &h.entries[len(h.entries)-1]
}

// lostPaths finds evaluated nodes whose dropped operands led to one of xs.
type lostPaths struct {
	xs      []*Node
	ids     map[uint64]bool
	reached map[*History][]bool
}

func (l *lostPaths) check(ref pastRef) error {
	if ref.History == nil {
		return nil
	}
	reached, ok := l.reached[ref.History]
	if !ok {
		reached = l.descendants(ref.History)
		l.reached[ref.History] = reached
	}
	if ref.position == everything && reached[len(ref.entries)] || ref.position != everything && reached[ref.position] {
		return fmt.Errorf("the gradient passes through a value whose history was dropped when it was computed at %v; "+
			"take the gradient before that, or inside one step, or Detach the value if it is meant as a constant", ref.where)
	}
	return nil
}

// descendants marks the entries that descend from one of xs, and last, whether any is or descends from one.
func (l *lostPaths) descendants(h *History) []bool {
	reached := make([]bool, len(h.entries)+1)
	for i, e := range h.entries {
		for _, operand := range h.edges[e.first:e.last] {
			reached[i] = reached[i] || reached[operand] || l.ids[h.entries[operand].id]
		}
		if e.evaluated != 0 {
			for _, x := range l.xs {
				used := x.firstUse.Load() <= e.evaluated && x.lastUse.Load() >= e.oldestUse
				reached[i] = reached[i] || used && e.oldestID <= x.ID && x.ID < e.id
			}
		}
		reached[len(h.entries)] = reached[len(h.entries)] || reached[i] || l.ids[e.id]
	}
	return reached
}
