package graph

import (
	"fmt"
	"slices"
	"strings"
)

// Program is an immutable graph from numbered inputs and scalars to outputs.
type Program struct {
	Nodes   []*Node // operands come before their users
	Outputs []*Node
	Inputs  int
	// Overwrites maps an output to the input whose memory it must end up in.
	// The result is as if every input were read before any is written.
	Overwrites map[int]int
}

// Rewrite returns the program in which each node is replaced by what replace
// makes of it. replace gets a fresh copy whose operands are already replaced.
// Nodes that no output needs any more are dropped.
func (p *Program) Rewrite(replace func(old, n *Node) *Node) *Program {
	return p.withOutputs(p.replaceAll(replace))
}

// replaceAll returns what the outputs were replaced by.
func (p *Program) replaceAll(replace func(old, n *Node) *Node) []*Node {
	replaced := make([]*Node, len(p.Nodes))
	lookUp := func(nodes []*Node) []*Node {
		found := make([]*Node, len(nodes))
		for i, n := range nodes {
			found[i] = replaced[n.Index]
		}
		return found
	}
	for _, old := range p.Nodes {
		n := old.Spec().copied(old, lookUp(old.In))
		replaced[old.Index] = replace(old, n)
		old.Origin().attribute(replaced[old.Index], n.ID)
	}
	return lookUp(p.Outputs)
}

// MapOutputs returns a copy of p in which each output is replaced by what replace makes of it.
func (p *Program) MapOutputs(replace func(i int, n *Node) *Node) *Program {
	outputs := p.replaceAll(func(_, n *Node) *Node { return n })
	for i, n := range outputs {
		start := NextID()
		outputs[i] = replace(i, n)
		n.Origin().attribute(outputs[i], start)
	}
	return p.withOutputs(outputs)
}

// Hoist returns a copy of p that starts with the count nodes that some need, themselves included.
func (p *Program) Hoist(some []*Node) (hoisted *Program, count int) {
	needed := make([]bool, len(p.Nodes))
	for _, n := range some {
		needed[n.Index] = true
	}
	var first, rest []*Node
	for i, n := range slices.Backward(p.Nodes) {
		if !needed[i] {
			rest = append(rest, n)
			continue
		}
		first = append(first, n)
		for _, operand := range n.In {
			needed[operand.Index] = true
		}
	}
	reordered := Program{Nodes: slices.Concat(rest, first), Outputs: p.Outputs}
	slices.Reverse(reordered.Nodes)
	return p.withOutputs(reordered.replaceAll(func(_, n *Node) *Node { return n })), len(first)
}

// withOutputs numbers the nodes that outputs need, which no other program may hold.
func (p *Program) withOutputs(outputs []*Node) *Program {
	const seen = -1
	nodes := make([]*Node, 0, len(p.Nodes))
	visit := func(in []*Node) {
		for _, n := range in {
			if n.Index != seen {
				n.Index, nodes = seen, append(nodes, n)
			}
		}
	}
	visit(outputs)
	for i := 0; i < len(nodes); i++ {
		visit(nodes[i].In)
	}
	slices.SortFunc(nodes, byID)
	for i, n := range nodes {
		n.Index = int32(i)
	}
	return &Program{Nodes: nodes, Outputs: outputs, Inputs: p.Inputs, Overwrites: p.Overwrites}
}

// Uses counts, for each node, the operands and outputs that refer to it.
func (p *Program) Uses() []int {
	uses := make([]int, len(p.Nodes))
	for _, n := range p.Nodes {
		for _, operand := range n.In {
			uses[operand.Index]++
		}
	}
	for _, n := range p.Outputs {
		uses[n.Index]++
	}
	return uses
}

// Verify checks that p is ordered and that every node obeys its op's rule.
func (p *Program) Verify() error {
	for i, n := range p.Nodes {
		for _, operand := range n.In {
			if int(n.Index) != i || operand.Index >= n.Index || p.Nodes[operand.Index] != operand {
				return fmt.Errorf("node %d is out of order", i)
			}
		}
		again, err := New(n.Spec(), n.In...)
		if err != nil {
			return fmt.Errorf("node %d (%v): %w", i, n.Op, err)
		}
		if again.DType != n.DType || !slices.Equal(again.Shape, n.Shape) {
			return fmt.Errorf("node %d (%v) is %v%v but should be %v%v", i, n.Op, n.DType, n.Shape, again.DType, again.Shape)
		}
	}
	return nil
}

func (p *Program) String() string {
	var text strings.Builder
	list := func(nodes []*Node) {
		for _, n := range nodes {
			fmt.Fprintf(&text, " %%%d", n.Index)
		}
	}
	for i, n := range p.Nodes {
		fmt.Fprintf(&text, "%%%d %v%v = %v", i, n.DType, n.Shape, n.Op)
		list(n.In)
		if n.Op == Const {
			fmt.Fprintf(&text, " %v", n.Bits.Float(n.DType))
		} else if len(n.Attr) > 0 {
			fmt.Fprintf(&text, " %v", n.Attr)
		}
		text.WriteByte('\n')
	}
	text.WriteString("return")
	list(p.Outputs)
	return text.String()
}
