package tile

import (
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// Rough costs in nanoseconds, for choosing a layout and sharing out the work.
const (
	stepNs    = 5
	lineNs    = 1
	vectorNs  = 0.02 // for each element and unit of graph.Op.Cost
	scalarNs  = 0.5
	divideNs  = 2
	leastSize = 64 // a nest with fewer elements takes the first layout that can run it
)

// Compile prepares a Loop group's nest, and returns what runs it, which may be called concurrently.
// overwrites maps outputs to the inputs whose memory they share.
func Compile(n *kernels.Nest, set *vector.Set, overwrites map[int]int) func(*exec.Bindings) {
	choose := byFlag(n, func(assumed map[*kernels.Value]bool) *kernel { return cheapest(n, set, overwrites, assumed) })
	return func(b *exec.Bindings) { choose(b).run(b) }
}

// byFlag returns what finds a launch's kernel. If one stored bool chooses for all
// elements, as in an update that may be skipped, each choice gets its own.
func byFlag(n *kernels.Nest, compile func(assumed map[*kernels.Value]bool) *kernel) func(*exec.Bindings) *kernel {
	isFlag := func(v *kernels.Value) bool {
		return v.Kind == kernels.Load && v.DType == graph.Bool && v.Offset.IsConst() && len(v.Bounds) == 0
	}
	i := slices.IndexFunc(n.Values, isFlag)
	if i < 0 || n.Rows*n.Cols < tileElements {
		only := compile(nil)
		return func(*exec.Bindings) *kernel { return only }
	}
	flag := n.Values[i]
	assuming := func(value bool) func() *kernel {
		return sync.OnceValue(func() *kernel { return compile(map[*kernels.Value]bool{flag: value}) })
	}
	ifSet, ifClear := assuming(true), assuming(false)
	return func(b *exec.Bindings) *kernel {
		if Memory(b, n.Buffers[flag.Slot].Place)[flag.Offset.Offset] != 0 {
			return ifSet()
		}
		return ifClear()
	}
}

func cheapest(n *kernels.Nest, set *vector.Set, overwrites map[int]int, assumed map[*kernels.Value]bool) *kernel {
	best := &compiler{kernel: &kernel{ns: math.Inf(1)}}
	for _, l := range layouts(n) {
		for _, square := range []bool{false, true} {
			l.chooseTile(square)
			c := newCompiler(n, l, set, overwrites)
			c.assumed = assumed
			if c.compile(); c.ns < best.ns {
				best = c
			}
			if !c.transposes {
				break
			}
		}
		if best.nest != nil && (n.Rows*n.Cols < leastSize || !best.irregular && !best.transposes && best.tile[x] >= vector.Copies) {
			break
		}
	}
	best.allocate()
	return best.kernel
}

// compiler turns a nest into steps, for one layout.
type compiler struct {
	*kernel
	nest          *kernels.Nest
	set           *vector.Set
	overwrites    map[int]int
	leastStreamed int // bytes in an array that no cache would hold
	builder       *index.Builder
	rewrite       *index.Substitution
	// known holds the registers of values, expressions, atoms, constants and spread registers.
	known      map[any]*register
	uses       []int  // by value
	steps      []step // of the pass in the making
	passStart  int    // the first of its registers
	assumed    map[*kernels.Value]bool
	loads      []loaded
	accesses   []*access
	irregular  bool // whether anything moves an element at a time
	isEpilogue bool // whether tiles may start anywhere
	transposes bool // whether some array has adjacent elements along y
}

func newCompiler(n *kernels.Nest, l layout, set *vector.Set, overwrites map[int]int) *compiler {
	b := index.NewBuilder()
	return &compiler{
		kernel: &kernel{layout: l, buffers: n.Buffers}, nest: n, set: set, overwrites: ownOverwrites(n, overwrites), leastStreamed: 64 << 20,
		uses: countUses(n), builder: b, rewrite: l.substitution(b), known: make(map[any]*register, len(n.Values)),
	}
}

// ownOverwrites keeps those of n's outputs, so that compiling n takes no longer in a large program.
func ownOverwrites(n *kernels.Nest, overwrites map[int]int) map[int]int {
	own := map[int]int{}
	for _, b := range n.Buffers {
		if input, ok := overwrites[b.At]; ok && b.Area == plan.Output {
			own[b.At] = input
		}
	}
	return own
}

// compile makes one pass if a tile holds whole rows. Otherwise each phase is a
// pass, which computes again what it needs, and the stores wait for the last.
func (c *compiler) compile() {
	if c.nest.Count != nil {
		if c.count = c.value(c.nest.Count); c.count.axes&plane != 0 {
			c.ns = math.Inf(1)
			return
		}
		c.endPass(false)
	}
	for phase := 1; c.count != nil || c.tiles(c.combined) > 1; phase++ {
		for _, v := range c.nest.Values {
			if v.Kind == kernels.Reduce && v.Phase == phase {
				c.value(v)
			}
		}
		if len(c.steps) == 0 {
			break
		}
		c.endPass(true)
	}
	c.endPass(c.storeAll())
}

func (c *compiler) endPass(everyColumn bool) {
	c.assignPrefetches()
	repeated := slices.DeleteFunc(slices.Clone(c.steps), func(s step) bool { return s.when == atStart })
	c.passes, c.steps, c.loads, c.accesses = append(c.passes, pass{c.steps, repeated, everyColumn}), nil, nil, nil
	maps.DeleteFunc(c.known, func(key any, r *register) bool {
		v, _ := key.(*kernels.Value)
		// An empty row skips this pass, so nothing but its results can be relied on.
		skippable := c.count != nil && everyColumn && r.id >= c.passStart && (v == nil || v.Kind != kernels.Reduce)
		return r.axes&(1<<c.combined|onPiece) != 0 || skippable
	})
	c.passStart = len(c.registers)
}

func (c *compiler) remember(key any, compute func() *register) *register {
	r, ok := c.known[key]
	if !ok {
		r = compute()
		c.known[key] = r
	}
	return r
}

// emit adds a step that works on the axes of shape, at a cost for each element.
func (c *compiler) emit(s step, shape axes, elementNs float64) {
	s.shape, s.ns = shape&plane, elementNs
	if s.when |= shape | atStart; c.isTransient(shape) {
		s.when |= always
	}
	runs, moved := 1.0, false
	for _, a := range c.order() {
		if moved = moved || s.when&(1<<a|onPiece|always) != 0 && c.tiles(a) > 1; moved && (a != c.combined || c.count == nil) {
			runs *= float64(c.tiles(a))
		}
	}
	width, height := extentOf(shape, &c.tile)
	if elementNs < scalarNs {
		width = vector.Padded(width)
	} else if shape&plane != 0 && runs > 1 {
		c.irregular = true
	}
	c.ns += runs * (stepNs + float64(height)*(lineNs+float64(width)*elementNs))
	c.steps = append(c.steps, s)
}

func (c *compiler) value(v *kernels.Value) *register {
	return c.remember(v, func() *register {
		switch v.Kind {
		case kernels.Const:
			return c.constant(v.DType, v.Bits)
		case kernels.Scalar:
			number := c.nest.Scalars[v.Slot]
			return c.uniform(v.DType, func(f *frame) graph.Bits { return f.scalars[number] })
		case kernels.Load:
			return c.load(v)
		case kernels.Position:
			return c.position(c.rewrite.Apply(v.Offset))
		case kernels.Inside:
			return c.inside(c.bounds(v.Bounds))
		case kernels.Reduce:
			return c.reduce(v)
		case kernels.Product:
			return c.product(v)
		case kernels.Scan:
			return c.scan(v)
		}
		return c.compute(v)
	})
}

func (c *compiler) compute(v *kernels.Value) *register {
	first, d := v.In[0], v.In[len(v.In)-1].DType
	switch isSet, isAssumed := c.assumed[first]; {
	case v.Op == graph.Bitcast:
		return c.value(first)
	case v.Op == graph.Where && isSet:
		return c.value(v.In[1])
	case v.Op == graph.Where && isAssumed:
		return c.value(v.In[2])
	}
	if r := c.compound(v); r != nil {
		return r
	}
	var room [3]*register
	in := room[:len(v.In)]
	for i, operand := range v.In {
		in[i] = c.value(operand)
	}
	// Narrow elements are copied faster than they are chosen.
	if v.Op == graph.Where && d.Size() < 4 && c.tile[x] >= vector.Copies && in[0].axes&onX == 0 && (in[1].axes|in[2].axes)&onX != 0 {
		return c.chooseLines(in[0], in[1], in[2])
	}
	return c.apply(v.Op, d, v.DType, in...)
}

// chooseLines is Where for a condition that is the same along x.
func (c *compiler) chooseLines(condition, then, otherwise *register) *register {
	shape := condition.axes | then.axes | otherwise.axes
	sources, r := [2]*register{c.whole(otherwise, shape), c.whole(then, shape)}, c.newRegister(then.size, shape)
	c.emit(step{dst: r, in: [3]*register{condition, sources[0], sources[1]}, run: func(f *frame) {
		width, height := extentOf(shape, &f.size)
		count, _ := extentOf(condition.axes, &f.size)
		choices := f.line(condition, 0, count)
		for line := range height {
			copy(f.line(r, line, width), f.line(sources[min(choices[min(line, count-1)], 1)], line, width))
		}
	}}, shape, vectorNs)
	return r
}

func (c *compiler) constant(d graph.DType, value graph.Bits) *register {
	return c.remember([2]uint64{uint64(d), uint64(value)}, func() *register {
		return c.uniform(d, func(*frame) graph.Bits { return value })
	})
}

func (c *compiler) uniform(d graph.DType, value func(*frame) graph.Bits) *register {
	r := c.newRegister(d.Size(), 0)
	c.emit(step{dst: r, run: func(f *frame) { graph.Store(d, f.line(r, 0, 1), 0, value(f)) }}, 0, 0)
	return r
}

// apply computes a pointwise op on the axes that any operand has.
func (c *compiler) apply(op graph.Op, operand, result graph.DType, in ...*register) *register {
	ns := vectorNs * float64(op.Cost())
	if !operand.IsFloat() && (op == graph.Div || op == graph.Mod) {
		ns = divideNs
	}
	return c.call(c.set.Map(op, operand, result), result.Size(), ns, in)
}

// call emits a map whose results have that size, at a cost for each.
func (c *compiler) call(primitive vector.Func, size int, ns float64, in []*register) *register {
	shape, s := shapeOf(in), step{primitive: primitive}
	for i := range s.in {
		s.in[i] = c.widen(in[min(i, len(in)-1)], shape)
	}
	s.dst = c.newRegister(size, shape)
	irregular := c.irregular
	c.emit(s, shape, ns)
	c.irregular = irregular // no layout makes the op itself cheaper
	return s.dst
}

// widen makes r an operand for a step on shape. A value that is the same along each line becomes a repeated operand.
func (c *compiler) widen(r *register, shape axes) *register {
	if along := alongOf(shape); along == none || r.axes&(1<<along) != 0 {
		return r
	}
	return c.spread(r, vector.Copies, 0)
}

// whole is widen for the steps that take no repeated operand.
func (c *compiler) whole(r *register, shape axes) *register {
	if along := alongOf(shape); along != none && r.axes&(1<<along) == 0 {
		return c.spread(r, c.tile[along], vector.Moving)
	}
	return r
}

func (c *compiler) spread(from *register, width, advance int) *register {
	type key struct {
		from           *register
		width, advance int
	}
	height := 1
	if from.axes&onY != 0 {
		width, height = min(width, c.tile[x]), c.tile[y]
	}
	return c.remember(key{from, width, advance}, func() *register {
		r, spread := c.reserve(from.size, from.axes, width, height), c.set.Spread(from.size)
		r.advance = advance
		c.emit(step{dst: r, in: [3]*register{from}, run: func(f *frame) {
			lines, _ := extentOf(from.axes, &f.size)
			f.spare[0] = vector.Operand{Start: f.view(from).Start, Stride: from.size}
			spread(f.view(r), &f.spare[0], nil, nil, width, lines)
		}}, from.axes, min(vectorNs*float64(width), scalarNs-vectorNs))
		return r
	})
}
