package tensor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/graph"
)

var errDataShape = errors.New("the result's shape depends on the data, so it cannot be traced by Compile; use Where, or Run")

// Select returns t[mask]: the elements where mask is true, in row-major order. The
// axes of mask, which is Bool, match t's first ones, and become one in the result.
//
// Like the other ops whose result's shape depends on the data, it computes at
// once what decides that shape, and is an error under Compile. Gradients pass through.
func (t *Tensor) Select(mask *Tensor) *Tensor {
	return shapedByData("Select", 1, func(from lineage) ([]*graph.Node, error) {
		rank := mask.Rank()
		if mask.DType() != Bool || rank > t.Rank() || !slices.Equal(mask.shape(), t.shape()[:rank]) {
			return nil, errors.New("the mask must be bool, and have the lengths of the tensor's first axes")
		}
		rows, err := reshape(t.node, inserted(t.shape()[rank:], 0, mask.Size()))
		if err != nil {
			return nil, err
		}
		y, err := from.repeatEach("Select", rows, 0, flatten(mask.node))
		return []*graph.Node{y}, err
	}, t, mask)[0]
}

// RepeatEach repeats each element along axis as often as counts, a vector of integers, says.
// Its shape depends on the data; see [Tensor.Select].
func (t *Tensor) RepeatEach(axis int, counts *Tensor) *Tensor {
	return shapedByData("RepeatEach", 1, func(from lineage) ([]*graph.Node, error) {
		axis, err := t.axis(axis)
		if err != nil {
			return nil, err
		}
		shape := graph.Shape{t.Dim(axis)}
		if !counts.DType().IsInteger() || !stretches(counts.shape(), shape) {
			return nil, fmt.Errorf("the counts must be integers, one for each of the %d elements", shape[0])
		}
		y, err := from.repeatEach("RepeatEach", t.node, axis, broadcastTo(counts.node, shape))
		return []*graph.Node{y}, err
	}, t, counts)[0]
}

// Nonzero returns, for each axis, the Int64 positions on it of the elements that are not
// zero, in row-major order. Their shape depends on the data; see [Tensor.Select].
func (t *Tensor) Nonzero() []*Tensor {
	return shapedByData("Nonzero", max(t.Rank(), 1), func(from lineage) ([]*graph.Node, error) {
		if t.Rank() == 0 {
			return nil, errors.New("it needs at least one axis")
		}
		rest, err := from.expand("Nonzero", flatten(t.node.Cast(Bool)))
		if err != nil {
			return nil, err
		}
		positions := make([]*graph.Node, t.Rank())
		for axis, length := range slices.Backward(t.node.Shape) {
			divisor := rest.Like(float64(length))
			positions[axis], rest = mod(rest, divisor), div(rest, divisor)
		}
		return positions, nil
	}, t)
}

// Unique returns t's distinct elements as an ascending vector. Each NaN is distinct.
// Its shape depends on the data; see [Tensor.Select].
func (t *Tensor) Unique() *Tensor { return t.unique("Unique")[0] }

// UniqueAll is Unique, and also returns, as Int64, where each value first appears in the flattened t,
// the position among the values of each of t's elements, and how often each value appears.
func (t *Tensor) UniqueAll() (values, indices, inverse, counts *Tensor) {
	all := t.unique("UniqueAll")
	return all[0], all[1], all[2], all[3]
}

func (t *Tensor) unique(op string) []*Tensor {
	return shapedByData(op, 4, func(from lineage) ([]*graph.Node, error) {
		x := flatten(t.node)
		if x.Size() == 0 {
			return []*graph.Node{x, iota64(0), iota64(0).Reshape(t.node.Shape), iota64(0)}, nil
		}
		order, err := argSort(x, 0, ascending)
		if err != nil {
			return nil, err
		}
		sorted := x.Gather(0, order)
		isFirst := or(notEqual(sorted, sorted.Delay(0, 1, 0)), is(iota64(x.Size()), 0))
		starts, err := from.expand(op, isFirst, order)
		if err != nil {
			return nil, err
		}
		indices := order.Gather(0, starts)
		ends := sliceOf(starts.Pad(0, 0, 1, graph.Bits(x.Size())), 0, 1, starts.Size())
		inverse, err := scatterInto(x.Shape, graph.Max, 0, order, plus(isFirst.Cast(Int64).Scan(graph.Add, 0), -1))
		if err != nil {
			return nil, err
		}
		return []*graph.Node{x.Gather(0, indices), indices, inverse.Reshape(t.node.Shape), sub(ends, starts)}, nil
	}, t)
}

// shapedByData is buildEach for an op that has to compute something first.
func shapedByData(op string, count int, construct func(from lineage) ([]*graph.Node, error), operands ...*Tensor) []*Tensor {
	return buildEach(op, count, func() ([]*graph.Node, error) {
		from, err := inherit(op, operands...)
		if err != nil {
			return nil, err
		}
		if from.tx != nil && from.tx.tracing {
			return nil, from.tx.fail(newError(op, errDataShape, operands...))
		}
		return construct(from)
	}, operands...)
}

func (l lineage) repeatEach(op string, x *graph.Node, axis int, counts *graph.Node) (*graph.Node, error) {
	sources, err := l.expand(op, counts)
	if err != nil {
		return nil, err
	}
	return gather(x, axis, sources.Reshape(graph.Line(len(x.Shape), axis, sources.Size())))
}

// expand returns a vector that holds each position i counts[i] times. It computes
// their total, and in the same plan the nodes to keep. No float is among those, so no history is lost.
func (l lineage) expand(op string, counts *graph.Node, keep ...*graph.Node) (*graph.Node, error) {
	if counts.Size() == 0 {
		return iota64(0), nil
	}
	counts = counts.Cast(Int64)
	ends := counts.Scan(graph.Add, 0)
	// A sum that overflows turns negative.
	least := minimum(counts, ends).Reduce(graph.ReduceMin, 0)
	wanted := []*Tensor{l.wrap(where(below(least, 0), least, ends.Slice(0, ends.Size()-1, 1, 1))), l.wrap(ends)}
	for _, n := range keep {
		wanted = append(wanted, l.wrap(n))
	}
	values, err := computeAll(op, wanted)
	if err != nil {
		return nil, err
	}
	var raw [8]byte
	if err := values[0].read(raw[:]); err != nil {
		return nil, err
	}
	total := graph.Load(Uint64, raw[:], 0)
	if total > graph.Bits(graph.MaxElements) {
		return nil, fmt.Errorf("a count is negative, or they add up to more than the limit of %d", graph.MaxElements)
	}
	return graph.SearchSorted(ends, iota64(int(total)), 0, lessEqual), nil
}
