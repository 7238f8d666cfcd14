package kernels

import (
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
)

// Lower returns the nest of a Loop, Tiled or Flash group, or of a Patch.
func Lower(g *plan.Group) *Nest {
	l := lowering{
		builder: newBuilder(g.Space),
		members: map[*graph.Node]*Value{}, stored: map[*graph.Node]plan.Place{}, done: map[element]*Value{},
	}
	if g.IsPatch() {
		l.patch(g)
		return l.Nest
	}
	for _, array := range g.Reads {
		l.stored[array.Node] = array.Place
	}
	if g.Kind == plan.Flash {
		return l.flash(g)
	}
	l.storedOperands = g.IsPipelined()
	for _, n := range g.Members {
		if n.Op == graph.ColumnSums {
			x := n.In[0]
			l.members[n], l.Width = l.value(x, l.Index.Unflatten(g.Space.Offset(l.Index, x.Size()), x.Shape)), x.Shape[1]
			continue
		}
		l.members[n] = l.member(n, l.Index.Unflatten(g.Space.Offset(l.Index, n.Size()), n.Shape))
	}
	for _, array := range g.Writes {
		if array.Node.Op == graph.ColumnSums {
			l.Sums = append(l.Sums, Store{Buffer: l.buffer(array), Value: l.members[array.Node]})
			continue
		}
		size := array.Node.Size()
		l.Stores = append(l.Stores, Store{l.buffer(array), g.Space.Offset(l.Index, size), l.members[array.Node], size > l.Rows})
	}
	return l.Nest
}

type lowering struct {
	*builder
	members map[*graph.Node]*Value
	stored  map[*graph.Node]plan.Place
	done    map[element]*Value
	// storedOperands is whether a matmul's operands are no part of the nest.
	storedOperands bool
}

type element struct {
	node *graph.Node
	at   string
}

func (l *lowering) member(n *graph.Node, at index.Position) *Value {
	b := l.Index
	switch n.Op {
	case graph.Scan:
		return l.combine(Scan, n, l.value(n.In[0], plan.OperandPosition(b, n)))
	case graph.Segment:
		return l.combine(Reduce, n, l.segment(n, at))
	case graph.MatMul, graph.Conv:
		l.Product = plan.ProductOf(n)
		for i, operand := range n.In {
			if !l.storedOperands {
				l.Operands[i] = l.widen(l.value(operand, b.Unflatten(b.Var(plan.Left+i, operand.Size()), operand.Shape)))
			}
		}
		return l.cast(l.add(Value{Kind: Product, DType: graph.Widened(n.DType), PerRow: true}), n.DType)
	}
	return l.expand(n, at)
}

// segment sets Count, and returns the term that a Segment takes at the current column.
func (l *lowering) segment(n *graph.Node, at index.Position) *Value {
	integer := func(op graph.Op, a, b *Value) *Value { return l.compute(op, graph.Int64, a, b) }
	constant := func(v int) *Value { return l.constant(graph.Int64, graph.Bits(v)) }
	element := func(x *graph.Node, position *Value) *Value {
		at, axis := slices.Clone(at), n.Attr[0]
		at[axis] = l.index(position, x.Shape[axis])
		return l.value(x, at)
	}
	bounds := plan.SegmentBounds(l.Index, n, at)
	start, end := l.value(n.In[1], bounds), l.value(n.In[2], bounds)
	position := integer(graph.Add, start, l.position(l.Index.Var(plan.Col, l.Cols)))
	l.Count, l.Alike = integer(graph.Sub, end, start), 1
	for axis := len(at) - 1; axis > n.Attr[0] && n.In[1].Shape[axis] == 1; axis-- {
		l.Alike *= n.Shape[axis]
	}
	totals, shift := plan.SegmentChunk(n)
	if totals == nil {
		return element(n.In[0], position)
	}
	// The columns step over the whole chunks and then, past the end, take their totals.
	below := func(a, b, then, otherwise *Value) *Value {
		return l.compute(graph.Where, then.DType, l.compute(graph.Less, graph.Bool, a, b), then, otherwise)
	}
	first := integer(graph.Shr, integer(graph.Add, start, constant(1<<shift-1)), constant(shift))
	chunks := integer(graph.Max, integer(graph.Sub, integer(graph.Shr, end, constant(shift)), first), constant(0))
	skipped := integer(graph.Shl, chunks, constant(shift))
	position = below(position, integer(graph.Shl, first, constant(shift)), position, integer(graph.Add, position, skipped))
	l.Count = integer(graph.Add, integer(graph.Sub, l.Count, skipped), chunks)
	return below(position, end, element(n.In[0], position), element(totals, integer(graph.Add, first, integer(graph.Sub, position, end))))
}

func (l *lowering) combine(kind Kind, n *graph.Node, x *Value) *Value {
	x = l.widen(x)
	return l.cast(l.add(Value{Kind: kind, Op: n.Combiner(), DType: x.DType, In: []*Value{x}}), n.DType)
}

// value returns n's element. The planner has made sure that a member is wanted only at its own position.
func (l *lowering) value(n *graph.Node, at index.Position) *Value {
	if v, ok := l.members[n]; ok {
		return v
	}
	key := element{n, at.Key()}
	v, ok := l.done[key]
	if ok {
		return v
	}
	if place, isStored := l.stored[n]; isStored {
		v = l.load(plan.Stored{Node: n, Place: place}, at)
	} else {
		v = l.expand(n, at)
	}
	l.done[key] = v
	return v
}

// expand computes n's element from its operands. Under a Pad or Concat the
// position may be outside n; the result is then meaningless, and is not chosen.
func (l *lowering) expand(n *graph.Node, at index.Position) *Value {
	b := l.Index
	switch n.Op {
	case graph.Const:
		return l.constant(n.DType, n.Bits)
	case graph.Scalar:
		return l.scalar(n.DType, n.Attr[0])
	case graph.Iota:
		return l.position(at[0])
	case graph.Detach, graph.After:
		return l.value(n.In[0], at)
	case graph.Pad:
		source := n.Source(b, at, 0)
		bounds := slices.DeleteFunc(boundsOf(source, n.In[0].Shape), func(bound Bound) bool {
			return !padded(n, source, bound)
		})
		return l.choose(bounds, func() *Value { return l.value(n.In[0], source) }, l.constant(n.DType, 0))
	case graph.Concat:
		v := l.constant(n.DType, 0)
		for i, operand := range n.In {
			source := n.Source(b, at, i)
			v = l.choose([]Bound{{source[n.Attr[0]], operand.Shape[n.Attr[0]]}}, func() *Value { return l.value(operand, source) }, v)
		}
		return v
	case graph.Gather:
		source, axis := n.Source(b, at, 0), n.Attr[0]
		source[axis] = l.index(l.value(n.In[1], n.Source(b, at, 1)), n.In[0].Shape[axis])
		return l.value(n.In[0], source)
	}
	switch n.Op.Class() {
	case graph.View:
		return l.value(n.In[0], n.Source(b, at, 0))
	case graph.Reduction:
		return l.combine(Reduce, n, l.value(n.In[0], plan.OperandPosition(b, n)))
	}
	operands := make([]*Value, len(n.In))
	for i, operand := range n.In {
		operands[i] = l.value(operand, at)
	}
	switch n.Op {
	case graph.Cast:
		return l.cast(operands[0], n.DType)
	case graph.Where, graph.Bitcast:
		return l.compute(n.Op, n.DType, operands...)
	}
	for i, v := range operands {
		operands[i] = l.widen(v)
	}
	return l.cast(l.compute(n.Op, graph.Widened(n.DType), operands...), n.DType)
}

// padded reports whether a bound is for an axis that n pads.
func padded(n *graph.Node, source index.Position, bound Bound) bool {
	for axis, length := range n.In[0].Shape {
		if length != n.Shape[axis] && bound == (Bound{source[axis], length}) {
			return true
		}
	}
	return false
}

func boundsOf(at index.Position, shape graph.Shape) []Bound {
	bounds := make([]Bound, len(at))
	for axis, e := range at {
		bounds[axis] = Bound{e, shape[axis]}
	}
	return bounds
}

func (l *lowering) load(array plan.Stored, at index.Position) *Value {
	n := array.Node
	bounds, possible := Undecided(boundsOf(at, n.Shape))
	if !possible {
		return l.constant(n.DType, 0)
	}
	return l.add(Value{Kind: Load, DType: n.DType, Slot: l.buffer(array), Offset: l.Index.Flatten(at, n.Shape), Bounds: bounds})
}
