package tile

import (
	"slices"
	"sync"

	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// pattern is a load whose lines all take their elements from the same offsets, which are known
// before it runs: strided, repeated, padded or joined. It is done by permuting vectors.
type pattern struct {
	*access
	// whole covers all of x, unless it repeats in each tile. last is then for the last one.
	whole, last func() *vector.Pattern
	repeats     bool
}

// usesOfX reports whether an expression varies along x, and whether it does so with nothing else.
func (c *compiler) usesOfX(e *index.Expr) (some, only bool) {
	only = true
	e.Vars(func(name int) {
		some = some || name == x || name >= none && c.value(c.nest.Symbol(name)).axes&onX != 0
		only = only && name == x
	})
	return some, only
}

// separate splits a load's offset into the terms that divide x and the rest, and its bounds
// into those on x and the rest. It fails where x is mixed with anything else.
func (c *compiler) separate(offset *index.Expr, bounds []kernels.Bound) (divided, rest *index.Expr, onLane, onLine []kernels.Bound, ok bool) {
	divided = c.builder.Const(0)
	for _, t := range offset.Terms {
		term := &index.Expr{Terms: []index.Term{t}}
		if some, only := c.usesOfX(term); some && !only {
			return nil, nil, nil, nil, false
		} else if some && !isAxis(t.Atom) {
			divided = c.builder.Add(divided, term)
		}
	}
	for _, b := range bounds {
		switch some, only := c.usesOfX(b.Expr); {
		case !some:
			onLine = append(onLine, b)
		case only:
			onLane = append(onLane, b)
		default:
			return nil, nil, nil, nil, false
		}
	}
	return divided, c.builder.MulAdd(divided, -1, offset), onLane, onLine, true
}

func isAffine(e *index.Expr) bool {
	return !slices.ContainsFunc(e.Terms, func(t index.Term) bool { return !isAxis(t.Atom) })
}

func scaleOf(e *index.Expr, a axis) int {
	for _, t := range e.Terms {
		if isAxis(t.Atom) && t.Atom.Name == a {
			return t.Scale
		}
	}
	return 0
}

// loadPattern emits a load as a pattern, or returns nil if it cannot be one or has a better way.
func (c *compiler) loadPattern(v *kernels.Value, offset *index.Expr, bounds []kernels.Bound) *access {
	inArray := kernels.Bound{Expr: offset, Size: c.buffers[v.Slot].Size} // a pattern checks that itself
	divided, rest, onLane, onLine, ok := c.separate(offset, slices.DeleteFunc(slices.Clone(bounds), func(b kernels.Bound) bool { return b == inArray }))
	if !ok {
		return nil
	}
	const longStep, sampled, longest = 8, 4 * vector.Lanes, 1 << 16
	stride := scaleOf(rest, x)
	if divided.IsConst() && len(bounds) == 0 && isAffine(rest) && c.hasShortRows(stride, scaleOf(rest, y), v.DType.Size()) {
		return nil
	}
	isPlain := divided.IsConst() && !slices.ContainsFunc(onLane, func(b kernels.Bound) bool { return !isAffine(b.Expr) })
	repeats := !c.isEpilogue && (c.tiles(x) == 1 || c.cut > 0 || isPlain && len(onLane) == 0)
	if !repeats && (c.extent[x] > longest || c.tile[x]%vector.Lanes != 0 && c.tiles(x) > 1) || isPlain && (stride == 0 || stride == 1 || max(stride, -stride) >= longStep) {
		return nil
	}
	set, size := c.set, v.DType.Size()
	between := func(first, end int) *vector.Pattern {
		return set.Pattern(size, end-first, func(i int) int {
			at := func(int) int { return first + i }
			if slices.ContainsFunc(onLane, func(b kernels.Bound) bool { return uint(b.Expr.Eval(at)) >= uint(b.Size) }) {
				return vector.Nowhere
			}
			return divided.Eval(at) + (first+i)*stride
		})
	}
	lazily := func(width int) func() *vector.Pattern {
		return sync.OnceValue(func() *vector.Pattern { return between(0, width) })
	}
	limits, shape, _ := c.limits(onLine, c.axesOf(rest)|onX)
	m, _ := c.newAccess(v.Slot, c.address(rest, shape), shape)
	m.register, m.limits, m.direct = c.newRegister(size, shape), limits, false
	width := c.tile[x]
	m.least = divided.Min + min(stride*(width-1), 0)
	if span := divided.Max + max(stride*(width-1), 0) + 1 - m.least; repeats && span <= longStep*width {
		m.span = span
	}
	p := &pattern{m, lazily(c.extent[x]), nil, repeats}
	if repeats {
		p.whole, p.last = lazily(width), lazily((c.extent[x]-1)%width+1)
	}
	ns := c.perElement(m, 2*lineNs) + vectorNs + 1.5*between(max(width-sampled, 0)/2, min((width+sampled)/2, width)).Cost()
	c.emit(step{dst: m.register, addresses: append(addressesOf(limits), m.address), run: p.load}, shape, ns)
	return m
}

func (p *pattern) load(f *frame) {
	width, height := extentOf(p.shape, &f.size)
	offsets, dst, from, size := p.whole, f.view(p.register), 0, p.register.size
	if !p.repeats {
		from = f.at[x]
	} else if f.at[x]+f.kernel.tile[x] > f.kernel.extent[x] {
		offsets = p.last
	}
	f.lines = f.lines[:0]
	for line := range height + 1 {
		if line < height {
			if first, end := stretch(f, p.limits, line, width); first < end {
				f.lines = append(f.lines, (p.start(f, line)-from*p.step)*size)
				continue
			}
			clear(f.line(p.register, line, width))
		}
		if len(f.lines) > 0 {
			f.spare[0] = dst.Below((line - len(f.lines)) * dst.Stride)
			offsets().Read(&f.spare, f.buffers[p.buffer], f.lines, from, width)
			f.lines = f.lines[:0]
		}
	}
}
