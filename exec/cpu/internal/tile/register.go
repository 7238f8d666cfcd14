package tile

import "github.com/weft/weft/exec/cpu/internal/vector"

const cacheLine = 64

// register holds a value over a tile. It has the tile's lines if it varies on both x and y, and
// otherwise one line: along x, along y, or of one element.
type register struct {
	id              int
	size            int // of an element
	axes            axes
	transient       bool // whether it is computed for each tile, and so may share memory
	offset, bytes   int  // in a frame's scratch memory
	stride, advance int
}

// alongOf returns the axis that the lines of a register with those axes run along.
func alongOf(shape axes) axis { return [...]axis{none, x, y, x}[shape&plane] }

// extentOf returns the width and height of such a register.
func extentOf(shape axes, tile *point) (width, height int) {
	if shape&plane == plane {
		return tile[x], tile[y]
	}
	return tile[alongOf(shape)], 1
}

func (l *layout) isTransient(shape axes) bool {
	return shape&onX != 0 && (shape&onY != 0 || l.extent[y] == 1)
}

func (c *compiler) newRegister(size int, shape axes) *register {
	width, height := extentOf(shape, &c.tile)
	r := c.reserve(size, shape, width, height)
	r.transient = c.isTransient(shape)
	return r
}

func (c *compiler) reserve(size int, shape axes, width, height int) *register {
	stride := vector.Padded(width) * size
	r := &register{id: len(c.registers), size: size, axes: shape, advance: vector.Moving}
	if r.bytes = (height*stride + cacheLine - 1) &^ (cacheLine - 1); height > 1 {
		r.stride = stride
	}
	c.registers = append(c.registers, r)
	return r
}

// lastUses returns, by register, the last step that uses it.
func (c *compiler) lastUses(steps []step) []int {
	last := make([]int, len(c.registers))
	for i := range steps {
		steps[i].each(func(r *register) { last[r.id] = i })
	}
	return last
}

// allocate lays out the scratch memory. Transient registers take the memory freed last, which is still in cache.
func (c *compiler) allocate() {
	grow := func(r *register) { r.offset, c.scratchBytes = c.scratchBytes, c.scratchBytes+r.bytes }
	for _, r := range c.registers {
		if !r.transient {
			grow(r)
		}
	}
	free := map[[2]int][]int{}
	class := func(r *register) [2]int { return [2]int{r.size, r.bytes} }
	for _, p := range c.passes {
		last := c.lastUses(p.steps)
		for i := range p.steps {
			s := &p.steps[i]
			release := func(r *register) {
				if r.transient && r != s.dst && last[r.id] == i {
					free[class(r)], last[r.id] = append(free[class(r)], r.offset), -1
				}
			}
			if s.primitive != nil {
				s.each(release) // a primitive can work in place
			}
			if r := s.dst; r != nil && r.transient {
				if spare := free[class(r)]; len(spare) > 0 {
					r.offset, free[class(r)] = spare[len(spare)-1], spare[:len(spare)-1]
				} else {
					grow(r)
				}
			}
			s.each(release)
		}
	}
}
