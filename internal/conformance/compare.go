package conformance

import (
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/tensor"
)

func (c Case) check(results [][]*tensor.Tensor) error {
	for order, want := range slices.Concat([]expectation{c.Values}, c.Gradients) {
		what := [...]string{"result", "gradient", "second gradient"}[order]
		if len(results[order]) != len(want.Arrays) {
			return fmt.Errorf("it has %d of %s, not %d", len(results[order]), what, len(want.Arrays))
		}
		for i, got := range results[order] {
			if err := want.compare(got, c.arrays[want.Arrays[i]]); err != nil {
				return fmt.Errorf("%s %d: %w", what, i, err)
			}
		}
	}
	return nil
}

func (e expectation) compare(got *tensor.Tensor, want array) error {
	d := want.DType.DType
	data, err := got.Bytes()
	if err != nil {
		return err
	}
	if got.DType() != d || !slices.Equal(got.Shape(), want.Shape) {
		return fmt.Errorf("it is %v%v, not %v%v", got.DType(), got.Shape(), d, want.Shape)
	}
	var wrong []string
	for i := range got.Size() {
		if a, b := graph.Load(d, data, i), graph.Load(d, want.Data, i); !e.accepts(d, a, b) {
			wrong = append(wrong, fmt.Sprintf("element %d is %v, not %v", i, value(d, a), value(d, b)))
		}
	}
	if len(wrong) > 0 {
		return fmt.Errorf("%d of %d elements are wrong: %q", len(wrong), got.Size(), wrong[:min(len(wrong), 4)])
	}
	return nil
}

func value(d tensor.DType, v graph.Bits) any {
	switch {
	case d.IsFloat():
		return v.Float(d)
	case d.IsSigned():
		return v.Int(d)
	}
	return uint64(v)
}

func (e expectation) accepts(d tensor.DType, got, want graph.Bits) bool {
	x, y := got.Float(d), want.Float(d)
	switch {
	case got == want || math.IsNaN(x) && math.IsNaN(y):
		return true
	case !d.IsFloat() || math.IsInf(y, 0):
		return false
	case x == y:
		return e.Floor > 0
	case math.IsInf(x, 0) && e.Ulps > 0:
		x = (got - 1).Float(d) // an error that is allowed can overflow the largest values
	}
	epsilon, tiniest := (graph.FromInt(d, 1)+1).Float(d)-1, graph.Bits(1).Float(d)
	return math.Abs(x-y) <= e.Ulps*max(epsilon*max(math.Abs(y), e.Floor), tiniest)
}
