package plan

import (
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
)

// Share says where in a Part one result of a Flash lies. Its last axis is contiguous.
type Share struct {
	Result  int
	Offset  int
	Strides [3]int // of the batch, the heads and the positions
}

// SharesOf returns the results that a Part holds.
func SharesOf(part *graph.Node) (shares []Share) {
	for attr := range slices.Chunk(part.Attr, 5) {
		shares = append(shares, Share{attr[0], attr[1], [3]int(attr[2:])})
	}
	return shares
}

// home is an array that a Flash writes results into.
type home struct {
	node   *graph.Node // what it stands for in the old program, if anything
	spec   graph.Spec  // of its Part
	result graph.Shape // of its first result
	made   *graph.Node
}

func denseHome(result int, d graph.DType, shape graph.Shape) *home {
	attr := []int{result, 0, shape[1:].Size(), shape[2:].Size(), shape[3]}
	return &home{spec: graph.Spec{Op: graph.Part, DType: d, Shape: shape, Attr: attr}, result: shape}
}

func (h *home) part(flash *graph.Node) *graph.Node {
	if h.made == nil {
		h.made = graph.Make(h.spec, flash)
	}
	return h.made
}

// view returns the only result that h holds, in that result's own shape.
func (h *home) view(flash *graph.Node) *graph.Node {
	strides, order := SharesOf(h.part(flash))[0].Strides, []int{0, 1, 2, 3}
	slices.SortStableFunc(order[:3], func(a, b int) int { return strides[b] - strides[a] })
	shape, back := make(graph.Shape, 4), make([]int, 4)
	for i, axis := range order {
		shape[i], back[axis] = h.result[axis], i
	}
	return h.made.Reshape(shape).Permute(back)
}

// moved is where, in some view, the element of a result is whose position is the variables 0 to 3.
type moved struct {
	result *graph.Node
	at     index.Position
}

// findHomes follows each result that isFused through the transposes, reshapes and joins that are its only use, so
// that it can be written as they would leave it. It maps those results, and the views that they become, to their homes.
func findHomes(p *graph.Program, isFused func(*graph.Node) bool) map[*graph.Node]*home {
	b, uses := index.NewBuilder(), p.Uses()
	contents, homes := map[*graph.Node][]moved{}, map[*graph.Node]*home{}
	for _, n := range p.Nodes {
		switch {
		case isFused(n):
			at := make(index.Position, len(n.Shape))
			for axis, length := range n.Shape {
				at[axis] = b.Var(axis, length)
			}
			contents[n] = []moved{{n, at}}
		case n.Op != graph.Permute && n.Op != graph.Reshape && n.Op != graph.Concat || slices.ContainsFunc(n.In, func(x *graph.Node) bool {
			return contents[x] == nil || uses[x.Index] > 1 || passOf(contents[x][0].result) != passOf(contents[n.In[0]][0].result)
		}):
			continue
		default:
			for i, x := range n.In {
				for _, m := range contents[x] {
					contents[n] = append(contents[n], moved{m.result, destination(b, n, m.at, i)})
				}
			}
		}
		if h := homeIn(b, n, contents[n]); h != nil {
			for _, m := range contents[n] {
				homes[m.result] = h
			}
		}
	}
	for _, n := range p.Nodes {
		if h := homes[n]; h != nil {
			homes[h.node] = h
		}
	}
	return homes
}

// destination is the inverse of Source, for a Permute, Reshape or Concat.
func destination(b *index.Builder, n *graph.Node, from index.Position, i int) index.Position {
	at := slices.Clone(from)
	switch n.Op {
	case graph.Reshape:
		return b.Unflatten(b.Flatten(from, n.In[0].Shape), n.Shape)
	case graph.Concat:
		at[n.Attr[0]] = b.Shift(at[n.Attr[0]], n.Attr[1+i])
	default:
		for axis, source := range n.Attr {
			at[axis] = from[source]
		}
	}
	return at
}

// homeIn returns n as a home, or nil unless each of its contents is strided there, with whole rows.
func homeIn(b *index.Builder, n *graph.Node, contents []moved) *home {
	h := &home{node: n, spec: graph.Spec{Op: graph.Part, DType: n.DType, Shape: n.Shape}, result: contents[0].result.Shape}
	for _, m := range contents {
		offset, row := b.Flatten(m.at, n.Shape), m.result.Shape[3]
		strides := [4]int{3: 1}
		for _, t := range offset.Terms {
			if t.Atom.Kind != index.Variable {
				return nil
			}
			strides[t.Atom.Name] = t.Scale
		}
		if strides[3] != 1 || !b.MulAdd(b.Var(3, row), -1, offset).MultipleOf(index.GCD(row, 8)) {
			return nil
		}
		h.spec.Attr = append(h.spec.Attr, resultOf(m.result), offset.Offset, strides[0], strides[1], strides[2])
	}
	return h
}
