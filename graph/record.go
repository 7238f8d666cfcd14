package graph

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
)

// walk is a part of the live graph at one instant, in the order it was made.
type walk struct {
	steps    []step
	position map[*Node]int32
}

type step struct {
	node    *Node
	in      []*Node // nil where the walk stopped
	data    any
	history pastRef
}

// walkFrom visits roots and their operands, but not those of a step that stop accepts.
func walkFrom(roots []*Node, stop func(step) bool) walk {
	w := explore(roots, stop)
	slices.SortFunc(w.steps, func(a, b step) int { return cmp.Compare(a.node.ID, b.node.ID) })
	for i, s := range w.steps {
		w.position[s.node] = int32(i)
	}
	return w
}

// explore is walkFrom with the steps left in an order that only the graph's structure decides.
func explore(roots []*Node, stop func(step) bool) walk {
	w := walk{steps: make([]step, 0, 4*len(roots)), position: make(map[*Node]int32, 8*len(roots))}
	visit := func(nodes []*Node) {
		for _, n := range nodes {
			if _, seen := w.position[n]; !seen {
				w.position[n] = int32(len(w.steps))
				s := step{n, n.In, n.data, n.history}
				if stop(s) {
					s.in = nil
				}
				w.steps = append(w.steps, s)
			}
		}
	}
	liveGraph.RLock()
	visit(roots)
	for i := 0; i < len(w.steps); i++ {
		visit(w.steps[i].in)
	}
	liveGraph.RUnlock()
	return w
}

// Recording is what an evaluation needs from the live graph.
type Recording struct {
	// Key is equal for two recordings exactly when their Programs are.
	Key     []byte
	Inputs  []Source
	Scalars []Bits
	Checks  []*Node // in the order that Guard numbers them

	walk
	outputs []*Node
	slots   map[scalarKey]int
}

// Source is a node whose operands a Recording does not follow.
type Source struct {
	Node *Node
	Data any
}

type scalarKey struct {
	dtype DType
	bits  Bits
}

// Record collects the nodes that outputs need. Its inputs are the nodes that
// have data, those with an ID below oldest, and unused, needed or not.
func Record(outputs []*Node, oldest uint64, unused ...*Node) *Recording {
	return record(walkFrom, outputs, oldest, unused)
}

// Outline is Record for comparing graphs, whatever order their nodes were made in. It has no Program.
func Outline(outputs []*Node, oldest uint64) *Recording { return record(explore, outputs, oldest, nil) }

func record(walker func([]*Node, func(step) bool) walk, outputs []*Node, oldest uint64, unused []*Node) *Recording {
	isInput := func(s step) bool { return s.data != nil || s.node.ID < oldest }
	r := &Recording{walk: walker(slices.Concat(outputs, unused), isInput), outputs: outputs, slots: map[scalarKey]int{}}
	key := make([]byte, 0, 12*len(r.steps))
	put := func(numbers ...int) {
		key = binary.AppendUvarint(key, uint64(len(numbers)))
		for _, v := range numbers {
			key = binary.AppendVarint(key, int64(v))
		}
	}
	put(len(r.steps))
	for _, s := range r.steps {
		n, op := s.node, s.node.Op
		if isInput(s) {
			op = Input
		}
		key = append(key, byte(op), byte(n.DType))
		put(n.Shape...)
		switch op {
		case Input:
			r.Inputs = append(r.Inputs, Source{n, s.data})
			continue
		case Const:
			key = binary.AppendUvarint(key, uint64(n.Bits))
		case Scalar:
			put(r.slot(n))
		case Check:
			r.Checks = append(r.Checks, n)
		case Custom:
			key = fmt.Appendf(key, "%#v", n.Aux)
		}
		put(n.Attr...)
		key = r.appendPositions(key, s.in)
	}
	r.Key = r.appendPositions(key, outputs)
	return r
}

func (w *walk) appendPositions(key []byte, nodes []*Node) []byte {
	key = binary.AppendUvarint(key, uint64(len(nodes)))
	for _, n := range nodes {
		key = binary.AppendUvarint(key, uint64(w.position[n]))
	}
	return key
}

// slot gives equal scalars one argument, so that what is computed from them can be shared.
func (r *Recording) slot(n *Node) int {
	key := scalarKey{n.DType, n.Bits}
	slot, ok := r.slots[key]
	if !ok {
		slot = len(r.Scalars)
		r.slots[key], r.Scalars = slot, append(r.Scalars, n.Bits)
	}
	return slot
}

// Select returns the recorded nodes that keep accepts, given each with its data.
func (r *Recording) Select(keep func(n *Node, data any) bool) (nodes []*Node) {
	for _, s := range r.steps {
		if keep(s.node, s.data) {
			nodes = append(nodes, s.node)
		}
	}
	return nodes
}

// Exposed reports, for each output, whether it depends on a Check or on an input whose data is suspect.
func (r *Recording) Exposed(suspect func(data any) bool) []bool {
	exposed := make([]bool, len(r.steps))
	isExposed := func(n *Node) bool { return exposed[r.position[n]] }
	for i, s := range r.steps {
		exposed[i] = s.node.Op == Check || suspect(s.data) || slices.ContainsFunc(s.in, isExposed)
	}
	outputs := make([]bool, len(r.outputs))
	for i, n := range r.outputs {
		outputs[i] = isExposed(n)
	}
	return outputs
}

// Program copies the recorded graph. The copy holds no data and no user's function.
func (r *Recording) Program() *Program {
	copies, inputs := make([]*Node, len(r.steps)), 0
	lookUp := func(nodes []*Node) []*Node {
		found := make([]*Node, len(nodes))
		for i, n := range nodes {
			found[i] = copies[r.position[n]]
		}
		return found
	}
	for i, s := range r.steps {
		spec := s.node.Spec()
		switch {
		case inputs < len(r.Inputs) && r.Inputs[inputs].Node == s.node:
			spec = Spec{Op: Input, DType: spec.DType, Shape: spec.Shape, Attr: []int{inputs}}
			inputs++
		case spec.Op == Scalar:
			spec.Attr, spec.Bits = []int{r.slot(s.node)}, 0
		case spec.Op != Custom:
			spec.Aux = nil
		}
		copies[i] = spec.node(lookUp(s.in))
		copies[i].Index = int32(i)
	}
	return &Program{Nodes: copies, Outputs: lookUp(r.outputs), Inputs: inputs}
}

// Settle makes data the value of a node that has none, and returns the value it
// then has. The node must be one of the outputs that past was taken from.
func (r *Recording) Settle(n *Node, data any, past *History) any {
	liveGraph.Lock()
	defer liveGraph.Unlock()
	if n.data == nil {
		n.data, n.history = data, pastRef{past, r.position[n]}
	}
	return n.data
}

// Forget drops the operands of settled nodes, so that their memory can be reused.
func Forget(nodes ...*Node) {
	liveGraph.Lock()
	defer liveGraph.Unlock()
	for _, n := range nodes {
		n.In = nil
	}
}
