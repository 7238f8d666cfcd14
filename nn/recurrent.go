package nn

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft/weft/tensor"
)

// RecurrentConfig holds the choices for an LSTM or a GRU. Its zero value has PyTorch's defaults.
type RecurrentConfig struct {
	Layers        int // 0 means 1
	Bidirectional bool
	BatchFirst    bool // sequences are [batch, time, features], not [time, batch, features]
	NoBias        bool
	Dropout       float64 // between layers
}

const maxRecurrentLayers = 1 << 10

// LSTM is a long short-term memory. Time is unrolled, so each sequence length has a plan of its own.
type LSTM struct {
	// Weights has PyTorch's names, such as weight_ih_l0 and bias_hh_l1_reverse.
	Weights map[string]*tensor.Var `nn:",inline"`
	stack   stack
}

// NewLSTM returns an LSTM whose weights are uniform within ±1/√hidden.
func NewLSTM(in, hidden int, config RecurrentConfig) *LSTM {
	s := newStack("LSTM", in, hidden, config)
	return &LSTM{s.newWeights(4), s}
}

// Forward returns the last layer's output at each time, starting from a state of zeros.
func (l *LSTM) Forward(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	y, _, _ := l.Continue(tx, x, nil, nil)
	return y
}

// Continue is Forward from a hidden and a cell state, and returns the last ones
// too. Each is [layers · directions, batch, hidden], or nil for zeros.
func (l *LSTM) Continue(tx *tensor.Tx, x, h, c *tensor.Tensor) (y, lastH, lastC *tensor.Tensor) {
	if l == nil {
		l = new(LSTM)
	}
	y, last := l.stack.run(tx, l.Weights, x, []*tensor.Tensor{h, c}, func(input, recurrent *tensor.Tensor, state []*tensor.Tensor) {
		gates := input.Add(recurrent).Chunk(1, 4)
		state[1] = gates[1].Sigmoid().Mul(state[1]).Add(gates[0].Sigmoid().Mul(gates[2].Tanh()))
		state[0] = gates[3].Sigmoid().Mul(state[1].Tanh())
	})
	return y, last[0], last[1]
}

// GRU is a gated recurrent unit. Time is unrolled, so each sequence length has a plan of its own.
type GRU struct {
	// Weights has PyTorch's names, such as weight_ih_l0 and bias_hh_l1_reverse.
	Weights map[string]*tensor.Var `nn:",inline"`
	stack   stack
}

// NewGRU returns a GRU whose weights are uniform within ±1/√hidden.
func NewGRU(in, hidden int, config RecurrentConfig) *GRU {
	s := newStack("GRU", in, hidden, config)
	return &GRU{s.newWeights(3), s}
}

// Forward returns the last layer's output at each time, starting from a state of zeros.
func (g *GRU) Forward(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
	y, _ := g.Continue(tx, x, nil)
	return y
}

// Continue is Forward from a hidden state, and returns the last one too. It is
// [layers · directions, batch, hidden], or nil for zeros.
func (g *GRU) Continue(tx *tensor.Tx, x, h *tensor.Tensor) (y, lastH *tensor.Tensor) {
	if g == nil {
		g = new(GRU)
	}
	y, last := g.stack.run(tx, g.Weights, x, []*tensor.Tensor{h}, func(input, recurrent *tensor.Tensor, state []*tensor.Tensor) {
		a, b := input.Chunk(1, 3), recurrent.Chunk(1, 3)
		reset, keep := a[0].Add(b[0]).Sigmoid(), a[1].Add(b[1]).Sigmoid()
		candidate := a[2].Add(reset.Mul(b[2])).Tanh()
		state[0] = candidate.Add(keep.Mul(state[0].Sub(candidate)))
	})
	return y, last[0]
}

// A cell updates state, whose first element is its output, from the projections
// of its input and of its last output. All have at least 32 bits.
type cell func(input, recurrent *tensor.Tensor, state []*tensor.Tensor)

// stack is what LSTM and GRU share: layers of cells that run in one direction or both.
type stack struct {
	RecurrentConfig
	op                     string
	in, hidden, directions int
	err                    error
}

func newStack(op string, in, hidden int, config RecurrentConfig) stack {
	s := stack{RecurrentConfig: config, op: op, in: in, hidden: hidden, directions: 1}
	if s.Bidirectional {
		s.directions = 2
	}
	if in < 1 || hidden < 1 || s.Layers < 0 || s.Layers > maxRecurrentLayers || !isProbability(s.Dropout) {
		s.err = tensor.Fail("New"+op, fmt.Errorf("it needs sizes above 0, up to %d layers and a dropout in [0, 1], not %d, %d and %+v",
			maxRecurrentLayers, in, hidden, config)).Err()
	}
	s.Layers = max(s.Layers, 1)
	return s
}

func suffix(kind string, layer, direction int) string {
	return fmt.Sprintf("_%s_l%d%s", kind, layer, [...]string{"", "_reverse"}[direction])
}

func (s *stack) newWeights(gates int) map[string]*tensor.Var {
	if s.err != nil {
		return map[string]*tensor.Var{"error": badVar(s.op, s.err)}
	}
	weights, in := map[string]*tensor.Var{}, s.in
	add := func(suffix string, width int) {
		weights["weight"+suffix] = tensor.NewVar(fanInUniform(s.hidden, gates*s.hidden, width))
		if !s.NoBias {
			weights["bias"+suffix] = tensor.NewVar(fanInUniform(s.hidden, gates*s.hidden))
		}
	}
	for layer := range s.Layers {
		for direction := range s.directions {
			add(suffix("ih", layer, direction), in)
			add(suffix("hh", layer, direction), s.hidden)
		}
		in = s.directions * s.hidden
	}
	return weights
}

func (s *stack) run(tx *tensor.Tx, weights map[string]*tensor.Var, x *tensor.Tensor, first []*tensor.Tensor, step cell) (*tensor.Tensor, []*tensor.Tensor) {
	x = s.timeMajor(x)
	if failed := s.check(x, first); failed != nil {
		return failed, slices.Repeat([]*tensor.Tensor{failed}, len(first))
	}
	d, steps, zeros := x.DType(), x.Dim(0), tensor.Full(x.DType(), 0, x.Dim(1), s.hidden)
	lasts := make([][]*tensor.Tensor, len(first))
	for layer := range s.Layers {
		if layer > 0 {
			x = Dropout{s.Dropout}.Forward(tx, x)
		}
		halves := make([]*tensor.Tensor, s.directions)
		for direction := range halves {
			linear := func(kind string) *Linear {
				name := suffix(kind, layer, direction)
				return &Linear{weights["weight"+name], weights["bias"+name]}
			}
			state := make([]*tensor.Tensor, len(first))
			for i, given := range first {
				if state[i] = widened(zeros); given != nil {
					state[i] = widened(given.Index(0, layer*s.directions+direction))
				}
			}
			inputs, recurrent := eachTime(linear("ih").Forward(tx, x), steps), linear("hh")
			outputs, h := make([]*tensor.Tensor, steps), state[0].Cast(d)
			for t := range steps {
				if direction == 1 {
					t = steps - 1 - t
				}
				step(widened(inputs[t]), widened(recurrent.Forward(tx, h)), state)
				h = state[0].Cast(d)
				outputs[t] = h
			}
			halves[direction] = tensor.Stack(0, outputs...)
			for i, last := range state {
				lasts[i] = append(lasts[i], last.Cast(d))
			}
		}
		x = tensor.Concat(2, halves...)
	}
	last := make([]*tensor.Tensor, len(first))
	for i := range last {
		last[i] = tensor.Stack(0, lasts[i]...)
	}
	return s.timeMajor(x), last
}

// timeMajor converts between the caller's layout and [time, batch, features], either way.
func (s *stack) timeMajor(x *tensor.Tensor) *tensor.Tensor {
	if s.BatchFirst && x.Rank() == 3 {
		return x.SwapAxes(0, 1)
	}
	return x
}

// check returns a tensor that says what is wrong, or nil.
func (s *stack) check(x *tensor.Tensor, first []*tensor.Tensor) *tensor.Tensor {
	switch {
	case s.op == "":
		return tensor.Fail("Forward", errors.New("the layer is nil, or was not made by NewLSTM or NewGRU"), x)
	case s.err != nil:
		return tensor.Fail(s.op, s.err, x)
	case x.Rank() != 3 || x.Dim(0) == 0 || x.Dim(2) != s.in:
		return tensor.Fail(s.op, fmt.Errorf("it needs a batch of sequences with at least one time step and %d features", s.in), s.timeMajor(x))
	}
	shape := []int{s.Layers * s.directions, x.Dim(1), s.hidden}
	for _, state := range first {
		if state != nil && !slices.Equal(state.Shape(), shape) {
			return tensor.Fail(s.op, fmt.Errorf("the state must have shape %v", shape), state)
		}
	}
	return nil
}

// eachTime is Unstack by halving. A slice's gradient is padded to the size of
// its source, so slicing each time step from the whole would cost steps².
func eachTime(x *tensor.Tensor, steps int) []*tensor.Tensor {
	if steps == 1 {
		return []*tensor.Tensor{x.Squeeze(0)}
	}
	half := steps / 2
	return append(eachTime(x.Slice(0, 0, half), half), eachTime(x.Slice(0, half, steps), steps-half)...)
}
