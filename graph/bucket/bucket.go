package bucket

import (
	"slices"

	"github.com/weft/weft/graph"
)

// Trace is a program, with the values of its scalars.
type Trace struct {
	*graph.Program
	Scalars []graph.Bits
}

// Widen returns a trace with wide's shapes that computes what wanted does, or false if the two are too unlike.
// An input that is smaller in wanted may be given at that size. What varies is learnt from a third trace, near, so
// that the program is the same whatever is wanted, even if that is wide itself.
func Widen(wanted, wide, near Trace) (Trace, bool) {
	w := &widener{traces: [3]Trace{wanted, wide, near}, layouts: make([]layout, len(wide.Nodes)), slots: map[scalar]int{}}
	if !w.alike() {
		return Trace{}, false
	}
	p := wide.Rewrite(func(old, n *graph.Node) *graph.Node {
		if w.failed {
			return n
		}
		// A length that happens to be 1 in only some of the programs may be broadcast in only those.
		x := w.widen(step{w, int(old.Index), n})
		if x.Node == nil || !slices.EqualFunc(x.layout, w.shape(int(old.Index)), func(a axis, length number) bool { return a.length() == length }) {
			w.failed = true
			return n
		}
		w.layouts[old.Index] = x.layout
		return x.Node
	})
	if w.failed {
		return Trace{}, false
	}
	p = p.MapOutputs(func(i int, n *graph.Node) *graph.Node {
		at := int(wide.Outputs[i].Index)
		if from := w.layouts[at].flat(); len(from.digits) > 1 {
			return w.moved(n, from, plain(from.length()), constantRun(w.shape(at)), n.Shape)
		}
		return n
	})
	p.Overwrites = wanted.Overwrites
	return Trace{p, w.scalars}, true
}

type widener struct {
	traces  [3]Trace
	layouts []layout // by node
	slots   map[scalar]int
	scalars []graph.Bits
	failed  bool
}

type scalar struct {
	dtype  graph.DType
	values [3]graph.Bits
}

func (w *widener) scalar(d graph.DType, values [3]graph.Bits) *graph.Node {
	slot, known := w.slots[scalar{d, values}]
	if !known {
		slot = len(w.scalars)
		w.slots[scalar{d, values}], w.scalars = slot, append(w.scalars, values[actual])
	}
	return graph.Make(graph.Spec{Op: graph.Scalar, DType: d, Attr: []int{slot}})
}

// alike reports whether the programs differ only in numbers, the wanted arrays fit, and no Var that is written varies.
func (w *widener) alike() bool {
	sameNodes := func(a, b []*graph.Node) bool {
		return slices.EqualFunc(a, b, func(x, y *graph.Node) bool { return x.Index == y.Index })
	}
	wanted, wide := w.traces[actual], w.traces[large]
	for _, t := range w.traces {
		if t.Inputs != wide.Inputs || !sameNodes(t.Outputs, wide.Outputs) || !slices.EqualFunc(t.Nodes, wide.Nodes, func(x, y *graph.Node) bool {
			return x.Op == y.Op && x.DType == y.DType && len(x.Shape) == len(y.Shape) && len(x.Attr) == len(y.Attr) && sameNodes(x.In, y.In)
		}) {
			return false
		}
	}
	for i, n := range wide.Nodes {
		shape := w.shape(i)
		if slices.ContainsFunc(shape, func(length number) bool { return length[actual] > length[large] }) ||
			slices.ContainsFunc(shape, number.varies) && slices.ContainsFunc(shape, func(length number) bool { return slices.Contains(length[:], 0) }) ||
			n.Op == graph.Custom {
			return false
		}
	}
	for output := range wanted.Overwrites {
		if slices.ContainsFunc(w.shape(int(wide.Outputs[output].Index)), number.varies) {
			return false
		}
	}
	return true
}

func (w *widener) numbers(node int, of func(*graph.Node) []int) []number {
	all := make([]number, len(of(w.traces[large].Nodes[node])))
	for k, t := range w.traces {
		for i, v := range of(t.Nodes[node]) {
			all[i][k] = v
		}
	}
	return all
}

func (w *widener) shape(node int) []number {
	return w.numbers(node, func(n *graph.Node) []int { return n.Shape })
}
