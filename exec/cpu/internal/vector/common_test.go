package vector

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/weft/weft/graph"
)

const untouched = 0xa5

// bench has fenced memory for a call's four operands.
type bench struct {
	*testing.T
	*rand.Rand
	set    *Set
	memory [4][]byte
}

func eachSet(t *testing.T, test func(b *bench)) {
	for _, set := range Sets() {
		t.Run(set.Name, func(t *testing.T) {
			b := &bench{T: t, Rand: rand.New(rand.NewPCG(1, 2)), set: set}
			for i := range b.memory {
				b.memory[i] = fenced(t, 1<<15)
			}
			test(b)
		})
	}
}

// grid is a tile with gaps between its lines.
type grid struct {
	Operand
	d             graph.DType
	width, height int
	data          []byte
}

// grid lays a tile against one fence or the other, and marks its bytes and a margin as untouched.
func (b *bench) grid(operand int, d graph.DType, width, height int) *grid {
	const gap, margin = 3, 256
	stride, all := (width+gap)*d.Size(), b.memory[operand]
	size := (height-1)*stride + width*d.Size()
	g, start := &grid{d: d, width: width, height: height, data: all[:size+margin]}, 0
	if b.IntN(4) > 0 {
		g.data, start = all[len(all)-size-margin:], margin
	}
	copy(g.data, bytes.Repeat([]byte{untouched}, len(g.data)))
	g.Operand = Over(g.data[start:], stride)
	return g
}

func (g *grid) line(y int) []byte      { return Line[byte](&g.Operand, y, 0, g.width*g.d.Size()) }
func (g *grid) at(y, x int) graph.Bits { return graph.Load(g.d, g.line(y), x&g.Advance) }

func (g *grid) operand() *Operand {
	o := g.Operand
	return &o
}

func (g *grid) fill(value func(y, x int) graph.Bits) *grid {
	for y := range g.height {
		for x := range g.width {
			graph.Store(g.d, g.line(y), x, value(y, x))
		}
	}
	return g
}

// expect checks the first columns of a result, and that nothing outside the grid was written.
func (b *bench) expect(g *grid, columns int, ulps float64, what any, want func(y, x int) graph.Bits) {
	b.Helper()
	for y := range g.height {
		for x := range columns {
			if got, want := g.at(y, x), want(y, x); got != want && (!g.d.IsFloat() || distance(g.d, got.Float(g.d), want.Float(g.d)) > ulps) {
				b.Fatalf("%v, %d wide: (%d, %d) is %v (%#x), not %v (%#x)", what, columns, y, x, got.Float(g.d), got, want.Float(g.d), want)
			}
		}
		copy(g.line(y), bytes.Repeat([]byte{untouched}, len(g.line(y))))
	}
	if bytes.Count(g.data, []byte{untouched}) != len(g.data) {
		b.Fatalf("%v, %d wide, wrote outside its result", what, columns)
	}
}

// distance is in ulps of want. NaNs and the signs of zeros must agree.
func distance(d graph.DType, got, want float64) float64 {
	switch {
	case math.IsNaN(got) && math.IsNaN(want), math.Float64bits(got) == math.Float64bits(want):
		return 0
	case math.IsNaN(got - want), math.Signbit(got) != math.Signbit(want):
		return math.Inf(1)
	}
	mantissa, least := 23, -126
	if d == graph.Float64 {
		mantissa, least = 52, -1022
	}
	return math.Abs(got-want) / math.Ldexp(1, max(math.Ilogb(want), least)-mantissa)
}

var specials = []float64{0, math.Copysign(0, -1), 1, -1, 0.5, -2.5, math.Inf(1), math.Inf(-1), math.NaN(), 1e-40, -1e-310, 1e30}

// value is often special, and otherwise any bits or a moderate number.
func (b *bench) value(d graph.DType) graph.Bits {
	switch b.IntN(3) {
	case 0:
		return graph.FromFloat(d, specials[b.IntN(len(specials))])
	case 1:
		return graph.FromFloat(d, 4*b.NormFloat64())
	}
	if d == graph.Bool {
		return 0
	}
	return graph.Bits(b.Uint64() >> (64 - 8*d.Size()))
}

// small values have exact sums and products, in any order.
func (b *bench) small(d graph.DType) func(y, x int) graph.Bits {
	return func(_, _ int) graph.Bits { return graph.FromInt(d, b.Int64N(9)-4) }
}

// widths covers every tail of an unrolled loop, twice over unless tests are short.
func widths() int {
	if testing.Short() {
		return Copies + Lanes
	}
	return 2*Copies + Lanes
}
