package tensor

import (
	"encoding/binary"
	"sync"

	"github.com/weft/weft/graph"
)

// Rand draws random tensors. The bits behind a draw depend only on the seed and
// on how many draws and steps came before it, so they are the same on every device.
//
// Inside a step, draw from tx.Rand() or r.In(tx), which give new numbers on each
// call of a compiled function.
type Rand struct {
	generator *generator
	tx        *Tx
	inStep    bool
}

// RandState is all that a Rand remembers.
type RandState struct{ Seed, Draws uint64 }

type generator struct {
	mu    sync.Mutex
	state RandState
}

// stream is a step's share of a generator: one draw, which it subdivides.
type stream struct {
	state *graph.Node // the seed and the draw's number
	draws int
}

// stepDrawBits is the room, in a stream's number, for counting draws within a step.
const stepDrawBits = 24

var defaultRand = NewRand(0)

// NewRand returns a generator of its own.
func NewRand(seed uint64) *Rand { return &Rand{generator: &generator{state: RandState{Seed: seed}}} }

// DefaultRand returns the generator behind tx.Rand and the package's random functions. Its seed starts as 0.
func DefaultRand() *Rand { return defaultRand }

// Seed restarts the default generator.
func Seed(seed uint64) { defaultRand.SetState(RandState{Seed: seed}) }

// Rand returns the default generator, for use in this step.
func (tx *Tx) Rand() *Rand { return defaultRand.In(tx) }

// In returns r for use in a step.
func (r *Rand) In(tx *Tx) *Rand { return &Rand{r.source(), tx, true} }

func (r *Rand) source() *generator {
	if r == nil || r.generator == nil {
		return defaultRand.generator
	}
	return r.generator
}

// State returns what SetState needs to repeat the draws that follow.
func (r *Rand) State() RandState {
	g := r.source()
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.state
}

// SetState restarts r from a state.
func (r *Rand) SetState(state RandState) {
	g := r.source()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.state = state
}

func (g *generator) next() RandState {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.state.Draws++
	return RandState{g.state.Seed, g.state.Draws - 1}
}

func (g *generator) nextBytes() []byte {
	state := g.next()
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, state.Seed), state.Draws<<stepDrawBits)
}

// bits returns a Uint64 tensor of random bits. Every distribution is made from it.
func (r *Rand) bits(op string, shape []int) *Tensor {
	full := append(graph.Shape(nil), shape...)
	if err := full.Validate(); err != nil {
		return fail(op, err)
	}
	argument := func(v uint64) *graph.Node {
		return graph.Make(graph.Spec{Op: graph.Scalar, DType: Uint64, Bits: graph.Bits(v)})
	}
	var from lineage
	var key, number *graph.Node
	if r == nil || !r.inStep {
		state := r.source().next()
		from.moment, key, number = newMoment("a random draw without the Tx"), argument(state.Seed), argument(state.Draws<<stepDrawBits)
	} else {
		var s stream
		if !r.tx.update(func() { s = r.tx.draw(r.generator) }) {
			return fail(op, errNoStep)
		}
		from.tx, key = r.tx, s.state.Slice(0, 0, 1, 1)
		number = graph.Map(graph.Add, s.state.Slice(0, 1, 1, 1).Reshape(nil), argument(uint64(s.draws)))
	}
	counter := graph.Positions(graph.Shape{full.Size()}, 0).Cast(Uint64).Reshape(full)
	return from.wrap(graph.Map(graph.Random, key.BroadcastScalar(full), number.BroadcastScalar(full), counter))
}

// draw returns g's stream as it was before this draw. It is called with tx locked.
func (tx *Tx) draw(g *generator) stream {
	s, ok := tx.streams[g]
	if !ok {
		if tx.tracing {
			s = &stream{state: graph.NewInput(Uint64, graph.Shape{2}, &slot{generator: g}, nil)}
		} else {
			s = &stream{state: stored(Uint64, graph.Shape{2}, g.nextBytes())}
		}
		if tx.streams == nil {
			tx.streams = map[*generator]*stream{}
		}
		tx.streams[g] = s
	}
	s.draws++
	return stream{s.state, s.draws - 1}
}
