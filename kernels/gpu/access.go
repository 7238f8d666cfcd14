package gpu

import (
	"fmt"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

const (
	vectorBytes = 16
	// An array larger than this is unlikely to be in the cache.
	uncachedBytes = 16 << 20
)

// access is a load or store of one element.
type access struct {
	buffer    int
	offset    *index.Expr
	condition string
}

// vectorOf returns the widest aligned vector around a that is worth fetching
// whole: one that enough accepts, given how many of its elements are wanted.
func (e *emitter) vectorOf(a access, wanted func(access) bool, enough func(count, width int) bool) (first access, width int) {
	variable := e.b.Shift(a.offset, -a.offset.Offset)
	for width = vectorBytes / e.Buffers[a.buffer].DType.Size(); width > 1; width /= 2 {
		if !variable.MultipleOf(width) {
			continue
		}
		first, count := access{a.buffer, e.b.Shift(variable, a.offset.Offset&-width), a.condition}, 0
		for i := range width {
			if wanted(e.after(first, i)) {
				count++
			}
		}
		if enough(count, width) {
			return first, width
		}
	}
	return a, 1
}

func (e *emitter) after(a access, elements int) access {
	a.offset = e.b.Shift(a.offset, elements)
	return a
}

// load prints loads at points, as few and as wide as can be.
func (e *emitter) load(loads []*kernels.Value, points []*point) {
	var accesses []access
	wanted := map[access]bool{}
	for _, v := range loads {
		for _, p := range points {
			a := access{v.Slot, p.at.Apply(v.Offset), e.condition(v.Bounds, p)}
			if a.condition != "false" {
				a.condition = both(a.condition, p.guard)
			}
			accesses, wanted[a] = append(accesses, a), true
		}
	}
	for i, a := range accesses {
		v, buffer := loads[i/len(points)], e.Buffers[a.buffer]
		name := e.literal(v.DType, 0)
		if a.condition != "false" {
			first, width := e.vectorOf(a, func(a access) bool { return wanted[a] }, func(count, width int) bool {
				// An aligned vector that holds one element of the array lies in it, unless the array ends within a vector.
				return count == width || count > 1 && 2*count >= width && buffer.Size%width == 0
			})
			d, count, i := v.DType, width, a.offset.Offset-first.offset.Offset
			// A compiler would unpack halves within the condition, where they wait for the load and take twice the registers.
			paired := a.condition != "" && d.Size() == 2 && width > 1
			if paired {
				d, count = graph.Uint32, width/2
			}
			typeName, fetch := e.vectorType(d, count), e.vectorAt(v.DType, width, fmt.Sprint("p", a.buffer), first.offset)
			row, kept := e.kept[v]
			if kept {
				fetch = e.vectorAt(v.DType, width, row.pointer, e.b.MulAdd(row.start, -1, first.offset))
			}
			if paired {
				fetch = fmt.Sprintf("*(%s*)&%s", typeName, fetch)
			}
			switch {
			case width*v.DType.Size() < vectorBytes || kept:
			case e.shortRuns && buffer.Size*v.DType.Size() > uncachedBytes:
				fetch = fmt.Sprintf(e.LoadWithNeighbours, fetch)
			case e.readsOnce && buffer.Size >= e.Rows*e.Cols:
				fetch = fmt.Sprintf(e.LoadOnce, fetch)
			}
			if a.condition != "" {
				fetch = fmt.Sprintf("%s ? %s : %s", a.condition, fetch, e.zeros(d, count))
			}
			if name = e.element(e.define(typeName, fetch), count, i*count/width); paired {
				name = fmt.Sprintf("(%s)(%s >> %d)", typeNames[v.DType], name, 16*(i%2))
			}
		}
		points[i%len(points)].names[v] = name
	}
}

// store prints stores, and all that they need, at the points that are live and for which condition holds.
func (e *emitter) store(stores []kernels.Store, points []*point, condition string) {
	e.compute(storedValues(stores), points)
	for _, s := range stores {
		accesses, values := make([]access, len(points)), map[access]string{}
		for i, p := range points {
			live := both(p.live, condition)
			if p.row != nil {
				live = both(p.row.live, live)
			}
			accesses[i] = access{s.Buffer, p.at.Apply(s.Offset), live}
			values[accesses[i]] = p.name(s.Value)
		}
		for _, a := range accesses {
			if values[a] == "" {
				continue
			}
			first, width := e.vectorOf(a, func(a access) bool { return values[a] != "" }, func(count, width int) bool { return count == width })
			elements := make([]string, width)
			for i := range elements {
				elements[i] = values[e.after(first, i)]
				delete(values, e.after(first, i))
			}
			e.write(s.Value.DType, fmt.Sprint("p", s.Buffer), first.offset, elements, a.condition)
		}
	}
}

func storedValues(stores []kernels.Store) []*kernels.Value {
	values := make([]*kernels.Value, len(stores))
	for i, s := range stores {
		values[i] = s.Value
	}
	return values
}
