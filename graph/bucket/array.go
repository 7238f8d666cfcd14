package bucket

import (
	"slices"

	"github.com/weft/weft/graph"
)

var apply = graph.Map

// array is a node of the new program, and where its true elements are.
type array struct {
	*graph.Node
	layout
}

// integer returns an array of a number's actual value.
func (w *widener) integer(n number, shape graph.Shape) *graph.Node {
	if !n.varies() {
		return graph.Fill(graph.Int64, shape, graph.Bits(n[actual]))
	}
	return w.scalar(graph.Int64, [3]graph.Bits{graph.Bits(n[0]), graph.Bits(n[1]), graph.Bits(n[2])}).BroadcastScalar(shape)
}

// digitsOf returns, for each of an axis's digits, a vector of its value at each position.
func digitsOf(a axis) (values []*graph.Node) {
	var shape graph.Shape
	for _, d := range a.digits {
		shape = append(shape, d[large])
	}
	for i := range shape {
		values = append(values, graph.Positions(shape, i).Reshape(graph.Shape{shape.Size()}))
	}
	return values
}

// along stretches a vector, which lies along one axis of a shape, to all of it.
func along(vector *graph.Node, shape graph.Shape, axis int) *graph.Node {
	return vector.Reshape(graph.Line(len(shape), axis, shape[axis])).Broadcast(shape)
}

// masked replaces the elements that lie beyond the true ones along any of those axes.
func (w *widener) masked(x array, fill graph.Bits, axes ...int) *graph.Node {
	n := x.Node
	for _, i := range axes {
		for j, digit := range digitsOf(x.layout[i]) {
			if d := x.layout[i].digits[j]; d.varies() {
				inside := along(apply(graph.Less, digit, w.integer(d, digit.Shape)), n.Shape, i)
				n = apply(graph.Where, inside, n, graph.Fill(n.DType, n.Shape, fill))
			}
		}
	}
	return n
}

// sources returns, for each position along an axis laid out as to, where that element is in from. It is always a true one.
func (w *widener) sources(from, to axis) *graph.Node {
	var position *graph.Node
	for i, digit := range digitsOf(to) {
		if i > 0 {
			digit = apply(graph.Add, apply(graph.Mul, position, w.integer(to.digits[i], digit.Shape)), digit)
		}
		position = digit
	}
	shape := position.Shape
	position = apply(graph.Min, position, w.integer(to.length().minus(constant(1)), shape))
	source, stride := position.Like(0), 1
	for _, d := range slices.Backward(from.digits[1:]) {
		length := w.integer(d, shape)
		source = apply(graph.Add, source, apply(graph.Mul, apply(graph.Mod, position, length), position.Like(float64(stride))))
		position, stride = apply(graph.Div, position, length), stride*d[large]
	}
	return apply(graph.Add, source, apply(graph.Mul, position, position.Like(float64(stride))))
}

func take(x *graph.Node, axis int, positions *graph.Node) *graph.Node {
	return x.Gather(axis, positions.Reshape(graph.Line(len(x.Shape), axis, positions.Size())))
}

// laidOut returns x with one axis laid out another way.
func (w *widener) laidOut(x array, i int, to axis) array {
	if from := x.layout[i]; !from.uniform && !slices.Equal(from.digits, to.digits) {
		x.Node = take(x.Node, i, w.sources(from, to))
	}
	x.layout = slices.Clone(x.layout)
	x.layout[i].digits = to.digits
	return x
}

// compact returns x with the true elements first along those axes.
func (w *widener) compact(x array, axes ...int) array {
	for _, i := range axes {
		x = w.laidOut(x, i, plain(x.layout[i].length()))
	}
	return x
}

// align lays out alike one axis of each of some arrays, but for those that it is broadcast in, and returns that axis.
func (w *widener) align(arrays []*array, axes ...int) axis {
	chosen := plain(constant(1))
	for i, x := range arrays {
		if a := x.layout[axes[i%len(axes)]]; chosen.length() == constant(1) || chosen.uniform && a.length() != constant(1) {
			chosen = a
		}
	}
	for i, x := range arrays {
		if at := axes[i%len(axes)]; x.layout[at].length() == chosen.length() {
			*x = w.laidOut(*x, at, chosen)
		} else if x.layout[at].length() != constant(1) {
			w.failed = true
		}
	}
	return chosen
}

// moved reshapes x, whose elements in order are laid out as from, so that they are as to. It moves whole runs of that length.
func (w *widener) moved(x *graph.Node, from, to axis, run int, shape graph.Shape) *graph.Node {
	rows := func(a axis) layout { return a.split([]number{a.length().over(constant(run)), constant(run)}) }
	fromRows, toRows := rows(from), rows(to)
	if fromRows == nil || toRows == nil || fromRows[1].varies() || toRows[1].varies() {
		fromRows, toRows, run = layout{from}, layout{to}, 1
	}
	return take(x.Reshape(graph.Shape{x.Size() / run, run}), 0, w.sources(fromRows[0], toRows[0])).Reshape(shape)
}

// constantRun returns how many elements the last axes hold that do not vary.
func constantRun(shape []number) int {
	run := 1
	for i := len(shape) - 1; i >= 0 && !shape[i].varies(); i-- {
		run *= shape[i][large]
	}
	return run
}
