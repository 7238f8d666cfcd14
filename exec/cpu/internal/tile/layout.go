package tile

import (
	"cmp"
	"slices"

	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// axis is also the name of an index variable.
type axis = int

const (
	x axis = iota
	y
	batch
	piece // counts the tiles along x, in a layout that cuts the columns
	none
)

// axes is a set of them, or of the reasons to run a step.
type axes uint8

const (
	onX axes = 1 << iota
	onY
	onBatch
	onPiece
	_ // nothing is on none
	always
	atStart
	plane = onX | onY
)

// point has a number for each axis, and for none.
type point [none + 1]int

const (
	tileElements = 1024 // a few registers of this size fit in the first-level cache
	longestHeld  = 4096 // rows up to this long stay in registers from one phase to the next
	mostCuts     = 4
	// widestOverread is the widest tile whose register stays in cache with Lanes lines. At 256, they would collide there.
	widestOverread = 240
)

// layout maps a nest onto the axes.
type layout struct {
	digits   [3]axis // of the row, least significant first
	combined axis    // the column's, or none
	downward bool    // whether tiles follow each other along y before x
	// cut, unless it is 0, is the length of the column's low digit, which is x and a tile's width. piece is the high one.
	cut    int
	extent point
	tile   point
}

func (l *layout) tiles(a axis) int { return (l.extent[a] + l.tile[a] - 1) / l.tile[a] }

// order lists the axes from the innermost loop out.
func (l *layout) order() [3]axis {
	if l.downward {
		return [3]axis{y, x, batch}
	}
	return [3]axis{x, y, batch}
}

// kept returns the axes that rows lie on.
func (l *layout) kept() axes { return (plane | onBatch) &^ (1 << l.combined) }

// chooseTile makes tiles as wide as it can, unless they must be square to suit a transposed array.
func (l *layout) chooseTile(square bool) {
	width, leastHeight := tileElements, 1
	switch {
	case l.cut > 0:
		l.tile = point{l.cut, min(max(tileElements/vector.Padded(l.cut), 1), l.extent[y]), 1, 1, 1}
		return
	case square && l.extent[y] < vector.Lanes:
		width, leastHeight = widestOverread, vector.Lanes
	case square:
		width, leastHeight = 64, 64
	case l.combined == y:
		width, leastHeight = tileElements, 4
	case l.combined == x && l.extent[x] <= longestHeld:
		width = longestHeld
	}
	pieces := (l.extent[x] + width - 1) / width
	width = vector.Padded((l.extent[x] + pieces - 1) / pieces)
	l.tile = point{min(width, l.extent[x]), min(max(tileElements/width, leastHeight), l.extent[y]), 1, 1, 1}
}

// substitution rewrites the nest's expressions in terms of the axes.
func (l *layout) substitution(b *index.Builder) *index.Substitution {
	row := b.Const(0)
	for _, a := range slices.Backward(l.digits[:]) {
		row = b.MulAdd(row, l.extent[a], b.Var(a, l.extent[a]))
	}
	return b.Substitution(func(v *index.Atom) *index.Expr {
		switch v.Name {
		case plan.Row:
			return row
		case plan.Col:
			if l.cut > 0 {
				return b.MulAdd(b.Var(piece, l.extent[x]/l.cut), l.cut, b.Var(x, l.cut))
			}
			return b.Var(l.combined, l.extent[l.combined])
		}
		return nil
	})
}

// layouts returns the layouts worth trying, the likeliest first.
func layouts(n *kernels.Nest) (all []layout) {
	var cuts, colCuts []int
	add := func(combined axis, digits [3]axis, low, middle int) {
		l := layout{digits: digits, combined: combined, downward: combined == y, extent: point{1, 1, 1, 1, 1}}
		l.extent[digits[0]], l.extent[digits[1]], l.extent[digits[2]] = low, middle, n.Rows/low/middle
		if l.extent[combined] = n.Cols; l.extent[x] > 1 || len(all) == 0 {
			all = append(all, l)
		}
		if combined == x && n.Count == nil {
			for _, l.cut = range colCuts[1:] {
				for l.cut > longestHeld && l.cut%2 == 0 {
					l.cut /= 2
				}
				if l.cut <= longestHeld {
					all = append(all, l)
				}
			}
		}
		if l.downward = true; combined == none && l.extent[x] > tileElements && l.extent[y] > 1 {
			all = append(all, l)
		}
	}
	cuts, colCuts = cutsOf(n, plan.Row, n.Rows), cutsOf(n, plan.Col, n.Cols)
	for _, low := range cuts {
		if n.Cols > 1 {
			add(x, [3]axis{y, batch, none}, low, n.Rows/low)
			add(y, [3]axis{x, batch, none}, low, n.Rows/low)
			if low < n.Rows || n.Count != nil {
				add(x, [3]axis{batch, y, none}, low, n.Rows/low)
				add(y, [3]axis{batch, x, none}, low, n.Rows/low)
			}
			continue
		}
		for _, high := range cuts {
			if high%low != 0 || high == low && low < n.Rows {
				continue
			}
			add(none, [3]axis{x, y, batch}, low, high/low)
			add(none, [3]axis{y, x, batch}, low, high/low)
			if high < n.Rows {
				add(none, [3]axis{x, batch, y}, low, high/low)
			}
		}
	}
	return all
}

// cutsOf returns, largest first, a variable's size and the divisors at which expressions most often split it into digits.
func cutsOf(n *kernels.Nest, name, size int) []int {
	votes, seen := map[int]int{}, map[*index.Expr]bool{}
	var visit func(e *index.Expr)
	visit = func(e *index.Expr) {
		if e == nil || seen[e] {
			return
		}
		seen[e] = true
		for _, t := range e.Terms {
			if t.Atom.Kind == index.Variable {
				continue
			}
			visit(t.Atom.Of)
			for _, inner := range t.Atom.Of.Terms {
				if cut := unitOf(inner.Atom, name) * t.Atom.By / index.GCD(inner.Scale, t.Atom.By); cut > 1 && cut < size && size%cut == 0 {
					votes[cut]++
				}
			}
		}
	}
	for _, v := range n.Values {
		visit(v.Offset)
		for _, bound := range v.Bounds {
			visit(bound.Expr)
		}
	}
	for _, s := range n.Stores {
		visit(s.Offset)
	}
	cuts := make([]int, 0, len(votes)+1)
	for cut := range votes {
		cuts = append(cuts, cut)
	}
	slices.SortFunc(cuts, func(a, b int) int { return cmp.Or(votes[b]-votes[a], b-a) })
	cuts = cuts[:min(len(cuts), mostCuts)]
	if longer := longerCut(cuts, size); longer > 0 && name == plan.Row {
		cuts = append(cuts, longer)
	}
	cuts = append(cuts, size)
	slices.SortFunc(cuts, func(a, b int) int { return b - a })
	return cuts
}

// longerCut returns a multiple of the cuts that make short lines, which better fills a tile and its vectors, or else 0.
func longerCut(cuts []int, size int) (longer int) {
	short := 1
	for _, cut := range cuts {
		if multiple := short / index.GCD(short, cut) * cut; multiple <= tileElements/4 {
			short = multiple
		}
	}
	for cut := 2 * short; short > 1 && cut <= tileElements && cut < size; cut += short {
		if size%cut == 0 && (cut%vector.Lanes == 0 || longer == 0 || longer%vector.Lanes != 0) {
			longer = cut
		}
	}
	if slices.Contains(cuts, longer) {
		return 0
	}
	return longer
}

// unitOf returns how far a variable goes for each step of an atom that is one of its digits, or else 0.
func unitOf(a *index.Atom, name int) int {
	switch {
	case a.Kind == index.Variable && a.Name == name:
		return 1
	case a.Kind == index.Variable || len(a.Of.Terms) != 1:
		return 0
	case a.Kind == index.Quotient:
		return a.By * unitOf(a.Of.Terms[0].Atom, name)
	}
	return unitOf(a.Of.Terms[0].Atom, name)
}
