package transformer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

// Config is a model's sizes and variant.
type Config struct {
	Layers, Width, Heads, Hidden, Vocabulary, Length int
	KVHeads, HeadSize                                int // 0 for Heads, and for Width/Heads

	Llama   bool      // RMSNorm, rotary positions, SwiGLU and no biases; otherwise GPT-2
	Untied  bool      // whether the head has a weight of its own
	Rotary  nn.Rotary // Llama's; by default half-split, with base 10,000
	Eps     float64   // of the norms; 0 for 1e-5
	Dropout float64
}

const maxLayers = 1 << 12

func (c Config) withDefaults() (Config, error) {
	switch {
	case min(c.Layers, c.Width, c.Heads, c.Hidden, c.Vocabulary, c.Length) < 1 || min(c.KVHeads, c.HeadSize) < 0:
		return c, fmt.Errorf("a transformer's sizes must be above 0, not %d layers, width %d, %d heads, hidden width %d, vocabulary %d and length %d",
			c.Layers, c.Width, c.Heads, c.Hidden, c.Vocabulary, c.Length)
	case c.Layers > maxLayers:
		return c, fmt.Errorf("%d layers are more than the limit of %d", c.Layers, maxLayers)
	case c.HeadSize == 0 && c.Width%c.Heads != 0:
		return c, fmt.Errorf("a width of %d does not divide into %d heads", c.Width, c.Heads)
	case c.KVHeads > 0 && c.Heads%c.KVHeads != 0:
		return c, fmt.Errorf("%d heads cannot share %d heads of keys evenly", c.Heads, c.KVHeads)
	}
	c.KVHeads, c.HeadSize, c.Eps = cmp.Or(c.KVHeads, c.Heads), cmp.Or(c.HeadSize, c.Width/c.Heads), cmp.Or(c.Eps, 1e-5)
	if !c.Llama {
		return c, nil
	}
	if c.Rotary.Frequencies == nil {
		c.Rotary.Frequencies = nn.NewRotary(c.HeadSize, 10000).Frequencies
	}
	return c, tensor.Eval(c.Rotary.Frequencies)
}

// New returns an untrained model with weights of type d. The layers start as
// PyTorch's do, and the embeddings with a standard deviation of 0.02.
func New(c Config, d tensor.DType) (*Model, error) {
	var bound float64 // a bias comes just after its weight, and shares this
	return Build(c, func(name string, shape ...int) *tensor.Tensor {
		isBias := strings.HasSuffix(name, ".bias")
		switch {
		case name == "tokens.weight" || name == "positions.weight":
			return nn.Normal(0.02, shape...).Cast(d)
		case strings.Contains(name, "norm") && isBias:
			return tensor.Full(d, 0, shape...)
		case strings.Contains(name, "norm"):
			return tensor.Full(d, 1, shape...)
		case !isBias:
			bound = 1 / math.Sqrt(float64(shape[1]))
		}
		return nn.Uniform(-bound, bound, shape...).Cast(d)
	})
}

// Build returns a model of given weights. It asks for each by the name that
// nn.State gives it, and stops at one that carries an error or has another shape.
func Build(c Config, weight func(name string, shape ...int) *tensor.Tensor) (*Model, error) {
	c, err := c.withDefaults()
	if err != nil {
		return nil, err
	}
	b, m := &builder{Config: c, weight: weight}, &Model{Config: c}
	m.Tokens = &nn.Embedding{Weight: b.variable("tokens.weight", c.Vocabulary, c.Width)}
	up := 2 * c.Hidden
	if !c.Llama {
		up, m.Positions = c.Hidden, &nn.Embedding{Weight: b.variable("positions.weight", c.Length, c.Width)}
	}
	for i := range c.Layers {
		prefix := fmt.Sprintf("blocks.%d.", i)
		m.Blocks = append(m.Blocks, &Block{
			Norm1: b.norm(prefix + "norm1"),
			QKV:   b.linear(prefix+"qkv", c.Width, (c.Heads+2*c.KVHeads)*c.HeadSize),
			Out:   b.linear(prefix+"out", c.Heads*c.HeadSize, c.Width),
			Norm2: b.norm(prefix + "norm2"),
			Up:    b.linear(prefix+"up", c.Width, up),
			Down:  b.linear(prefix+"down", c.Hidden, c.Width),
		})
	}
	m.Norm = b.norm("norm")
	if c.Untied {
		m.Head = &nn.Linear{Weight: b.variable("head.weight", c.Vocabulary, c.Width)}
	}
	if b.err != nil {
		return nil, b.err
	}
	return m, nil
}

type builder struct {
	Config
	weight func(name string, shape ...int) *tensor.Tensor
	err    error
}

func (b *builder) variable(name string, shape ...int) *tensor.Var {
	if b.err != nil {
		return nil
	}
	v := tensor.NewVar(b.weight(name, shape...))
	if b.err = v.Err(); b.err == nil && !slices.Equal(v.Shape(), shape) {
		b.err = fmt.Errorf("the weight %s has shape %v, but the model's sizes need %v", name, v.Shape(), shape)
	}
	return v
}

func (b *builder) linear(name string, in, out int) *nn.Linear {
	l := &nn.Linear{Weight: b.variable(name+".weight", out, in)}
	if !b.Llama {
		l.Bias = b.variable(name+".bias", out)
	}
	return l
}

func (b *builder) norm(name string) nn.Layer {
	weight, shape := b.variable(name+".weight", b.Width), []int{b.Width}
	if b.Llama {
		return &nn.RMSNorm{Weight: weight, Shape: shape, Eps: b.Eps}
	}
	return &nn.LayerNorm{Weight: weight, Bias: b.variable(name+".bias", b.Width), Shape: shape, Eps: b.Eps}
}
