package randomgraph

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/weft/weft/graph"
)

// The size of a program.
const (
	minNodes, maxNodes = 5, 60
	maxRank            = 5
	maxElements        = 1<<21 + 1<<17 // in one array
	// maxWork bounds the elements of all nodes together, and so the oracle's time.
	maxWork = 10 << 20
)

// Options adjust what Generate makes.
type Options struct {
	// Large is the share of seeds, from 0 to 1, whose arrays have from a thousand
	// to two million elements. The other seeds give the same case whatever it is.
	Large float64
}

// Case is a program with two sets of arguments.
type Case struct {
	Seed      uint64
	Large     bool
	Program   *graph.Program
	Arguments [2]Arguments

	key []byte
}

// Arguments are what one run of a program is given.
type Arguments struct {
	Inputs  [][]byte
	Scalars []graph.Bits
}

// String numbers the nodes as the device sees them, after Guard.
func (c *Case) String() string {
	return fmt.Sprintf("seed %d, large %v\n%v\noverwrites (output:input) %v, scalars (bits) %#x then %#x",
		c.Seed, c.Large, c.Program.Guard(), c.Program.Overwrites, c.Arguments[0].Scalars, c.Arguments[1].Scalars)
}

// generator grows one graph.
type generator struct {
	*rand.Rand
	elements int         // the size that new arrays aim at
	dtype    graph.DType // of most arrays
	special  bool        // whether data may hold NaN, infinities and extremes
	dyadic   bool        // whether float data is small multiples of a power of two

	pool   []*graph.Node // what later moves may build on
	inputs []*graph.Node
	writes []write
}

type write struct{ input, value *graph.Node }

// Generate returns the case for a seed.
func Generate(seed uint64, options Options) *Case {
	random := newRandom(seed)
	c := &Case{Seed: seed, Large: random.Float64() < options.Large}
	for {
		g := newGenerator(random, c.Large)
		g.grow(minNodes + g.IntN(maxNodes-minNodes))
		outputs := g.roots()
		for range g.IntN(3) {
			outputs = slices.Insert(outputs, 0, g.extraOutput())
		}
		var unused []*graph.Node
		if g.chance(0.05) {
			unused = append(unused, g.input(g.anyType(), graph.Shape{3}))
		}
		r := graph.Record(outputs, 0, unused...)
		if c.Program = r.Program(); len(c.Program.Nodes) >= minNodes && fits(c.Program, g.elements) {
			g.complete(c, r)
			return c
		}
	}
}

func newRandom(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0x77656674)) }

func newGenerator(random *rand.Rand, large bool) *generator {
	g := &generator{Rand: random}
	g.elements, g.special, g.dyadic = 8<<g.IntN(7), g.chance(0.3), g.chance(0.4)
	if large {
		g.elements, g.special, g.dyadic = 1100<<g.IntN(12), g.chance(0.1), g.chance(0.8)
	}
	if g.dtype = graph.Float32; g.chance(0.55) {
		g.dtype = g.anyType()
	}
	g.pool = append(g.pool, g.input(g.dtype, g.shape(g.IntN(maxRank+1))))
	return g
}

// grow makes moves until the graph has about that many nodes, and takes back those that go too far.
func (g *generator) grow(nodes int) {
	for failures := 0; failures < 12; {
		before := *g
		if made := g.move()(g, g.recent()); made != nil {
			g.pool = append(g.pool, made)
		}
		p := graph.Record(g.roots(), 0).Program()
		if !fits(p, g.elements) || len(g.pool) == len(before.pool) && len(g.writes) == len(before.writes) {
			*g = before
			failures++
		} else if len(p.Nodes) >= nodes {
			return
		}
	}
}

func fits(p *graph.Program, elements int) bool {
	work := 0
	for _, n := range p.Nodes {
		if n.Size() > min(max(8*elements, 2048), maxElements) || len(n.Shape) > maxRank+1 {
			return false
		}
		if work += n.Size(); n.Op == graph.MatMul {
			work += n.Size() * n.In[0].Shape[len(n.Shape)-1] / 16
		}
	}
	return len(p.Nodes) <= maxNodes && work <= maxWork
}

// roots returns the members of the pool that nothing uses, and then the writes,
// each tied to its input as package tensor ties them.
func (g *generator) roots() []*graph.Node {
	var written []*graph.Node
	for _, w := range g.writes {
		written = append(written, graph.Make(graph.Spec{Op: graph.Hook}, w.value, w.input))
	}
	used := map[*graph.Node]bool{}
	var visit func(nodes []*graph.Node)
	visit = func(nodes []*graph.Node) {
		for _, n := range nodes {
			if !used[n] {
				used[n] = true
				visit(n.In)
			}
		}
	}
	visit(written)
	for _, n := range g.pool {
		visit(n.In)
	}
	return append(slices.DeleteFunc(slices.Clone(g.pool), func(n *graph.Node) bool { return used[n] }), written...)
}

// extraOutput is an intermediate, a repeat of another output, an input or a constant.
func (g *generator) extraOutput() *graph.Node {
	switch g.IntN(8) {
	case 0:
		return oneOf(g, g.inputs...)
	case 1:
		return g.constant(g.anyType(), g.recent().Shape)
	}
	return oneOf(g, g.pool...)
}

// complete gives c its overwrites, key and arguments.
func (g *generator) complete(c *Case, r *graph.Recording) {
	p := c.Program
	p.Overwrites = map[int]int{}
	for i, w := range g.writes {
		p.Overwrites[len(p.Outputs)-len(g.writes)+i] = slices.IndexFunc(r.Inputs, func(s graph.Source) bool { return s.Node == w.input })
	}
	c.key = fmt.Appendf(nil, "random %v %s", p.Overwrites, r.Key)
	c.Arguments[0].Scalars, c.Arguments[1].Scalars = r.Scalars, slices.Clone(r.Scalars)
	for _, n := range p.Nodes {
		if n.Op == graph.Scalar {
			c.Arguments[1].Scalars[n.Attr[0]] = g.distribution(n.DType)()
		}
	}
	for run := range c.Arguments {
		for _, source := range r.Inputs {
			draw := source.Data.(distribution)
			data := encode(source.Node.DType, source.Node.Size(), func(int) graph.Bits { return draw() })
			c.Arguments[run].Inputs = append(c.Arguments[run].Inputs, data)
		}
	}
}

func (g *generator) chance(p float64) bool { return g.Float64() < p }

func oneOf[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// recent picks from the pool, mostly the latest, which makes chains with some sharing.
func (g *generator) recent() *graph.Node {
	if g.chance(0.65) {
		return g.pool[len(g.pool)-1]
	}
	return oneOf(g, g.pool...)
}
