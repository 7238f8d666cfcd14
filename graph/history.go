package graph

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
)

// History is the little that is kept of an evaluated graph: enough to tell that
// a gradient would have needed it, and nothing that holds memory on a device.
//
// It is exact for the evaluation itself, and for those before it up to maxLinked
// nodes. Beyond that it keeps only ranges of node IDs and of evaluation numbers, so it
// stays small and may refuse a gradient that was whole, but never allows a partial one.
type History struct {
	where   fmt.Stringer
	number  uint64
	entries []pastNode
	only    [1]pastNode // holds entries if there is just one, as for most compiled calls
	edges   []int32
	linked  int      // bounds the entries of the earlier histories that this one keeps alive
	latest  *History // the last of those to be counted
}

const maxLinked = 4096

type pastNode struct {
	id          uint64
	first, last int32 // its differentiable operands, as a range of edges
	// Bounds on all that it descends from, and, if it was already evaluated, when that was.
	oldestID, oldestUse, evaluated uint64
	earlier                        pastRef // of that evaluation, if there was room
}

// pastRef is a node's place in a History.
type pastRef struct {
	*History
	position int32
}

// everything is the position of a value that may depend on every entry.
const everything = -1

var evaluations atomic.Uint64

// history summarises the evaluation at where of the steps at outputs, and gives each step's position in it.
func (w *walk) history(outputs []int32, where fmt.Stringer) (*History, []int32) {
	kept, positions, count, edges := w.sources(outputs), make([]int32, len(w.steps)), int32(0), 0
	for p, s := range w.steps {
		if kept[p] {
			positions[p], count, edges = count, count+1, edges+len(s.in)
		}
	}
	h := &History{where: where, number: evaluations.Add(1), entries: make([]pastNode, 0, count), edges: make([]int32, 0, edges)}
	for p, s := range w.steps {
		if !kept[p] {
			continue
		}
		e := h.add(s.node, s.history)
		for i, operand := range s.in {
			if w.passes(s, i) {
				position := positions[operand]
				h.edges = append(h.edges, position)
				e.oldestID, e.oldestUse = min(e.oldestID, h.entries[position].oldestID), min(e.oldestUse, h.entries[position].oldestUse)
			}
		}
		e.last = int32(len(h.edges))
	}
	return h, positions
}

// NewHistory describes values that were computed at where, in some way, from evaluated sources.
func NewHistory(where fmt.Stringer, sources []*Node) *History {
	h := &History{where: where, number: evaluations.Add(1)}
	h.entries = slices.Grow(h.only[:0], len(sources))
	for _, n := range sources {
		if n.DType.IsFloat() {
			h.add(n, cmp.Or(n.result.Load(), &pending).history)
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
		e.evaluated, e.earlier = earlier.number, h.link(earlier)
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

func (h *History) link(earlier pastRef) pastRef {
	if earlier.History != h.latest {
		linked := h.linked + len(earlier.entries) + 1 + earlier.linked
		if linked > maxLinked {
			return pastRef{}
		}
		h.linked, h.latest = linked, earlier.History
	}
	return earlier
}

// lostPaths finds evaluated nodes whose dropped operands led to one of xs.
type lostPaths struct {
	xs      []*Node
	ids     map[uint64]bool
	reached map[*History][]bool
}

func (l *lostPaths) check(ref pastRef) error {
	if ref.History != nil && l.reaches(ref) {
		return fmt.Errorf("the gradient passes through a value whose history was dropped when it was computed at %v; "+
			"take the gradient before that, or inside one step, or Detach the value if it is meant as a constant", ref.where)
	}
	return nil
}

func (l *lostPaths) reaches(ref pastRef) bool {
	reached, ok := l.reached[ref.History]
	if !ok {
		reached = l.descendants(ref.History)
		l.reached[ref.History] = reached
	}
	if ref.position == everything {
		return reached[len(ref.entries)]
	}
	return reached[ref.position]
}

// mayDescend reports whether the bounds of an entry that was already evaluated admit one of xs.
func (l *lostPaths) mayDescend(e pastNode) bool {
	return slices.ContainsFunc(l.xs, func(x *Node) bool {
		return e.oldestID <= x.ID && x.ID < e.id && x.firstUse.Load() <= e.evaluated && x.lastUse.Load() >= e.oldestUse
	})
}

// descendants marks the entries that descend from one of xs, and last, whether any is or descends from one.
func (l *lostPaths) descendants(h *History) []bool {
	reached := make([]bool, len(h.entries)+1)
	for i, e := range h.entries {
		for _, operand := range h.edges[e.first:e.last] {
			reached[i] = reached[i] || reached[operand] || l.ids[h.entries[operand].id]
		}
		if !reached[i] && e.evaluated != 0 && l.mayDescend(e) {
			reached[i] = e.earlier.History == nil || l.reaches(e.earlier)
		}
		reached[len(h.entries)] = reached[len(h.entries)] || reached[i] || l.ids[e.id]
	}
	return reached
}
