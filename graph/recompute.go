package graph

import "slices"

// recomputation is the Aux of a Hook that Recomputed made.
type recomputation struct {
	grad GradFunc
	// hides reports whether a node is inside, where grad cannot reach it.
	hides func(*Node) bool
}

// dependsOn is differentiable, but also true of the original value behind a recomputation.
func (n *Node) dependsOn(operand *Node, i int) bool {
	if _, recomputed := n.Aux.(recomputation); recomputed {
		return n.DType.IsFloat()
	}
	return n.differentiable(operand, i)
}

// hookGrads returns the gradient, or nil, for each operand of a Hook, on the way to xs.
func hookGrads(g, hook *Node, in, xs []*Node) ([]*Node, error) {
	grad, _ := hook.Aux.(GradFunc)
	if r, recomputed := hook.Aux.(recomputation); recomputed {
		if grad = r.grad; slices.ContainsFunc(xs, r.hides) {
			return append([]*Node{g}, make([]*Node, len(in)-1)...), nil
		}
	}
	grads, err := grad(g, hook, in[1:])
	return append([]*Node{nil}, grads...), err
}

// Recomputed returns y with a gradient that rebuilds the nodes from ID start on,
// once the gradient of y is there, and differentiates the rebuilt ones. The
// originals are then not needed for long.
func Recomputed(y *Node, start uint64) *Node {
	isBoundary := func(s step) bool { return len(s.in) == 0 }
	var w walk
	w.from([]*Node{y}, asMade, func(n *Node) bool { return n.ID < start })
	var inputs []*Node
	var positions []int
	for i, s := range w.steps {
		if isBoundary(s) && s.node.DType.IsFloat() && (s.node.ID < start || s.data != nil) {
			inputs, positions = append(inputs, s.node), append(positions, i)
		}
	}
	grad := func(g, _ *Node, inputs []*Node) ([]*Node, error) {
		rebuilt, delayed := make([]*Node, len(w.steps)), make([]*Node, 0, len(inputs))
		for i, s := range w.steps {
			switch n := s.node; {
			case len(delayed) < len(inputs) && positions[len(delayed)] == i:
				rebuilt[i] = Make(Spec{Op: After}, inputs[len(delayed)], g)
				delayed = append(delayed, rebuilt[i])
			case isBoundary(s):
				rebuilt[i] = n
			default:
				in := make([]*Node, len(s.in))
				for j, operand := range s.in {
					in[j] = rebuilt[operand]
				}
				rebuilt[i] = n.Spec().copied(n, in)
			}
		}
		return Grad([]*Node{rebuilt[len(rebuilt)-1]}, []*Node{g}, delayed)
	}
	hides := func(n *Node) bool {
		_, walked := w.find(n)
		return walked && !slices.Contains(inputs, n)
	}
	return Make(Spec{Op: Hook, Aux: recomputation{grad, hides}}, append([]*Node{y}, inputs...)...)
}
