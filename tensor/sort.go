package tensor

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/graph"
)

const ascending, descending = false, true

// Sort sorts along axis. Like the other sorts it is stable, takes NaN to be
// the largest value and -0 to equal 0, and is limited to rows of 2³² elements.
func (t *Tensor) Sort(axis int) *Tensor { return t.sort("Sort", axis, ascending, (*graph.Node).Gather) }

// SortDescending sorts along axis, from the largest to the smallest.
func (t *Tensor) SortDescending(axis int) *Tensor {
	return t.sort("SortDescending", axis, descending, (*graph.Node).Gather)
}

// ArgSort returns the Int64 indices with which TakeAlong sorts along axis.
func (t *Tensor) ArgSort(axis int) *Tensor { return t.sort("ArgSort", axis, ascending, justOrder) }

// ArgSortDescending returns the Int64 indices with which TakeAlong gives SortDescending.
func (t *Tensor) ArgSortDescending(axis int) *Tensor {
	return t.sort("ArgSortDescending", axis, descending, justOrder)
}

// TopK returns the k largest elements along axis, largest first, and their Int64 indices.
func (t *Tensor) TopK(axis, k int) (values, indices *Tensor) {
	both := t.parts("TopK", axis, 2, func(x *graph.Node, axis int) ([]*graph.Node, error) {
		if k < 0 || k > x.Shape[axis] {
			return nil, fmt.Errorf("cannot take %d elements from axis %d, of length %d", k, axis, x.Shape[axis])
		}
		order, err := argSort(x, axis, descending)
		if err != nil {
			return nil, err
		}
		order = sliceOf(order, axis, 0, k)
		return []*graph.Node{x.Gather(axis, order), order}, nil
	})
	return both[0], both[1]
}

// SearchSorted returns, as Int64, the first position at which each of values could be
// inserted to keep t's last axis ascending. Unless t is a vector, the axes before the last must match.
func (t *Tensor) SearchSorted(values *Tensor) *Tensor { return t.search("SearchSorted", values, less) }

// SearchSortedRight is SearchSorted, but returns the last such position.
func (t *Tensor) SearchSortedRight(values *Tensor) *Tensor {
	return t.search("SearchSortedRight", values, lessEqual)
}

// IsIn reports which of t's elements equal some element of set.
func (t *Tensor) IsIn(set *Tensor) *Tensor {
	return build("IsIn", func() (*graph.Node, error) {
		in, err := promoted(t, set)
		if err != nil {
			return nil, err
		}
		if set.Size() == 0 {
			return graph.Fill(Bool, t.node.Shape, 0), nil
		}
		x, members := flatten(in[0]), flatten(in[1])
		order, err := argSort(members, 0, ascending)
		if err != nil {
			return nil, err
		}
		members = members.Gather(0, order)
		nearest := members.Gather(0, graph.SearchSorted(members, x, 0, less))
		return equal(nearest, x).Reshape(t.node.Shape), nil
	}, t, set)
}

func justOrder(_ *graph.Node, _ int, order *graph.Node) *graph.Node { return order }

func (t *Tensor) sort(op string, axis int, reverse bool, result func(x *graph.Node, axis int, order *graph.Node) *graph.Node) *Tensor {
	return t.along(op, axis, func(x *graph.Node, axis int) (*graph.Node, error) {
		order, err := argSort(x, axis, reverse)
		if err != nil {
			return nil, err
		}
		return result(x, axis, order), nil
	})
}

func (t *Tensor) search(op string, values *Tensor, before binaryFunc) *Tensor {
	return t.along(op, -1, func(_ *graph.Node, axis int) (*graph.Node, error) {
		in, err := promoted(t, values)
		if err != nil {
			return nil, err
		}
		sorted, wanted := in[0], in[1]
		if axis == 0 {
			wanted = flatten(wanted)
		} else if values.Rank() != t.Rank() || !slices.Equal(sorted.Shape[:axis], wanted.Shape[:axis]) {
			return nil, errors.New("the axes before the last must match")
		}
		byKey := func(element, key *graph.Node) *graph.Node { return before(sortKeys(element), key) }
		return graph.SearchSorted(sorted, sortKeys(wanted), axis, byKey).Reshape(values.node.Shape), nil
	}, values)
}

func sortable(length int) error {
	if int64(length) > 1<<32 {
		return fmt.Errorf("%d elements are more than the limit of 2³² for sorting", length)
	}
	return nil
}

func argSort(x *graph.Node, axis int, reverse bool) (*graph.Node, error) {
	if err := sortable(x.Shape[axis]); err != nil {
		return nil, err
	}
	last := len(x.Shape) - 1
	keys := sortKeys(x.SwapAxes(axis, last))
	if reverse {
		keys = not(keys)
	}
	return argSortKeys(keys).SwapAxes(axis, last), nil
}

// sortKeys returns unsigned integers that are in the same order as x.
func sortKeys(x *graph.Node) *graph.Node {
	size := x.DType.Size()
	d := unsignedOfSize[size]
	if !x.DType.IsFloat() && !x.DType.IsSigned() {
		return x.Cast(d)
	}
	bits, top := bitcast(x, d), graph.Fill(d, x.Shape, graph.Lowest(signedOfSize[size]))
	if x.DType.IsSigned() {
		return xor(bits, top)
	}
	return where(isNaN(x), bits.Like(math.Inf(1)), where(below(x, 0), not(bits), or(bits, top)))
}

// argSortKeys returns the stable order of unsigned integers along the last axis.
func argSortKeys(keys *graph.Node) *graph.Node {
	if keys.DType != Uint64 {
		return graph.ArgSort32(keys)
	}
	axis := len(keys.Shape) - 1
	byLow := graph.ArgSort32(lowHalf(keys))
	return byLow.Gather(axis, graph.ArgSort32(highHalf(keys.Gather(axis, byLow))))
}
