package bucket

import (
	"slices"

	"github.com/weft/weft/graph"
)

// step is one node to widen. Its Node is the wide one, with new operands.
type step struct {
	*widener
	number int
	*graph.Node
}

// refused is the result for a node that cannot be widened.
var refused array

func (s step) attributes() []number {
	return s.numbers(s.number, func(n *graph.Node) []int { return n.Attr })
}

func (s step) operands() (all []*array) {
	for i, old := range s.traces[large].Nodes[s.number].In {
		all = append(all, &array{s.In[i], s.layouts[old.Index]})
	}
	return all
}

// remade returns the node with other operands.
func (s step) remade(in []*array, l layout) array {
	for i, x := range in {
		s.In[i] = x.Node
	}
	return array{graph.Make(s.Spec(), s.In...), l}
}

func everyAxis(x *array) (axes []int) {
	for i := range x.layout {
		axes = append(axes, i)
	}
	return axes
}

func (w *widener) widen(s step) array {
	in, attr, shape := s.operands(), s.attributes(), w.shape(s.number)
	result := plainLayout(shape)
	if s.Op.Class() == graph.Leaf {
		return s.leaf(shape)
	}
	if !slices.ContainsFunc(slices.Concat(shape, attr), number.varies) && !slices.ContainsFunc(in, func(x *array) bool { return x.flat().varies() }) &&
		s.Op != graph.Attention && s.Op != graph.AttentionGrad {
		return array{s.Node, result}
	}
	if s.Size() == 0 || slices.ContainsFunc(s.In, func(x *graph.Node) bool { return x.Size() == 0 }) {
		return refused
	}
	switch s.Op {
	case graph.Check:
		return s.check(*in[0], attr)
	case graph.Slice:
		return s.slice(*in[0], attr, shape)
	case graph.Pad:
		return s.pad(*in[0], attr, shape)
	case graph.Concat:
		return s.concat(in, attr, shape)
	}
	if slices.ContainsFunc(attr, number.varies) {
		return refused
	}
	switch s.Op.Class() {
	case graph.Marker:
		return array{s.Node, in[0].layout}
	case graph.Pointwise:
		return s.remade(in, s.alignAllBut(in, -1))
	case graph.Reduction:
		in[0].Node = w.masked(*in[0], s.Combiner().Identity(s.DType), s.Attr...)
		for i, a := range in[0].layout {
			if !slices.Contains(s.Attr, i) {
				result[i] = a
			}
		}
		return s.remade(in, result)
	}
	switch s.Op {
	case graph.Reshape:
		return s.reshape(*in[0], shape)
	case graph.Permute:
		for i, from := range s.Attr {
			result[i] = in[0].layout[from]
		}
	case graph.Broadcast:
		for i, a := range in[0].layout {
			if result[i].uniform = true; a.length() != constant(1) {
				result[i] = a
			}
		}
	case graph.Gather, graph.Scatter:
		return s.indexed(in, result)
	case graph.Scan, graph.Sort:
		return s.ordered(in)
	case graph.MatMul:
		return s.matMul(in, result)
	case graph.Update:
		return s.update(in)
	case graph.Window:
		*in[0] = w.compact(*in[0], everyAxis(in[0])...)
	case graph.Conv:
		return s.conv(in, result)
	case graph.Attention, graph.AttentionGrad:
		return s.attention(in, result)
	default:
		return refused
	}
	return s.remade(in, result)
}

// alignAllBut returns the layout that operands of one rank are given. What it has for the axis left out is the first's.
func (s step) alignAllBut(in []*array, left int) layout {
	l := slices.Clone(in[0].layout)
	for i := range l {
		if i != left {
			l[i] = s.align(in, i)
		}
	}
	return l
}

func (s step) leaf(shape []number) array {
	x := array{s.Node, plainLayout(shape)}
	var values [3]graph.Bits
	for k, t := range s.traces {
		if values[k] = t.Nodes[s.number].Bits; s.Op == graph.Scalar {
			values[k] = t.Scalars[t.Nodes[s.number].Attr[0]]
		}
	}
	switch to := x.flat(); {
	case s.Op == graph.Input && to.varies():
		x.Node = s.moved(s.Node, plain(to.length()), to, constantRun(shape), s.Shape)
	case s.Op == graph.Scalar || s.Op == graph.Const && (values[actual] != values[large] || values[other] != values[large]):
		x.Node = s.scalar(s.DType, values).BroadcastScalar(s.Shape)
	}
	for i := range x.layout {
		x.layout[i].uniform = s.Op == graph.Const
	}
	return x
}

// check lets the node test only the true elements, and against the true bounds.
func (s step) check(x array, bounds []number) array {
	low, high := bounds[0], bounds[1]
	if low[actual] >= high[actual] {
		return refused
	}
	x.layout = slices.Clone(x.layout)
	for i := range x.layout {
		x.layout[i].uniform = false
	}
	if !low.varies() && !high.varies() {
		x.Node = s.masked(x, graph.Bits(low[actual]), everyAxis(&x)...)
		return s.remade([]*array{&x}, x.layout)
	}
	// Any range of one value will do, if that is in the true range.
	safe := max(low[large], min(0, high[large]-1))
	if safe < low[actual] || safe >= high[actual] {
		return refused
	}
	indices := s.masked(x, graph.Bits(safe), everyAxis(&x)...)
	inside := apply(graph.And, apply(graph.LessEqual, s.integer(low, s.Shape), indices), apply(graph.Less, indices, s.integer(high, s.Shape)))
	tested := graph.Make(graph.Spec{Op: graph.Check, Attr: []int{safe, safe + 1}}, apply(graph.Where, inside, s.integer(constant(safe), s.Shape), indices))
	return array{apply(graph.Where, inside, indices, tested), x.layout}
}

func (s step) reshape(x array, shape []number) array {
	from, result := x.flat(), plainLayout(shape)
	if !slices.ContainsFunc(x.layout, func(a axis) bool { return !a.uniform && a.length() != constant(1) }) {
		for i := range result {
			result[i].uniform = true
		}
		return array{s.Node, result}
	}
	if kept := from.split(shape); kept != nil {
		return array{s.Node, kept}
	}
	return array{s.moved(x.Node, from, result.flat(), constantRun(shape), s.Shape), result}
}

// line returns start, start+step and so on.
func (s step) line(start number, step, count int) *graph.Node {
	shape := graph.Shape{count}
	return apply(graph.Add, apply(graph.Mul, graph.Positions(shape, 0), s.integer(constant(step), shape)), s.integer(start, shape))
}

func (s step) slice(x array, attr, shape []number) array {
	for i, count := range shape {
		start, step := attr[2*i], attr[2*i+1]
		if step.varies() {
			return refused
		}
		if start == constant(0) && step == constant(1) && count == x.layout[i].length() {
			continue
		}
		if x = s.compact(x, i); start.varies() {
			x.Node = take(x.Node, i, s.line(start, step[large], count[large]))
		} else {
			x.Node = x.Slice(i, start[large], count[large], step[large])
		}
		x.layout[i] = plain(count)
	}
	return x
}

// framed puts x, which is compact along an axis, from start on in an axis of that length. It also returns where that is.
func (s step) framed(x array, axis int, start, length number) (elements, inside *graph.Node) {
	from := s.line(constant(0).minus(start), 1, length[large])
	inside = apply(graph.And, apply(graph.LessEqual, from.Like(0), from), apply(graph.Less, from, s.integer(x.layout[axis].length(), from.Shape)))
	elements = take(x.Node, axis, from)
	return elements, along(inside, elements.Shape, axis)
}

func (s step) pad(x array, before, shape []number) array {
	for i, length := range shape {
		if length == x.layout[i].length() {
			continue
		}
		if x = s.compact(x, i); before[i].varies() {
			elements, inside := s.framed(x, i, before[i], length)
			x.Node = apply(graph.Where, inside, elements, elements.Like(0))
		} else {
			x.Node = s.masked(x, 0, i).Pad(i, before[i][large], length[large]-before[i][large]-x.Shape[i], 0)
		}
		x.layout[i] = plain(length)
	}
	return x
}

func (s step) concat(in []*array, attr, shape []number) array {
	if attr[0].varies() {
		return refused
	}
	axis, starts := s.Attr[0], attr[1:]
	result := s.alignAllBut(in, axis)
	for _, x := range in {
		*x = s.compact(*x, axis)
	}
	if result[axis] = plain(shape[axis]); !slices.ContainsFunc(starts, number.varies) {
		return s.remade(in, result)
	}
	joined := s.Like(0)
	for i, x := range in {
		elements, inside := s.framed(*x, axis, starts[i], shape[axis])
		joined = apply(graph.Where, inside, elements, joined)
	}
	return array{joined, result}
}

// indexed widens a Gather or a Scatter.
func (s step) indexed(in []*array, whole layout) array {
	x, indices, axis := in[0], in[1], s.Attr[0]
	result, reach := s.alignAllBut(in, axis), whole[axis].length()
	if s.Op == graph.Gather {
		*x, result[axis], reach = s.compact(*x, axis), indices.layout[axis], x.layout[axis].length()
	} else {
		s.align(in, axis)
		x.Node, result[axis] = s.masked(*x, s.Combiner().Identity(s.DType), axis), whole[axis]
	}
	if reach.varies() {
		indices.Node = apply(graph.Min, indices.Node, s.integer(reach.minus(constant(1)), indices.Shape))
	}
	return s.remade(in, result)
}

// ordered widens a Scan or a Sort, which leave the true elements first.
func (s step) ordered(in []*array) array {
	x, axis := in[0], s.Attr[0]
	if s.Op == graph.Sort {
		axis = len(s.Shape) - 1
	}
	if *x = s.compact(*x, axis); s.Op == graph.Sort {
		x.Node = s.masked(*x, 1<<s.Attr[1]-1, axis)
	}
	x.layout[axis].uniform = false
	return s.remade(in, x.layout)
}

func (s step) matMul(in []*array, result layout) array {
	rows, cols := len(s.Shape)-2, len(s.Shape)-1
	for i := range rows {
		result[i] = s.align(in, i)
	}
	s.align(in, cols, rows)
	in[0].Node, in[1].Node = s.masked(*in[0], 0, cols), s.masked(*in[1], 0, rows)
	result[rows], result[cols] = in[0].layout[rows], in[1].layout[cols]
	return s.remade(in, result)
}

// update fills the rest of a wide part with the elements that it would cover.
func (s step) update(in []*array) array {
	x, part, start, axis := in[0], in[1], in[2], s.Attr[0]
	result := s.alignAllBut(in[:2], axis)
	*x, *part = s.compact(*x, axis), s.compact(*part, axis)
	length, count := x.layout[axis].length(), part.layout[axis].length()
	start.Node = apply(graph.Max, apply(graph.Min, start.Node, s.integer(length.minus(count), start.Shape)), start.Like(0))
	if line := (graph.Shape{count[large]}); count.varies() {
		first := graph.ClampedStart(start.Node, length[large]-count[large])
		covered := apply(graph.Add, graph.Positions(line, 0), first.BroadcastScalar(line))
		from := apply(graph.Sub, covered, start.BroadcastScalar(line))
		inside := apply(graph.And, apply(graph.LessEqual, from.Like(0), from), apply(graph.Less, from, s.integer(count, line)))
		part.Node, start.Node = apply(graph.Where, along(inside, part.Shape, axis), take(part.Node, axis, from), take(x.Node, axis, covered)), first
	}
	result[axis] = plain(length)
	return s.remade(in, result)
}

func (s step) conv(in []*array, result layout) array {
	const channels = 2
	for _, x := range in {
		*x = s.compact(*x, everyAxis(x)...)
		x.Node = s.masked(*x, 0, channels)
	}
	if in[1].layout[channels+1:].flat().varies() { // an infinity times a zero that is not truly there would be NaN
		return refused
	}
	return s.remade(in, result)
}

// attention hides the keys that are not truly there, and zeroes the rows, which might otherwise hold NaN.
func (s step) attention(in []*array, result layout) array {
	const heads, rows, last = 1, 2, 3
	q, k, v := in[graph.AttnQueries], in[graph.AttnKeys], in[graph.AttnValues]
	group := q.layout[heads].length().over(k.layout[heads].length())
	if in[graph.AttnScale].Op != graph.Const || group.varies() || q.layout[last].varies() || v.layout[last].varies() {
		return refused
	}
	wanted := graph.AttendingOf(s.traces[actual].Nodes[s.number])
	// Only if it is causal from the first key on can no true query see a key beyond the true ones.
	offset := in[graph.AttnOffset].Node
	hidden := offset.Op == graph.Const && offset.Bits == 0 && q.layout[rows].length() == k.layout[rows].length()
	for i, x := range in {
		*x = s.compact(*x, everyAxis(x)...)
		switch {
		case i == graph.AttnOffset && !wanted.Has(i) && !hidden:
			x.Node = s.integer(constant(k.Shape[rows]), nil)
		case i == graph.AttnScale || i == graph.AttnOffset:
		case i == graph.AttnMask:
			if !hidden {
				x.Node = s.masked(*x, 0, last)
			}
		case i == graph.AttnBias || i == graph.AttnKeep:
			if x.Op != graph.Const {
				x.Node = s.masked(*x, 0, rows, last)
			}
		default:
			x.Node = s.masked(*x, 0, rows)
		}
	}
	if queries := q.layout[rows].length(); queries.varies() && wanted.Has(graph.AttnOffset) && !hidden {
		// The queries that are not truly there reach into the part of a cache that is not filled.
		v.Node = graph.AttendingOf(s.remade(in, result).Node).FilledValues(s.integer(queries, nil))
	}
	return s.remade(in, result)
}
