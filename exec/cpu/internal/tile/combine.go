package tile

import (
	"cmp"
	"encoding/binary"
	"math/bits"

	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/kernels"
)

// reduce combines the tiles of a row in pairs, as a binary counter carries, so that errors grow slowly.
// Each level of the counter is a line of the result's register, and the result is the first.
func (c *compiler) reduce(v *kernels.Value) *register {
	in, factor := c.terms(v)
	combined, kept, size := c.combined, alongOf(c.kept()), v.DType.Size()
	totals := c.reserve(size, c.kept(), c.tile[kept], bits.Len(uint(c.tiles(combined))))
	stride := totals.stride
	totals.stride = 0
	// If the terms are loaded, no other step may be there to prefetch them.
	const prefetchedLine = 512
	isLoad, foldAhead := v.In[0].Kind == kernels.Load, 0
	if isLoad || factor != nil {
		foldAhead = 2 << 10
	}
	duplicate := c.set.Map(graph.Cast, v.DType, v.DType)
	fold, combine := c.set.Fold(v.Op, v.DType), c.set.Map(v.Op, v.DType, v.DType)
	if factor != nil {
		fold = c.set.Dot(v.DType)
	}
	factor = cmp.Or(factor, in)
	c.emit(step{when: always, dst: totals, in: [3]*register{in, factor}, run: func(f *frame) {
		number, lanes := f.at[combined]/f.kernel.tile[combined], f.size[kept]
		level, top, other, terms := bits.OnesCount(uint(number)), &f.spare[0], &f.spare[1], f.view(in)
		switch *top = f.view(totals).Below(level * stride); {
		case combined == x:
			*other = terms.Below(0)
			other.Ahead = foldAhead
			fold(top, other, f.view(factor), nil, f.size[x], f.size[y])
		case isLoad && lanes*size >= prefetchedLine:
			for line := range f.size[y] {
				*other = terms.Below(line * terms.Stride)
				top.Ahead = int(uintptr(other.Start)-uintptr(top.Start)) + f.size[y]*terms.Stride
				if line == 0 {
					duplicate(top, other, other, other, lanes, 1)
				} else {
					combine(top, top, other, other, lanes, 1)
				}
			}
		case f.size[y] == 1:
			copy(vector.Line[byte](top, 0, 0, lanes*size), f.line(in, 0, lanes))
		default:
			*other = terms.Below(terms.Stride)
			if combine(top, terms, other, other, lanes, 1); f.size[y] > 2 {
				*other = other.Below(terms.Stride)
				combine(top, top, other, other, lanes, f.size[y]-2)
			}
		}
		for last := f.at[combined]+f.size[combined] >= f.columns; level > 0 && (last || number&1 == 1); level, number = level-1, number>>1 {
			*other, *top = top.Below(0), top.Below(-stride)
			combine(top, top, other, other, lanes, 1)
		}
	}}, plane|onBatch, 2*vectorNs)
	if combined == x {
		c.ns += 4 * lineNs * float64(c.nest.Rows)
	}
	if c.count != nil {
		identity, spread := vector.Over(binary.LittleEndian.AppendUint64(nil, uint64(v.Op.Identity(v.DType))), 0), c.set.Spread(size)
		identity.Advance = 0
		c.ifEmpty = append(c.ifEmpty, func(f *frame) { spread(f.view(totals), &identity, nil, nil, f.size[kept], 1) })
	}
	return totals
}

// terms returns what a reduction combines, or two factors if it can be a dot product.
func (c *compiler) terms(v *kernels.Value) (in, factor *register) {
	term := v.In[0]
	if c.combined == x && v.Op == graph.Add && v.DType.IsFloat() && term.Kind == kernels.Compute && term.Op == graph.Mul {
		a, b := term.In[0], term.In[1]
		if b.Kind == kernels.Load {
			a, b = b, a // the first is prefetched
		}
		if a.PerCol && b.PerCol && c.known[term] == nil {
			return c.whole(c.value(a), plane), c.whole(c.value(b), plane)
		}
	}
	return c.whole(c.value(term), plane), nil
}

// scan keeps the running result of floats in float64.
func (c *compiler) scan(v *kernels.Value) *register {
	in, d := c.value(v.In[0]), v.DType
	if d == graph.Float32 {
		in, d = c.apply(graph.Cast, d, graph.Float64, in), graph.Float64
	}
	in = c.whole(in, plane)
	carry, r := c.reserve(d.Size(), c.kept(), c.tile[alongOf(c.kept())], 1), c.newRegister(d.Size(), plane|onBatch)
	s, scan, combine := step{dst: r, in: [3]*register{in, carry}}, vector.Scan(v.Op, d), c.set.Map(v.Op, d, d)
	if c.combined == x {
		s.run = func(f *frame) {
			before := f.view(carry)
			if f.at[x] == 0 {
				before = nil
			}
			scan(f.view(r), f.view(in), before, f.view(carry), f.size[x], f.size[y])
		}
		c.emit(s, r.axes, scalarNs)
	} else {
		s.run = func(f *frame) {
			width, height, out, terms := f.size[x], f.size[y], f.view(r), f.view(in)
			if f.at[y] == 0 {
				copy(f.line(r, 0, width), f.line(in, 0, width))
			} else {
				combine(out, f.view(carry), terms, terms, width, 1)
			}
			if height > 1 {
				f.spare[0], f.spare[1] = out.Below(out.Stride), terms.Below(terms.Stride)
				combine(&f.spare[0], out, &f.spare[1], &f.spare[1], width, height-1)
			}
			copy(f.line(carry, 0, width), f.line(r, height-1, width))
		}
		c.emit(s, r.axes, 2*vectorNs)
	}
	if d != v.DType {
		return c.apply(graph.Cast, d, v.DType, r)
	}
	return r
}
