package graph

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"
)

// Recording is what an evaluation needs from the live graph.
type Recording struct {
	// Key is equal for two recordings exactly when their Programs are.
	Key     []byte
	Inputs  []Source
	Scalars []Bits
	Checks  []*Node // in the order that Guard numbers them

	walk
	outputs []int32 // positions
	slots   map[scalarKey]int
	afresh  bool
}

var recordings = sync.Pool{New: func() any { return &Recording{slots: map[scalarKey]int{}} }}

// Release lets a later recording reuse r's memory, that of its fields included. It is optional.
func (r *Recording) Release() {
	r.reset()
	clear(r.Inputs)
	clear(r.Checks)
	clear(r.slots)
	r.Key, r.Inputs, r.Scalars, r.Checks = r.Key[:0], r.Inputs[:0], r.Scalars[:0], r.Checks[:0]
	recordings.Put(r)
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
	return record(asMade, outputs, oldest, unused, false)
}

// RecordAfresh is Record for a graph that a loop may build again and again. Where
// a slice looks like one batch of many, its start is a scalar, so that the next has the same Key.
func RecordAfresh(outputs []*Node, unused ...*Node) *Recording {
	return record(asMade, outputs, 0, unused, true)
}

// Outline is Record for comparing graphs, whatever order their nodes were made in. It has no Program.
func Outline(outputs []*Node, oldest uint64) *Recording {
	return record(byStructure, outputs, oldest, nil, false)
}

func record(listed order, outputs []*Node, oldest uint64, unused []*Node, afresh bool) *Recording {
	r := recordings.Get().(*Recording)
	r.from(append(slices.Clip(outputs), unused...), listed, func(n *Node) bool { return n.result.Load() != nil || n.ID < oldest })
	r.outputs, r.afresh = r.roots[:len(outputs)], afresh
	key := binary.AppendUvarint(r.Key, uint64(len(r.steps)))
	for _, s := range r.steps {
		n := s.node
		if s.data != nil || n.ID < oldest {
			key = appendList(append(key, byte(Input), byte(n.DType)), n.Shape)
			r.Inputs = append(r.Inputs, Source{n, s.data})
			continue
		}
		key = appendList(append(key, byte(n.Op), byte(n.DType)), s.in)
		if r.isBatch(s) {
			key = appendList(appendList(key, n.Shape), []int{r.slot(Int64, Bits(n.Attr[0]))})
		} else if n.Op.Class() != Pointwise { // whose operands say the rest
			key = appendList(appendList(key, n.Shape), n.Attr)
		}
		switch n.Op {
		case Const:
			key = binary.AppendUvarint(key, uint64(n.Bits))
		case Scalar:
			key = binary.AppendUvarint(key, uint64(r.slot(n.DType, n.Bits)))
		case Check:
			r.Checks = append(r.Checks, n)
		case Custom:
			key = fmt.Appendf(key, "%#v", n.Aux)
		}
	}
	r.Key = appendList(key, r.outputs)
	return r
}

func appendList[T int | int32](key []byte, numbers []T) []byte {
	key = binary.AppendUvarint(key, uint64(len(numbers)))
	for _, v := range numbers {
		key = binary.AppendUvarint(key, uint64(v))
	}
	return key
}

// slot gives equal scalars one argument, so that what is computed from them can be shared.
func (r *Recording) slot(d DType, v Bits) int {
	key := scalarKey{d, v}
	slot, ok := r.slots[key]
	if !ok {
		slot = len(r.Scalars)
		r.slots[key], r.Scalars = slot, append(r.Scalars, v)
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
	isExposed := func(position int32) bool { return exposed[position] }
	for i, s := range r.steps {
		exposed[i] = s.node.Op == Check || suspect(s.data) || slices.ContainsFunc(s.in, isExposed)
	}
	outputs := make([]bool, len(r.outputs))
	for i, position := range r.outputs {
		outputs[i] = exposed[position]
	}
	return outputs
}

// Program copies the recorded graph. The copy holds no data and no user's function.
func (r *Recording) Program() *Program {
	copies, inputs := make([]*Node, len(r.steps)), 0
	lookUp := func(positions []int32) []*Node {
		found := make([]*Node, len(positions))
		for i, position := range positions {
			found[i] = copies[position]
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
			spec.Attr, spec.Bits = []int{r.slot(spec.DType, spec.Bits)}, 0
		case spec.Op != Custom:
			spec.Aux = nil
		}
		in := lookUp(s.in)
		if r.isBatch(s) {
			line := Line(len(spec.Shape), 0, spec.Shape[0])
			start := Make(Spec{Op: Scalar, DType: Int64, Attr: []int{r.slot(Int64, Bits(spec.Attr[0]))}})
			spec.Op, spec.Attr, in = Gather, []int{0}, append(in, Map(Add, Positions(line, 0), start.BroadcastScalar(line)))
		}
		copies[i] = spec.copied(s.node, in)
	}
	return (&Program{Nodes: copies, Inputs: inputs}).withOutputs(lookUp(r.outputs))
}

// isBatch reports whether a step takes a small run of its operand's first axis, and all of the others.
func (r *Recording) isBatch(s step) bool {
	const fewestBatches = 4
	n := s.node
	if !r.afresh || n.Op != Slice || len(s.in) == 0 || len(n.Shape) == 0 || n.Size() == 0 {
		return false
	}
	from := r.steps[s.in[0]].node.Shape
	return n.Attr[0] > 0 && fewestBatches*n.Shape[0] <= from[0] && slices.Equal(n.Shape[1:], from[1:]) && n.Attr[1] == 1 && slices.Min(n.Attr) >= 0
}

// Settle gives the first outputs the values in data, which were computed at where.
// One that already has a value of that type keeps it, and it replaces the one in data.
func Settle[T any](r *Recording, data []T, where fmt.Stringer) {
	past, positions := r.history(r.outputs[:len(data)], where)
	liveGraph.Lock()
	defer liveGraph.Unlock()
	for i, v := range data {
		n := r.nodes[r.outputs[i]]
		n.result.CompareAndSwap(nil, &result{v, pastRef{past, positions[r.outputs[i]]}})
		if settled, ok := n.Data().(T); ok {
			data[i] = settled
		}
	}
}

// Forget drops the operands of settled nodes, so that their memory can be reused.
func Forget(nodes ...*Node) {
	liveGraph.Lock()
	defer liveGraph.Unlock()
	for _, n := range nodes {
		clear(n.In) // they may be part of n
		n.In = nil
	}
}
