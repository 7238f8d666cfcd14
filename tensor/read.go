package tensor

import (
	"errors"
	"fmt"
	"math"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
)

// Read computes t and returns its elements in row-major order. It converts them
// to T if no value changes, and is otherwise an error.
func Read[T Element](t *Tensor) ([]T, error) {
	v, err := t.compute("Read")
	if err != nil {
		return nil, err
	}
	values, from, to := exec.Uninitialised[T](t.Size()), t.DType(), dtypeOf[T]()
	raw := bytesOf(values)
	if from != to {
		raw = exec.Uninitialised[byte](t.node.Bytes())
	}
	if err := v.read(raw); err != nil {
		return nil, newError("Read", err, t)
	}
	if from != to {
		if err := convertExactly(bytesOf(values), raw, from, to); err != nil {
			return nil, newError("Read", err, t)
		}
	}
	return values, nil
}

// Item is Read for a tensor with one element.
func Item[T Element](t *Tensor) (item T, err error) {
	if t.Err() == nil && t.Size() != 1 {
		return item, newError("Item", errors.New("it needs exactly one element; use Read"), t)
	}
	values, err := Read[T](t)
	if err != nil {
		return item, err
	}
	return values[0], nil
}

// Bytes computes t and returns a copy of its elements, little-endian and in row-major order.
func (t *Tensor) Bytes() ([]byte, error) {
	v, err := t.compute("Bytes")
	if err != nil {
		return nil, err
	}
	raw := exec.Uninitialised[byte](t.node.Bytes())
	if err := v.read(raw); err != nil {
		return nil, newError("Bytes", err, t)
	}
	return raw, nil
}

func convertExactly(dst, src []byte, from, to DType) error {
	for i := range len(src) / from.Size() {
		v := graph.Load(from, src, i)
		converted := graph.Convert(v, from, to)
		if !sameNumber(v, from, converted, to) {
			return fmt.Errorf("element %d is %v, which %v cannot hold; Cast first if it should be rounded", i, v.Float(from), to)
		}
		graph.Store(to, dst, i, converted)
	}
	return nil
}

func sameNumber(a graph.Bits, from DType, b graph.Bits, to DType) bool {
	x, y := a.Float(from), b.Float(to)
	switch {
	case x != y:
		return math.IsNaN(x) && math.IsNaN(y)
	case from.IsFloat() == to.IsFloat() || math.Abs(x) < 1<<53:
		return true
	case from.IsFloat():
		return b != graph.Highest(to)
	}
	// float64 has rounded a large integer, so compare as integers.
	return a != graph.Highest(from) && graph.Convert(b, to, from) == a
}
