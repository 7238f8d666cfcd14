package graph

// Recomputed returns y with a gradient that rebuilds the nodes from ID start on,
// once the gradient of y is there, and differentiates the rebuilt ones. The
// originals are then not needed for long.
func Recomputed(y *Node, start uint64) *Node {
	isBoundary := func(s step) bool { return s.node.ID < start || s.in == nil }
	w := walkFrom([]*Node{y}, isBoundary)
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
					in[j] = rebuilt[w.position[operand]]
				}
				rebuilt[i] = n.Spec().node(in)
			}
		}
		return Grad([]*Node{rebuilt[len(rebuilt)-1]}, []*Node{g}, delayed)
	}
	return Make(Spec{Op: Hook, Aux: GradFunc(grad)}, append([]*Node{y}, inputs...)...)
}
