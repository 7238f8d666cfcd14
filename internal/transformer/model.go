package transformer

import (
	"errors"
	"fmt"

	"github.com/weft/weft/nn"
	"github.com/weft/weft/tensor"
)

// Model predicts each token's successor.
type Model struct {
	Config            Config
	Tokens, Positions *nn.Embedding // Llama has no Positions
	Blocks            []*Block
	Norm              nn.Layer
	Head              *nn.Linear // nil if it is tied to Tokens
}

// Block is attention and then a perceptron, each added to its input.
type Block struct {
	Norm1    nn.Layer
	QKV, Out *nn.Linear // QKV's rows are the queries', the keys' and the values'
	Norm2    nn.Layer
	Up, Down *nn.Linear // in Llama, the first half of Up's rows are the gate's
}

// Cache is what a model remembers of the tokens so far.
type Cache []nn.KVCache

// NewCache returns a cache for batch sequences of up to length tokens.
func (m *Model) NewCache(d tensor.DType, batch, length int) Cache {
	cache := make(Cache, len(m.Blocks))
	for i := range cache {
		cache[i] = nn.NewKVCache(d, batch, m.Config.KVHeads, length, m.Config.HeadSize)
	}
	return cache
}

// Forward maps ids [batch, n] to logits [batch, n, vocabulary].
func (m *Model) Forward(tx *tensor.Tx, ids *tensor.Tensor) *tensor.Tensor {
	return m.logits(tx, m.hidden(tx, ids, nil, nil))
}

// Decode is Forward for ids that start at position, after the tokens in cache. It adds them to cache.
func (m *Model) Decode(tx *tensor.Tx, ids, position *tensor.Tensor, cache Cache) *tensor.Tensor {
	return m.logits(tx, m.hidden(tx, ids, position, cache))
}

// Next is Decode, but works out only the last token's logits, [batch, vocabulary].
func (m *Model) Next(tx *tensor.Tx, ids, position *tensor.Tensor, cache Cache) *tensor.Tensor {
	return m.logits(tx, m.hidden(tx, ids, position, cache).Index(1, -1))
}

func (m *Model) logits(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	head := m.Head
	if head == nil {
		head = &nn.Linear{Weight: m.Tokens.Weight}
	}
	return head.Forward(tx, m.Norm.Forward(tx, x))
}

func (m *Model) hidden(tx *tensor.Tx, ids, start *tensor.Tensor, cache Cache) *tensor.Tensor {
	switch {
	case ids.Rank() != 2 || ids.Dim(1) > m.Config.Length:
		return tensor.Fail("transformer", fmt.Errorf("it needs ids [batch, n], with n at most %d", m.Config.Length), ids)
	case (start != nil || cache != nil) && (start == nil || len(cache) != len(m.Blocks)):
		return tensor.Fail("transformer", errors.New("decoding needs a position, and a cache from NewCache"), ids)
	}
	x, positions := m.Tokens.Forward(tx, ids), tensor.Arange(ids.Dim(1))
	if start != nil {
		positions = positions.Add(start.Reshape())
		if m.Positions != nil {
			x = x.Add(m.Positions.Forward(tx, positions))
		}
	} else if m.Positions != nil {
		x = x.Add(tx.Get(m.Positions.Weight).Slice(0, 0, ids.Dim(1)))
	}
	c := m.Config
	dropout := nn.Dropout{P: c.Dropout}
	x = dropout.Forward(tx, tx.Autocast(x))
	for i, b := range m.Blocks {
		qkv := b.QKV.Forward(tx, b.Norm1.Forward(tx, x)).Reshape(x.Dim(0), x.Dim(1), c.Heads+2*c.KVHeads, c.HeadSize)
		parts := qkv.SwapAxes(1, 2).Split(1, c.Heads, c.KVHeads, c.KVHeads)
		q, k, v := parts[0], parts[1], parts[2]
		if c.Llama {
			q, k = c.Rotary.Apply(q, positions), c.Rotary.Apply(k, positions)
		}
		if cache != nil {
			k, v = cache[i].Update(tx, start, k, v)
		}
		y := nn.Attention(tx, q, k, v, nn.AttentionConfig{Causal: true, Offset: start, Dropout: c.Dropout})
		x = x.Add(dropout.Forward(tx, b.Out.Forward(tx, y.SwapAxes(1, 2).Reshape(x.Dim(0), x.Dim(1), c.Heads*c.HeadSize))))
		x = x.Add(dropout.Forward(tx, b.Down.Forward(tx, c.activate(b.Up.Forward(tx, b.Norm2.Forward(tx, x))))))
	}
	return x
}

func (c Config) activate(x *tensor.Tensor) *tensor.Tensor {
	if !c.Llama {
		return nn.GELUTanh(x)
	}
	halves := x.Chunk(-1, 2)
	return nn.SiLU(halves[0]).Mul(halves[1])
}
