package graph

import (
	"cmp"
	"slices"
)

// walk is a part of the live graph at one instant. Its memory can be used again after reset.
type walk struct {
	steps []step
	roots []int32 // positions among steps

	edges         []int32 // holds the steps' operands
	nodes, recent []*Node // scratch space
}

type step struct {
	node *Node
	in   []int32 // positions; empty where the walk stopped
	*result
}

// order is how a walk lists its steps.
type order bool

const (
	asMade      order = true  // so operands come before their users
	byStructure order = false // whatever order the nodes were made in
)

// from visits roots and their operands, but not those of a node that stop accepts.
func (w *walk) from(roots []*Node, listed order, stop func(*Node) bool) {
	liveGraph.Lock()
	defer liveGraph.Unlock()
	nodes, edges := w.nodes, len(roots)
	visit := func(found []*Node) {
		for _, n := range found {
			// An Index left by another walk points past the end, or at another node.
			if uint(n.Index) >= uint(len(nodes)) || nodes[n.Index] != n {
				n.Index, nodes = int32(len(nodes)), append(nodes, n)
			}
		}
	}
	visit(roots)
	for i := 0; i < len(nodes); i++ {
		if n := nodes[i]; !stop(n) {
			edges += len(n.In)
			visit(n.In)
		}
	}
	if w.nodes = nodes; listed == asMade {
		w.sortNodes()
	}
	w.steps, w.edges = slices.Grow(w.steps, len(nodes))[:len(nodes)], slices.Grow(w.edges, edges)
	w.roots = w.positions(roots)
	for i, n := range nodes {
		s := &w.steps[i]
		if s.node, s.result = n, cmp.Or(n.result.Load(), &pending); !stop(n) {
			s.in = w.positions(n.In)
		}
	}
}

func (w *walk) positions(nodes []*Node) []int32 {
	first := len(w.edges)
	for _, n := range nodes {
		w.edges = append(w.edges, n.Index)
	}
	return w.edges[first:]
}

// sortNodes orders and numbers the nodes by ID. Most were made in one burst, so those are placed with no comparisons.
func (w *walk) sortNodes() {
	var newest uint64
	for _, n := range w.nodes {
		newest = max(newest, n.ID)
	}
	span := 2 * len(w.nodes)
	w.recent = slices.Grow(w.recent[:0], span)[:span]
	sorted := w.nodes[:0]
	for _, n := range w.nodes {
		if age := newest - n.ID; age < uint64(span) {
			w.recent[age] = n
		} else {
			sorted = append(sorted, n)
		}
	}
	slices.SortFunc(sorted, byID)
	for _, n := range slices.Backward(w.recent) {
		if n != nil {
			sorted = append(sorted, n)
		}
	}
	clear(w.recent)
	for i, n := range sorted {
		n.Index = int32(i)
	}
}

func byID(a, b *Node) int { return cmp.Compare(a.ID, b.ID) }

// find returns n's position in a walk that is listed asMade.
func (w *walk) find(n *Node) (position int, walked bool) {
	return slices.BinarySearchFunc(w.nodes, n, byID)
}

// operands appends to nodes those that s had when it was walked.
func (w *walk) operands(nodes []*Node, s step) []*Node {
	for _, position := range s.in {
		nodes = append(nodes, w.nodes[position])
	}
	return nodes
}

// passes reports whether a gradient goes from s to its operand i.
func (w *walk) passes(s step, i int) bool { return s.node.dependsOn(w.nodes[s.in[i]], i) }

// sources marks the steps that a gradient from those at positions would reach.
func (w *walk) sources(positions []int32) []bool {
	reached := make([]bool, len(w.steps))
	for _, p := range positions {
		reached[p] = true
	}
	for p, s := range slices.Backward(w.steps) {
		for i := 0; reached[p] && i < len(s.in); i++ {
			reached[s.in[i]] = reached[s.in[i]] || w.passes(s, i)
		}
	}
	return reached
}

func (w *walk) reset() {
	clear(w.steps)
	clear(w.nodes)
	w.steps, w.roots, w.edges, w.nodes = w.steps[:0], nil, w.edges[:0], w.nodes[:0]
}
