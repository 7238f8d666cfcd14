package tensor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/devices"
	"github.com/weft/weft/graph"
)

// FromStrided is From for a matrix whose row i starts at values[i*stride], such as part of a larger one.
func FromStrided[T Element](values []T, rows, columns, stride int) *Tensor {
	return build("FromStrided", func() (*graph.Node, error) {
		src, err := strided(values, rows, columns, stride)
		if err != nil {
			return nil, err
		}
		buffer, err := exec.CopyStridedToNew(src, devices.InUse())
		return graph.NewInput(dtypeOf[T](), graph.Shape{rows, columns}, &value{buffer: buffer}, nil), err
	})
}

// ReadStrided is ReadInto for a matrix, whose row i goes to dst[i*stride:]. What lies between the rows is left as it is.
func ReadStrided[T Element](dst []T, stride int, t *Tensor) error {
	if err := t.Err(); err != nil {
		return err
	}
	if t.Rank() != 2 {
		return newError("ReadStrided", errors.New("it needs a tensor with two axes"), t)
	}
	to, err := strided(dst, t.Dim(0), t.Dim(1), stride)
	if err != nil {
		return newError("ReadStrided", err, t)
	}
	v, err := t.compute("ReadStrided")
	if err != nil {
		return err
	}
	from := v.buffer
	if err = v.faults.wait(); err == nil && t.DType() != dtypeOf[T]() {
		var converted []T
		if converted, err = exec.Uninitialised[T](t.Size()); err == nil {
			from, err = exec.NewBuffer(bytesOf(converted)), v.readAs(bytesOf(converted), t.DType(), dtypeOf[T]())
		}
	}
	if err == nil {
		err = from.ReadStrided(to)
	}
	if err != nil {
		return newError("ReadStrided", err, t)
	}
	return nil
}

func strided[T Element](values []T, rows, columns, stride int) (exec.Strided, error) {
	shape := graph.Shape{rows, columns}
	if err := shape.Validate(); err != nil {
		return exec.Strided{}, fmt.Errorf("cannot use shape %v: %w", shape, err)
	}
	switch {
	case stride < columns:
		return exec.Strided{}, fmt.Errorf("rows of %d elements cannot be %d apart", columns, stride)
	case slices.Contains(shape, 0):
		return exec.Strided{}, nil
	case len(values) < columns || (len(values)-columns)/stride < rows-1:
		return exec.Strided{}, fmt.Errorf("the slice has %d elements, too few for %d rows of %d that are %d apart", len(values), rows, columns, stride)
	}
	return exec.Strided{Data: bytesOf(values[:(rows-1)*stride+columns]), Rows: rows, Columns: columns, Stride: stride, ElementBytes: dtypeOf[T]().Size()}, nil
}
