package nn

import (
	"errors"
	"fmt"

	"github.com/weft/weft/tensor"
)

// Layer is a part of a model with one input and one output.
type Layer interface {
	Forward(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor
}

var errNilLayer = errors.New("the layer is nil")

// Sequential applies layers in turn. They are named by their positions.
type Sequential []Layer

// Forward returns the last layer's output.
func (s Sequential) Forward(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	for i, layer := range s {
		if layer == nil {
			return tensor.Fail("Sequential", fmt.Errorf("layer %d is nil", i), x)
		}
		x = layer.Forward(tx, x)
	}
	return x
}

// Linear computes x·Weightᵀ + Bias.
type Linear struct {
	Weight *tensor.Var // [out, in]
	Bias   *tensor.Var // [out], or nil for none
}

// NewLinear returns a layer whose weights and bias are uniform within ±1/√in.
func NewLinear(in, out int) *Linear {
	return &Linear{tensor.NewVar(fanInUniform(in, out, in)), tensor.NewVar(fanInUniform(in, out))}
}

// Forward maps the last axis of x from in to out elements.
func (l *Linear) Forward(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	if l == nil {
		return tensor.Fail("Linear", errNilLayer, x)
	}
	y := linear(tx, x, tx.Get(l.Weight))
	if l.Bias == nil {
		return y
	}
	return y.Add(tx.Get(l.Bias).Cast(y.DType()))
}

func linear(tx *tensor.Tx, x, w *tensor.Tensor) *tensor.Tensor {
	if !x.DType().IsFloat() || w.Rank() != 2 || x.Dim(-1) != w.Dim(1) {
		return tensor.Fail("Linear", errors.New("it needs floats [..., in] and a weight [out, in]"), x, w)
	}
	x = tx.Autocast(x)
	return x.MatMul(w.Cast(x.DType()).T())
}

// Embedding looks up rows of a table.
type Embedding struct {
	Weight *tensor.Var // [count, width]

	padded  bool
	padding int
}

// NewEmbedding returns a table of standard normal values.
func NewEmbedding(count, width int) *Embedding {
	return &Embedding{Weight: tensor.NewVar(tensor.Normal(count, width))}
}

// NewPaddedEmbedding is NewEmbedding with one row that starts as zeros and gets no gradient.
func NewPaddedEmbedding(count, width, padding int) *Embedding {
	if padding < 0 || padding >= count {
		return &Embedding{Weight: badVar("NewPaddedEmbedding", fmt.Errorf("the padding row %d is not in [0, %d)", padding, count))}
	}
	return &Embedding{tensor.NewVar(tensor.Normal(count, width).Update(0, padding, tensor.Zeros(1, width))), true, padding}
}

// Forward returns the row for each of ids, in a new last axis and in Weight's
// type. An id outside [0, count) makes that run fail with [tensor.ErrIndex].
func (e *Embedding) Forward(tx *tensor.Tx, ids *tensor.Tensor) *tensor.Tensor {
	if e == nil {
		return tensor.Fail("Embedding", errNilLayer, ids)
	}
	if !ids.DType().IsInteger() {
		return tensor.Fail("Embedding", errors.New("the ids must be integers"), ids)
	}
	// Unsigned, because Take would count a negative id from the end.
	rows := tx.Get(e.Weight).Take(0, ids.Cast(tensor.Uint64))
	if !e.padded {
		return rows
	}
	return tensor.Where(ids.Cast(tensor.Int64).EqualScalar(float64(e.padding)).ExpandDims(-1), rows.Detach(), rows)
}

// Dropout zeroes each element with probability P in training mode, and scales
// the rest by 1/(1-P). Otherwise it changes nothing.
type Dropout struct{ P float64 }

// Forward draws a new mask on each run.
func (d Dropout) Forward(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	if !isProbability(d.P) {
		return tensor.Fail("Dropout", fmt.Errorf("the probability %v is not in [0, 1]", d.P), x)
	}
	if d.P == 0 || !tx.Training() {
		return x
	}
	return precisely("Dropout", x, func(x *tensor.Tensor) *tensor.Tensor {
		scale := 0.0
		if d.P < 1 {
			scale = 1 / (1 - d.P)
		}
		return tensor.Where(tx.Rand().Bernoulli(d.P, x.Shape()...), zero, x.MulScalar(scale))
	})
}

var zero, one = tensor.Scalar(0), tensor.Scalar(1)

func isProbability(p float64) bool { return p >= 0 && p <= 1 }

// widened returns floats of at least 32 bits.
func widened(x *tensor.Tensor) *tensor.Tensor {
	if x.DType() == tensor.Float64 {
		return x
	}
	return x.Cast(tensor.Float32)
}

// precisely works out f in at least 32 bits, and rounds the result once.
func precisely(op string, x *tensor.Tensor, f func(*tensor.Tensor) *tensor.Tensor) *tensor.Tensor {
	if x.Err() != nil || !x.DType().IsFloat() {
		return tensor.Fail(op, errors.New("it needs floating-point elements; use Cast"), x)
	}
	return f(widened(x)).Cast(x.DType())
}
