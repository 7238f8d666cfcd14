package tensor

import (
	"fmt"
	"io"
	"slices"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/devices"
	"github.com/weft/weft/graph"
)

// From copies values, in row-major order, into a tensor. With no shape it is a
// vector. One length may be -1, to be inferred.
func From[T Element](values []T, shape ...int) *Tensor {
	if len(shape) == 0 {
		shape = []int{len(values)}
	}
	return build("From", func() (*graph.Node, error) {
		full, err := inferShape(shape, len(values))
		if err != nil {
			return nil, err
		}
		return graph.NewInput(dtypeOf[T](), full, &value{buffer: exec.CopyToNew(bytesOf(values), devices.InUse())}, nil), nil
	})
}

// FromReader reads a tensor's elements, little-endian and in row-major order,
// straight into its memory. With no shape it has rank 0. The caller must make
// sure that the shape is a reasonable size.
func FromReader(r io.Reader, d DType, shape ...int) *Tensor {
	return build("FromReader", func() (*graph.Node, error) {
		like, err := graph.New(graph.Spec{Op: graph.Const, DType: d, Shape: slices.Clone(shape)})
		if err != nil {
			return nil, err
		}
		memory, err := exec.HostMemory{}.Alloc(like.Bytes())
		if err != nil {
			return nil, err
		}
		if _, err := io.ReadFull(r, memory.Host); err != nil {
			return nil, fmt.Errorf("reading %d bytes of %v%v: %w", like.Bytes(), d, like.Shape, err)
		}
		if d == Bool {
			for i, b := range memory.Host {
				memory.Host[i] = min(b, 1)
			}
		}
		return stored(d, like.Shape, memory.Host), nil
	})
}

func stored(d DType, shape graph.Shape, data []byte) *graph.Node {
	return graph.NewInput(d, shape, &value{buffer: exec.NewBuffer(data)}, nil)
}

// inferShape copies shape, replacing one -1 so that it holds size elements.
func inferShape(shape []int, size int) (graph.Shape, error) {
	full := graph.Shape(slices.Clone(shape))
	unknown := slices.Index(full, -1)
	if unknown >= 0 {
		full[unknown] = 1
	}
	if err := full.Validate(); err != nil {
		return nil, fmt.Errorf("cannot use shape %v: %w", shape, err)
	}
	if unknown >= 0 && full.Size() > 0 {
		full[unknown] = size / full.Size()
	} else if unknown >= 0 {
		return nil, fmt.Errorf("the -1 in shape %v could be any length", shape)
	}
	if full.Size() != size {
		return nil, fmt.Errorf("%d elements do not fit shape %v", size, shape)
	}
	return full, nil
}

// Scalar returns a tensor of rank 0 that widens nothing: combined with a tensor
// of its own kind (bool, integer or float) it takes that tensor's type. Alone, a
// float is a Float32, and keeps its full precision for use with a Float64.
func Scalar[T Element](v T) *Tensor {
	d, raw := dtypeOf[T](), [1]T{v}
	t := &Tensor{weak: scalar(d, graph.Load(d, bytesOf(raw[:]), 0))}
	if t.node = t.weak; d == Float64 {
		t.node = t.weak.Cast(Float32)
	}
	return t
}

// scalar makes most values arguments of the plan, so that they can change
// without a compile. 0 and 1 are part of it, because they simplify.
func scalar(d DType, v graph.Bits) *graph.Node {
	if v == 0 || v == graph.FromInt(d, 1) {
		return graph.Fill(d, nil, v)
	}
	return graph.Make(graph.Spec{Op: graph.Scalar, DType: d, Bits: v})
}
