package tensorio

import (
	"errors"
	"reflect"

	"gonum.org/v1/gonum/mat"

	"github.com/weft/weft/tensor"
)

// FromMatrix copies a gonum matrix into a Float64 tensor of rank 2.
func FromMatrix(m mat.Matrix) *tensor.Tensor {
	if isNil(m) {
		return tensor.Fail("FromMatrix", errors.New("the matrix is nil"))
	}
	rows, columns := m.Dims()
	if err := (array{dtype: tensor.Float64, shape: []int{rows, columns}}).fits(); err != nil {
		return tensor.Fail("FromMatrix", err)
	}
	values := make([]float64, rows*columns)
	if len(values) > 0 {
		mat.NewDense(rows, columns, values).Copy(m)
	}
	return tensor.From(values, rows, columns)
}

// ToMatrix computes a tensor of rank 2 and copies it into a gonum matrix. As with
// tensor.Read, it is an error if a value would change.
func ToMatrix(t *tensor.Tensor) (*mat.Dense, error) {
	if t.Rank() != 2 || t.Size() == 0 {
		return nil, tensor.Fail("ToMatrix", errors.New("a gonum matrix has two axes, and neither is empty"), t).Err()
	}
	values, err := tensor.Read[float64](t)
	if err != nil {
		return nil, err
	}
	return mat.NewDense(t.Dim(0), t.Dim(1), values), nil
}

// isNil is also true of a nil pointer in an interface.
func isNil(v any) bool {
	value := reflect.ValueOf(v)
	return v == nil || value.Kind() == reflect.Pointer && value.IsNil()
}
