package plan

import "slices"

const (
	// ArenaAlignment is the alignment, in bytes, of each array in the arena.
	ArenaAlignment = 256
	// Reuse orders launches that could have run side by side, so it starts only once the arena is this large.
	arenaWithoutReuse = 1 << 20
	// Past this many holes the smallest are given up, which keeps the search for one short.
	maxHoles = 512
)

func (r *root) isStored() bool { return r.output >= 0 || len(r.readers) > 0 }

// placeArrays gives every stored root a place, and returns the size of the arena.
// Memory is reused from the wave after its last reader's.
func (s *planner) placeArrays(launches []*launch) int {
	for _, r := range s.roots {
		if r != nil && r.isInput() {
			r.place = Place{Input, r.node.Attr[0]}
		}
	}
	var a arena
	dying, wave := map[int][]*root{}, 0
	for _, l := range launches {
		for ; wave < l.wave; wave++ {
			for _, r := range dying[wave] {
				a.free(r)
			}
		}
		for _, g := range l.groups {
			for _, r := range g.roots {
				if r.output >= 0 {
					r.place = Place{Output, r.output}
				} else if r.isStored() {
					last := 0
					for _, reader := range r.readers {
						last = max(last, reader.launch.wave)
					}
					r.place, dying[last] = Place{Arena, a.allocate(r.arenaBytes(), l)}, append(dying[last], r)
				}
			}
		}
	}
	return a.size
}

func (r *root) arenaBytes() int {
	return max(1, (r.node.Bytes()+ArenaAlignment-1)/ArenaAlignment) * ArenaAlignment
}

type arena struct {
	size  int
	holes []hole // in order of address
}

// hole is memory that is free once its last readers have ended.
type hole struct {
	start, end int
	readers    []*group
}

func (a *arena) free(r *root) {
	at, _ := slices.BinarySearchFunc(a.holes, r.place.At, func(h hole, start int) int { return h.start - start })
	a.holes = slices.Insert(a.holes, at, hole{r.place.At, r.place.At + r.arenaBytes(), r.readers})
	if len(a.holes) > maxHoles {
		smallest := slices.MinFunc(a.holes, func(x, y hole) int { return x.end - x.start - (y.end - y.start) })
		a.holes = slices.DeleteFunc(a.holes, func(h hole) bool { return h.end-h.start == smallest.end-smallest.start })
	}
}

// allocate takes the tightest run of adjacent holes that fits, or else grows the arena.
func (a *arena) allocate(bytes int, l *launch) int {
	first, start, tightest := len(a.holes), a.size, 0
	for i := 0; i < len(a.holes) && a.size+bytes > arenaWithoutReuse && tightest != bytes; {
		j := i + 1
		for j < len(a.holes) && a.holes[j].start == a.holes[j-1].end {
			j++
		}
		room := a.holes[j-1].end - a.holes[i].start
		if room >= bytes && (tightest == 0 || room < tightest) || tightest == 0 && a.holes[j-1].end == a.size {
			first, start, tightest = i, a.holes[i].start, room
		}
		i = j
	}
	last := first
	for ; last < len(a.holes) && a.holes[last].start < start+bytes; last++ {
		h := &a.holes[last]
		for _, reader := range h.readers {
			l.after = append(l.after, reader.launch)
		}
		if h.end > start+bytes {
			h.start = start + bytes
			break
		}
	}
	a.holes, a.size = slices.Delete(a.holes, first, last), max(a.size, start+bytes)
	return start
}
