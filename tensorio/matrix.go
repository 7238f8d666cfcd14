package tensorio

import (
	"errors"
	"fmt"
	"reflect"

	"gonum.org/v1/gonum/blas/blas64"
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
	if view, ok := viewOf(m); ok {
		return tensor.FromStrided(view.Data, rows, columns, view.Stride)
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

// ReadMatrix is ToMatrix into a *mat.Dense or a *mat.VecDense of t's shape, which may be a view of part of another.
func ReadMatrix(dst mat.Matrix, t *tensor.Tensor) error {
	view, ok := viewOf(dst)
	if !ok {
		return tensor.Fail("ReadMatrix", fmt.Errorf("it needs a *mat.Dense or a *mat.VecDense that is not empty, not this %T", dst), t).Err()
	}
	if t.Rank() != 2 || t.Dim(0) != view.Rows || t.Dim(1) != view.Cols {
		return tensor.Fail("ReadMatrix", fmt.Errorf("the matrix is %d by %d", view.Rows, view.Cols), t).Err()
	}
	return tensor.ReadStrided(view.Data, view.Stride, t)
}

// viewOf returns the memory of a matrix that is stored by rows.
func viewOf(m mat.Matrix) (view blas64.General, ok bool) {
	switch m := m.(type) {
	case *mat.Dense:
		if m != nil {
			view = m.RawMatrix()
		}
	case *mat.VecDense:
		if m != nil {
			v := m.RawVector()
			view = blas64.General{Rows: v.N, Cols: 1, Data: v.Data, Stride: v.Inc}
		}
	}
	return view, view.Rows > 0 && view.Cols > 0 && view.Stride >= view.Cols
}

// isNil is also true of a nil pointer in an interface.
func isNil(v any) bool {
	value := reflect.ValueOf(v)
	return v == nil || value.Kind() == reflect.Pointer && value.IsNil()
}
