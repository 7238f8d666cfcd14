package nn

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/weft/weft/tensor"
)

// MultiHeadConfig holds the options of NewMultiHeadAttention. The zero value gives PyTorch's defaults.
type MultiHeadConfig struct {
	BatchFirst           bool // inputs and outputs are [batch, length, width], not [length, batch, width]
	NoBias               bool
	Dropout              float64 // of the attention weights
	KeyWidth, ValueWidth int     // of those inputs; 0 for the layer's width
}

// MultiHeadAttention projects queries, keys and values, attends with several heads, and projects the result.
type MultiHeadAttention struct {
	// InProjWeight is [3·width, width]. If the keys or values have another width, it is nil and the next three are set.
	InProjWeight                          *tensor.Var
	QProjWeight, KProjWeight, VProjWeight *tensor.Var
	InProjBias                            *tensor.Var // [3·width], or nil for none
	OutProj                               *Linear

	heads  int
	config MultiHeadConfig
}

// NewMultiHeadAttention returns a layer that starts as PyTorch's does. heads must divide width.
func NewMultiHeadAttention(width, heads int, c MultiHeadConfig) *MultiHeadAttention {
	m := &MultiHeadAttention{heads: max(heads, 1), config: c}
	if width < 1 || heads < 1 || width%heads != 0 {
		m.OutProj = &Linear{Weight: badVar("NewMultiHeadAttention", fmt.Errorf("a width of %d does not divide into %d heads", width, heads))}
		return m
	}
	xavier := func(out, in int) *tensor.Var { return tensor.NewVar(XavierUniform(1, out, in)) }
	if key, value := cmp.Or(c.KeyWidth, width), cmp.Or(c.ValueWidth, width); key == width && value == width {
		m.InProjWeight = xavier(3*width, width)
	} else {
		m.QProjWeight, m.KProjWeight, m.VProjWeight = xavier(width, width), xavier(width, key), xavier(width, value)
	}
	m.OutProj = &Linear{Weight: tensor.NewVar(fanInUniform(width, width, width))}
	if !c.NoBias {
		m.InProjBias, m.OutProj.Bias = filled(0, 3*width), filled(0, width)
	}
	return m
}

// Forward lets each position of x attend to all of them.
func (m *MultiHeadAttention) Forward(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	return m.Attend(tx, x, x, x, AttentionConfig{})
}

// Attend returns a result of query's shape. The inputs may all lack the batch
// axis. A Mask or Bias broadcasts to [batch, heads, queries, keys], and a Dropout
// other than 0 replaces the layer's.
func (m *MultiHeadAttention) Attend(tx *tensor.Tx, query, key, value *tensor.Tensor, c AttentionConfig) *tensor.Tensor {
	if m == nil || m.heads == 0 || m.OutProj == nil {
		return tensor.Fail("MultiHeadAttention", errors.New("the layer is nil, or was not made by NewMultiHeadAttention"), query)
	}
	if err := m.OutProj.Weight.Err(); err != nil {
		return tensor.Fail("MultiHeadAttention", err)
	}
	rank := query.Rank()
	if rank < 2 || rank > 3 || key.Rank() != rank || value.Rank() != rank {
		return tensor.Fail("MultiHeadAttention", errors.New("the inputs need a length, a width and, in all or none, a batch axis"), query, key, value)
	}
	length := 0
	if m.config.BatchFirst {
		length = -2
	}
	in := m.project(tx, query, key, value)
	for i, x := range in {
		in[i] = reshapeLast(x.SwapAxes(length, -2), 1, m.heads, x.Dim(-1)/m.heads).SwapAxes(-3, -2)
	}
	c.Dropout = cmp.Or(c.Dropout, m.config.Dropout)
	y := Attention(tx, in[0], in[1], in[2], c).SwapAxes(-3, -2)
	return m.OutProj.Forward(tx, reshapeLast(y, 2, y.Dim(-2)*y.Dim(-1)).SwapAxes(length, -2))
}

func (m *MultiHeadAttention) project(tx *tensor.Tx, in ...*tensor.Tensor) []*tensor.Tensor {
	var weights []*tensor.Tensor
	switch {
	case m.InProjWeight == nil:
		weights = []*tensor.Tensor{tx.Get(m.QProjWeight), tx.Get(m.KProjWeight), tx.Get(m.VProjWeight)}
	case in[0] == in[1] && in[0] == in[2]:
		return (&Linear{m.InProjWeight, m.InProjBias}).Forward(tx, in[0]).Chunk(-1, 3)
	default:
		weights = tx.Get(m.InProjWeight).Chunk(0, 3)
	}
	for i, x := range in {
		in[i] = linear(tx, x, weights[i])
		if m.InProjBias != nil {
			in[i] = in[i].Add(tx.Get(m.InProjBias).Chunk(0, 3)[i].Cast(in[i].DType()))
		}
	}
	return in
}
