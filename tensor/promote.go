package tensor

import (
	"errors"
	"fmt"
	"math"

	"github.com/weft/weft/graph"
)

var errNoTensors = errors.New("it needs at least one tensor")

// Cast converts t's elements. Floats round to the nearest. A float that becomes
// an integer is truncated and saturates, and NaN gives 0. Integers wrap.
func (t *Tensor) Cast(d DType) *Tensor {
	return build("Cast", func() (*graph.Node, error) {
		if err := validType(d); err != nil {
			return nil, err
		}
		return t.precise().Cast(d), nil
	}, t)
}

// Bitcast reinterprets t's bits as a numeric type of the same size.
func (t *Tensor) Bitcast(d DType) *Tensor {
	return build("Bitcast", func() (*graph.Node, error) {
		if d == t.DType() {
			return t.node, nil
		}
		return graph.New(graph.Spec{Op: graph.Bitcast, DType: d}, t.node)
	}, t)
}

// ResultType returns the type that an op on ts promotes them to.
//
// Within a kind (bool, integer or float) it is the smallest type that holds every
// value, so Uint64 with a signed integer is an error. Across kinds it is the type
// of the higher kind. A [Scalar] counts only if its kind is the highest.
func ResultType(ts ...*Tensor) (DType, error) {
	result := buildMany("ResultType", func() (*graph.Node, error) {
		d, err := resultType(ts...)
		return graph.Fill(d, nil, 0), err
	}, ts)
	return result.DType(), result.err
}

// buildMany is build for an op on one or more tensors.
func buildMany(op string, construct func() (*graph.Node, error), ts []*Tensor) *Tensor {
	if len(ts) == 0 {
		return fail(op, errNoTensors)
	}
	return build(op, construct, ts...)
}

func resultType(ts ...*Tensor) (DType, error) {
	strong, err := Bool, error(nil)
	for _, t := range ts {
		if t.weak == nil {
			if strong, err = promote(strong, t.node.DType); err != nil {
				return Bool, err
			}
		}
	}
	result := strong
	for _, t := range ts {
		if t.weak != nil && kind(t.node.DType) > kind(strong) {
			if result, err = promote(result, t.node.DType); err != nil {
				return Bool, err
			}
		}
	}
	return result, nil
}

func kind(d DType) int {
	switch {
	case d == Bool:
		return 0
	case d.IsInteger():
		return 1
	}
	return 2
}

func promote(a, b DType) (DType, error) {
	// The constants are in order of kind, then of signedness, then of size.
	a, b = min(a, b), max(a, b)
	switch {
	case a == F16 && b == BF16:
		return Float32, nil
	case !a.IsSigned() || b.IsSigned() || b.IsFloat():
		return b, nil
	case b == Uint64:
		return Bool, fmt.Errorf("no type holds both %v and uint64; Cast one of them", a)
	}
	return max(a, signedOfSize[2*b.Size()]), nil
}

func validType(d DType) error {
	if d.Size() == 0 {
		return fmt.Errorf("%v is not an element type", d)
	}
	return nil
}

// floatType is the type of a float function of d.
func floatType(d DType) DType {
	if d.IsFloat() {
		return d
	}
	return Float32
}

// as returns t's node in a type that it was promoted to.
func (t *Tensor) as(d DType) (*graph.Node, error) {
	n := t.precise()
	if t.weak != nil && d.IsInteger() && n.DType.IsInteger() && n.DType != d {
		if s, isArgument := n.Data().(*slot); isArgument {
			t.tx.narrow(narrowing{s.argument, d, here()})
		} else if err := checkLiteral(n, d); err != nil {
			return nil, err
		}
	}
	return n.Cast(d), nil
}

func isLiteral(n *graph.Node) bool { return n.Op == graph.Scalar || n.Op == graph.Const }

// checkLiteral fails if n is an integer that is known to the host and is not a value of d.
func checkLiteral(n *graph.Node, d DType) error {
	converted := graph.Convert(n.Bits, n.DType, d)
	if isLiteral(n) && (converted.Int(d) != n.Bits.Int(n.DType) || converted.Float(d) != n.Bits.Float(n.DType)) {
		return errCannotHold(d, n.Bits.Float(n.DType))
	}
	return nil
}

func errCannotHold(d DType, v float64) error {
	return fmt.Errorf("%v cannot hold %v; Cast to a type that can", d, v)
}

func isWhole(v float64) bool { return v == math.Trunc(v) && !math.IsInf(v, 0) }

// holds reports whether v is a value of d, or d is a float type, which rounds.
func holds(d DType, v float64) bool {
	return d.IsFloat() || isWhole(v) && graph.Lowest(d).Float(d) <= v && v < graph.Highest(d).Float(d)+1
}

// typeWithNumber is the type of an op between d and a Go number.
func typeWithNumber(d DType, v float64) DType {
	switch {
	case !isWhole(v):
		return floatType(d)
	case d == Bool:
		return Int64
	}
	return d
}

// number returns an array that is v everywhere, with v as an argument of the plan.
func number(d DType, shape graph.Shape, v float64) (*graph.Node, error) {
	if !holds(d, v) {
		return nil, errCannotHold(d, v)
	}
	return spread(d, shape, graph.FromFloat(d, v)), nil
}

// spread is scalar in any shape.
func spread(d DType, shape graph.Shape, v graph.Bits) *graph.Node {
	n := scalar(d, v)
	if n.Op == graph.Const {
		n.Shape = shape // nobody else has seen n yet
		return n
	}
	return broadcastTo(n, shape)
}
