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
	values, err := exec.Uninitialised[T](t.Size())
	if err == nil {
		err = v.readAs(bytesOf(values), t.DType(), dtypeOf[T]())
	}
	if err != nil {
		return nil, newError("Read", err, t)
	}
	return values, nil
}

// ReadInto is Read into a slice with t's number of elements. Reusing one spares
// a loop the garbage collector's work. After an error, its contents are undefined.
func ReadInto[T Element](dst []T, t *Tensor) error {
	if t.Err() == nil && t.Size() != len(dst) {
		return newError("ReadInto", fmt.Errorf("the slice has %d elements, not %d", len(dst), t.Size()), t)
	}
	v, err := t.compute("ReadInto")
	if err != nil {
		return err
	}
	if err := v.readAs(bytesOf(dst), t.DType(), dtypeOf[T]()); err != nil {
		return newError("ReadInto", err, t)
	}
	return nil
}

func (v *value) readAs(dst []byte, from, to DType) error {
	if from == to {
		return v.read(dst)
	}
	raw, err := v.bytes(len(dst) / to.Size() * from.Size())
	if err != nil {
		return err
	}
	return convertExactly(dst, raw, from, to)
}

func (v *value) bytes(size int) ([]byte, error) {
	raw, err := exec.Uninitialised[byte](size)
	if err != nil {
		return nil, err
	}
	return raw, v.read(raw)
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
	raw, err := v.bytes(t.node.Bytes())
	if err != nil {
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
