package tile

import (
	"bytes"

	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// address is an index expression over the lines of some register: an affine part, and the rest.
type address struct {
	constant    int
	scale       point
	step, pitch int       // along a line, and from one to the next
	perLine     *register // the rest that is the same along each line, or nil
	perLane     *register // the rest that is not, or nil
}

// corner returns the affine part at the tile's first element.
func (a *address) corner(f *frame) int {
	return a.constant + a.scale[x]*f.at[x] + a.scale[y]*f.at[y] + a.scale[batch]*f.at[batch] + a.scale[piece]*f.at[piece]
}

// start returns the address of a line's first element, less perLane.
func (a *address) start(f *frame, line int) int {
	start := a.corner(f) + line*a.pitch
	if r := a.perLine; r != nil {
		if r.axes&onY == 0 {
			line = 0
		}
		start += int(vector.Line[int64](f.view(r), 0, line, 1)[0])
	}
	return start
}

// isAffine reports whether the address is affine within each tile.
func (a *address) isAffine() bool {
	return a.perLane == nil && (a.perLine == nil || a.perLine.axes&plane == 0)
}

func isAxis(a *index.Atom) bool { return a.Kind == index.Variable && a.Name < none }

func (c *compiler) axesOf(e *index.Expr) (shape axes) {
	for _, t := range e.Terms {
		if isAxis(t.Atom) {
			shape |= 1 << t.Atom.Name
		} else {
			shape |= c.atom(t.Atom).axes
		}
	}
	return shape
}

func (c *compiler) address(e *index.Expr, shape axes) *address {
	a, along := &address{constant: e.Offset}, alongOf(shape)
	for _, t := range e.Terms {
		if isAxis(t.Atom) {
			a.scale[t.Atom.Name] = t.Scale
			continue
		}
		r, sum := c.atom(t.Atom), &a.perLine
		if t.Scale != 1 {
			r = c.integer(graph.Mul, r, c.constant(graph.Int64, graph.Bits(t.Scale)))
		}
		if r.axes&(1<<along) != 0 {
			sum = &a.perLane
		}
		*sum = c.plus(*sum, r)
	}
	a.scale[piece] -= a.scale[x] * c.cut // a frame counts x from the start of the row
	if a.step = a.scale[along]; shape&plane == plane {
		a.pitch = a.scale[y]
	}
	return a
}

func (c *compiler) integer(op graph.Op, a, b *register) *register {
	return c.apply(op, graph.Uint64, graph.Uint64, a, b)
}

// plus adds registers, of which nil is zero.
func (c *compiler) plus(a, b *register) *register {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return c.integer(graph.Add, a, b)
}

func (c *compiler) atom(a *index.Atom) *register {
	if a.Kind == index.Variable {
		return c.value(c.nest.Symbol(a.Name))
	}
	return c.remember(a, func() *register {
		op := graph.Div
		if a.Kind == index.Remainder {
			op = graph.Mod
		}
		return c.integer(op, c.position(a.Of), c.constant(graph.Int64, graph.Bits(a.By)))
	})
}

// position computes an expression as int64s.
func (c *compiler) position(e *index.Expr) *register {
	return c.remember(e, func() *register {
		shape := c.axesOf(e)
		a, r := c.address(e, shape), c.newRegister(8, shape)
		c.emit(step{dst: r, addresses: []*address{a}, run: func(f *frame) {
			width, height := extentOf(shape, &f.size)
			for line := range height {
				start, out := a.start(f, line), vector.Line[int64](f.view(r), line, 0, width)
				for i := range out {
					out[i] = int64(start + i*a.step)
				}
			}
		}}, shape, scalarNs)
		return c.plus(r, a.perLane)
	})
}

// limit is a bound that holds on one stretch of each line.
type limit struct {
	*address
	size int
}

// stretch returns the part of a line on which all limits hold.
func stretch(f *frame, limits []limit, line, width int) (first, end int) {
	end = width
	for _, l := range limits {
		start, step := l.start(f, line), l.step
		if step < 0 {
			start, step = l.size-1-start, -step
		}
		switch {
		case start >= l.size || start < 0 && step == 0:
			return 0, 0
		case step == 1:
			first, end = max(first, -start), min(end, l.size-start)
		case step > 1:
			first, end = max(first, (step-1-start)/step), min(end, (l.size-start+step-1)/step)
		}
	}
	if first >= end {
		return 0, 0
	}
	return first, end
}

// bounds returns the bounds in terms of the axes, less those that always hold.
func (c *compiler) bounds(all []kernels.Bound) (bounds []kernels.Bound) {
	for _, b := range all {
		if e := c.rewrite.Apply(b.Expr); !e.Within(b.Size) {
			bounds = append(bounds, kernels.Bound{Expr: e, Size: b.Size})
		}
	}
	return bounds
}

// limits returns the bounds as limits on lines that have at least the axes of shape, if they all can be.
func (c *compiler) limits(bounds []kernels.Bound, shape axes) (limits []limit, all axes, ok bool) {
	for _, b := range bounds {
		shape |= c.axesOf(b.Expr)
	}
	for _, b := range bounds {
		for _, t := range b.Expr.Terms {
			if !isAxis(t.Atom) && c.atom(t.Atom).axes&(1<<alongOf(shape)) != 0 {
				return nil, shape, false
			}
		}
		limits = append(limits, limit{c.address(b.Expr, shape), b.Size})
	}
	return limits, shape, true
}

func addressesOf(limits []limit) (addresses []*address) {
	for _, l := range limits {
		addresses = append(addresses, l.address)
	}
	return addresses
}

// inside computes whether all bounds hold.
func (c *compiler) inside(bounds []kernels.Bound) *register {
	limits, shape, ok := c.limits(bounds, 0)
	if !ok {
		all := c.constant(graph.Bool, 1)
		for _, b := range bounds {
			holds := c.apply(graph.Less, graph.Uint64, graph.Bool, c.position(b.Expr), c.constant(graph.Int64, graph.Bits(b.Size)))
			all = c.apply(graph.And, graph.Bool, graph.Bool, all, holds)
		}
		return all
	}
	r := c.newRegister(1, shape)
	c.emit(step{dst: r, addresses: addressesOf(limits), run: func(f *frame) {
		width, height := extentOf(shape, &f.size)
		for line := range height {
			first, end := stretch(f, limits, line, width)
			out := f.line(r, line, width)
			clear(out)
			copy(out[first:end], trues)
		}
	}}, shape, vectorNs)
	return r
}

var trues = bytes.Repeat([]byte{1}, max(longestHeld, tileElements))
