package gpu

import (
	"fmt"
	"math"
	"slices"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

const (
	// mostSplitRows is the most queries, over all the heads that share their keys, for which attention is split over the keys.
	mostSplitRows = 16
	mostSplitKeys = 1 << 30 // since the kernel counts them in 32 bits
)

// splitTiling is the shape of attention with few queries. A key's elements lie across some lanes of
// a warp, its slot. Each slot keeps a softmax of its own keys, and these are combined at the end.
type splitTiling struct {
	width  int // elements of a key or value for each lane
	lanes  int
	rows   int // queries for each block
	unroll int // keys for each slot in a tile
	splits int
}

func (s splitTiling) slots() int { return Threads / s.lanes }
func (s splitTiling) tile() int  { return s.slots() * s.unroll }

func (t Target) tileSplit(a plan.Attention) (s splitTiling, possible bool) {
	group, shared := a.Heads/a.KVHeads*a.Queries, a.Batch*a.KVHeads
	s.width = index.GCD(vectorBytes/a.DType.Size(), index.GCD(a.Size, a.ValueSize))
	s.lanes = ceilPowerOfTwo(max(a.Size, a.ValueSize) / s.width)
	if group > mostSplitRows || a.Keys > mostSplitKeys || a.Drops || a.DType == graph.Float64 || s.lanes > t.Warp {
		return s, false
	}
	// Up to this many keys for each slot, one block is quicker than several and a launch to combine them.
	const longestRun = 32
	const mostRows, mostHeld = 4, 16 // queries, and scores for them all, that fit a thread's registers
	short := ceilDiv(a.Keys, s.slots()) <= longestRun
	s.rows = 1
	for s.rows < mostRows && group%(2*s.rows) == 0 && (!short || shared*group/s.rows > t.Processors) {
		s.rows *= 2
	}
	s.unroll, s.splits = min(mostHeld/s.rows, ceilDiv(a.Keys, s.slots())), 1
	if !short {
		s.splits = max(1, min(ceilDiv(a.Keys, s.tile()), 2*t.Processors/(shared*group/s.rows)))
	}
	return s, true
}

func (t Target) keySplits(a plan.Attention) int {
	if s, possible := t.tileSplit(a); possible {
		return s.splits
	}
	return 0
}

type splitAttention struct {
	*emitter
	*kernels.Flash
	splitTiling
	operands          []*kernels.Value
	lane, slot, split *index.Expr
	firstRow, kvHead  *index.Expr
	// offset is the causal one, filled how many keys any query sees, and newest the position of any new key.
	offset, filled, newest string
	queries                [][]string
	softmaxes              []softmax // by row
}

// softmax is a weighted sum of values in the making. The weights are relative to the peak score.
type softmax struct {
	peak, total string
	sums        []string
}

// key is one of a slot's keys, with the lane's elements of it and of its value.
type key struct {
	number  *index.Expr // meaningful only if it is present
	present string
	points  [2][]*point
	from    [2]*kernels.Value
}

// splitAttention prints a split Flash and returns how many blocks it takes.
func (e *emitter) splitAttention() (blocks int) {
	tiling, _ := e.tileSplit(e.Flash.Attention)
	a, b := &splitAttention{emitter: e, Flash: e.Flash, splitTiling: tiling, operands: e.Flash.Operands}, e.b
	grid := []int{a.Batch * a.Heads * a.Queries / a.rows, a.splits}
	block := b.Unflatten(e.variable("block", grid[0]*grid[1]), grid)
	a.firstRow, a.split, a.lane, a.slot = b.Mul(block[0], a.rows), block[1], b.Mod(e.thread, a.lanes), b.Div(e.thread, a.lanes)
	a.kvHead = b.Div(a.firstRow, a.Heads/a.KVHeads*a.Queries)

	// The first tile of a cache can be on its way while the launch before makes the queries.
	early := a.isSettled(graph.AttnOffset) && a.isSettled(plan.NewPosition)
	if !early {
		e.line("%s", e.AwaitEarlier)
	}
	a.findPositions()
	first := a.keyTile(a.split)
	if early {
		a.fetch(first, e.settled)
		e.line("%s", e.AwaitEarlier)
	}
	if a.newest != "" {
		first = append(first, a.newKey())
	}
	a.loadQueries()
	a.attend(first)
	if tiles := ceilDiv(a.Keys, a.tile()); tiles > a.splits {
		name := e.fresh()
		header := fmt.Sprintf("for (i32 %s = %s + %d; %[1]s < %[4]s; %[1]s += %[3]d)", name, e.index(a.split), a.splits, a.tilesToVisit(tiles))
		e.line("#pragma unroll 1")
		e.block(header, func() { a.attend(a.keyTile(e.variable(name, tiles))) })
	}
	a.finish()
	return grid[0] * grid[1]
}

// tilesToVisit leaves out the tiles that are not filled, which is the same for the whole block.
func (a *splitAttention) tilesToVisit(tiles int) string {
	if !a.Causal {
		return fmt.Sprint(tiles)
	}
	return a.define("i32", fmt.Sprintf("(%s + %d) / %d", a.filled, a.tile()-1, a.tile()))
}

func (a *splitAttention) pointAt(offset *index.Expr) *point {
	return a.point(nil, plan.Left, offset, "")
}

// isSettled reports whether an operand of one element, if there is one, is known before earlier launches end.
func (a *splitAttention) isSettled(operand int) bool {
	return operand >= len(a.operands) ||
		!slices.ContainsFunc(a.missing(a.operands[operand:][:1], []*point{a.pointAt(a.b.Const(0))}), func(v *kernels.Value) bool {
			return v.Kind == kernels.Load && !a.settled(v)
		})
}

func (a *splitAttention) findPositions() {
	position := func(operand int) string {
		return a.define("i32", "(i32)"+a.elements(a.operands[operand], []*point{a.pointAt(a.b.Const(0))})[0])
	}
	if a.filled = fmt.Sprint(a.Keys); a.Causal {
		a.offset = position(graph.AttnOffset)
		a.filled = a.define("i32", fmt.Sprintf("%s < %d ? %[1]s + %[3]d : %[4]d", a.offset, a.Keys-a.Queries, a.Queries, a.Keys))
	}
	if len(a.operands) > plan.NewPosition {
		a.newest = position(plan.NewPosition)
	}
}

// elements prints v at points, widened to float32 if it is a float.
func (a *splitAttention) elements(v *kernels.Value, points []*point) (names []string) {
	a.compute([]*kernels.Value{v}, points)
	for _, p := range points {
		name := p.name(v)
		if v.DType.IsHalf() {
			name = a.define("float", cast(name, v.DType, graph.Float32))
		}
		names = append(names, name)
	}
	return names
}

// vector returns the lane's points in one row of an operand whose rows have size elements.
func (a *splitAttention) vector(row *index.Expr, size int, guard string) (points []*point) {
	lane, _ := a.clamp(a.lane, size/a.width)
	for i := range a.width {
		points = append(points, a.pointAt(a.b.MulAdd(row, size, a.b.Shift(a.b.Mul(lane, a.width), i))))
		points[i].guard = guard
	}
	return points
}

// keyTile returns the slot's keys in a tile. Nothing is read for those that are not filled, or are out of date.
func (a *splitAttention) keyTile(tile *index.Expr) (keys []key) {
	for i := range a.unroll {
		number := a.b.MulAdd(tile, a.tile(), a.b.Shift(a.slot, i*a.slots()))
		present := fmt.Sprintf("%s < %s", a.index(number), a.filled)
		if a.newest != "" {
			present += fmt.Sprintf(" && %s != %s", a.index(number), a.newest)
		}
		keys = append(keys, a.key(number, present, a.b.MulAdd(a.kvHead, a.Keys, number), graph.AttnKeys))
	}
	return keys
}

// newKey is present in only one slot of one block.
func (a *splitAttention) newKey() key {
	present := fmt.Sprintf("%s == 0 && %s < %s", a.index(a.b.Add(a.slot, a.split)), a.newest, a.filled)
	return a.key(a.variable(a.newest, a.Keys), present, a.kvHead, plan.NewKey)
}

func (a *splitAttention) key(number *index.Expr, present string, row *index.Expr, operand int) key {
	k := key{number: number, present: a.define("bool", present), from: [2]*kernels.Value(a.operands[operand:])}
	for i, size := range []int{a.Size, a.ValueSize} {
		k.points[i] = a.vector(row, size, k.present)
	}
	return k
}

func (a *splitAttention) fetch(keys []key, accept func(*kernels.Value) bool) {
	for i := range 2 {
		for _, k := range keys {
			a.prefetch(k.from[i:][:1], k.points[i], accept)
		}
	}
}

func (a *splitAttention) float(v float64) string {
	return a.literal(graph.Float32, graph.FromFloat(graph.Float32, v))
}

func (a *splitAttention) loadQueries() {
	for row := range a.rows {
		points := a.vector(a.b.Shift(a.firstRow, row), a.Size, "")
		a.queries = append(a.queries, a.elements(a.operands[graph.AttnQueries], points))
	}
}

// score prints the scaled score of a row and a key, or minus infinity if it is hidden.
func (a *splitAttention) score(row int, k key, elements []string) string {
	sum := a.mutable("float", fmt.Sprintf("%s * %s", a.queries[row][0], elements[0]))
	for i := 1; i < a.width; i++ {
		a.line("%s = fma(%s, %s, %[1]s);", sum, a.queries[row][i], elements[i])
	}
	if _, live := a.clamp(a.lane, a.Size/a.width); live != "" {
		a.line("if (!%s) %s = 0;", live, sum)
	}
	for distance := a.lanes / 2; distance > 0; distance /= 2 {
		a.line("%s += %s;", sum, fmt.Sprintf(a.ShuffleXor, sum, distance))
	}
	query, score, seen := a.b.Shift(a.firstRow, row), sum+" * "+a.float(a.Scale), k.present
	at := []*point{a.pointAt(a.b.MulAdd(query, a.Keys, k.number))}
	if at[0].guard = k.present; a.Causal && a.Queries > 1 {
		seen += fmt.Sprintf(" && %s <= %s + %s", a.index(k.number), a.offset, a.index(a.b.Mod(query, a.Queries)))
	}
	if a.Masked {
		seen += " && " + a.elements(a.operands[graph.AttnMask], at)[0]
	}
	if a.Biased {
		score += " + " + a.elements(a.operands[graph.AttnBias], at)[0]
	}
	return a.constant("float", fmt.Sprintf("%s ? %s : %s", seen, score, a.float(math.Inf(-1))))
}

func (a *splitAttention) larger(x, y string) string {
	return a.constant("float", a.expression(graph.Max, graph.Float32, graph.Float32, x, y))
}

// weight prints a score's weight relative to a peak, which is minus infinity if all its keys are hidden.
func (a *splitAttention) weight(score, peak string) string {
	peak = a.define("float", fmt.Sprintf("%s == %s ? 0.0f : %[1]s", peak, a.float(math.Inf(-1))))
	return a.constant("float", fmt.Sprintf("exp2((%s - %s) * %s)", score, peak, a.float(math.Log2E)))
}

// rescale makes a softmax's weights relative to a higher peak.
func (a *splitAttention) rescale(s softmax, peak string) {
	factor := a.weight(s.peak, peak)
	for _, sum := range append([]string{s.total}, s.sums...) {
		a.line("%s *= %s;", sum, factor)
	}
	a.line("%s = %s;", s.peak, peak)
}

// attend adds a tile to each row's softmax.
func (a *splitAttention) attend(keys []key) {
	a.fetch(keys, func(*kernels.Value) bool { return true })
	weights := make([][]string, a.rows)
	for _, k := range keys {
		elements := a.elements(k.from[0], k.points[0])
		for row := range weights {
			weights[row] = append(weights[row], a.score(row, k, elements))
		}
	}
	for row, scores := range weights {
		peak := scores[0]
		for _, score := range scores[1:] {
			peak = a.larger(peak, score)
		}
		if row < len(a.softmaxes) {
			peak = a.larger(peak, a.softmaxes[row].peak)
			a.rescale(a.softmaxes[row], peak)
		} else {
			s := softmax{peak: a.mutable("float", peak), total: a.mutable("float", "0")}
			for range a.width {
				s.sums = append(s.sums, a.mutable("float", "0"))
			}
			a.softmaxes = append(a.softmaxes, s)
		}
		for n, score := range scores {
			scores[n] = a.weight(score, peak)
			a.line("%s += %s;", a.softmaxes[row].total, scores[n])
		}
	}
	for n, k := range keys {
		for i, value := range a.elements(k.from[1], k.points[1]) {
			if k.from[1].Kind != kernels.Load { // and so perhaps not zero, nor even finite
				value = a.define("float", fmt.Sprintf("%s ? %s : 0.0f", k.present, value))
			}
			for row, s := range a.softmaxes {
				a.line("%s = fma(%s, %s, %[1]s);", s.sums[i], weights[row][n], value)
			}
		}
	}
}

// finish combines the slots of each warp by shuffles, and then the warps through shared memory.
func (a *splitAttention) finish() {
	const statistics = 4 // floats, which keeps the rows aligned
	b, pitch, warps := a.b, statistics+roundUp(a.lanes*a.width, quad), Threads/a.Warp
	shared := a.scratch("float", 0, 4*a.rows*warps*pitch)
	for row, s := range a.softmaxes {
		peak := a.constant("float", s.peak)
		for distance := a.lanes; distance < a.Warp; distance *= 2 {
			peak = a.larger(peak, a.constant("float", fmt.Sprintf(a.ShuffleXor, peak, distance)))
		}
		a.rescale(s, peak)
		for distance := a.lanes; distance < a.Warp; distance *= 2 {
			for _, sum := range append([]string{s.total}, s.sums...) {
				a.line("%s += %s;", sum, fmt.Sprintf(a.ShuffleXor, sum, distance))
			}
		}
		start, inWarp := b.Mul(b.Shift(b.Div(a.thread, a.Warp), row*warps), pitch), a.index(b.Mod(a.thread, a.Warp))
		a.write(graph.Float32, shared, start, []string{s.peak, s.total}, inWarp+" == 0")
		for i, run := 0, min(a.width, quad); i < a.width; i += run {
			a.write(graph.Float32, shared, b.MulAdd(a.lane, a.width, b.Shift(start, statistics+i)), s.sums[i:i+run], fmt.Sprintf("%s < %d", inWarp, a.lanes))
		}
	}
	a.line("%s", a.Barrier)
	size := a.rows * a.ValueSize
	for _, c := range a.along(axis{size, 1, Threads, ceilDiv(size, Threads)}, b.Const(0), a.thread) {
		row, column := b.Div(c.at, a.ValueSize), b.Mod(c.at, a.ValueSize)
		of := func(warp int, at *index.Expr) string {
			return a.define("float", a.vectorAt(graph.Float32, 1, shared, b.MulAdd(b.Shift(b.Mul(row, warps), warp), pitch, at)))
		}
		peak, total, sum := of(0, b.Const(0)), a.mutable("float", "0"), a.mutable("float", "0")
		for warp := 1; warp < warps; warp++ {
			peak = a.larger(peak, of(warp, b.Const(0)))
		}
		for warp := range warps {
			factor := a.weight(of(warp, b.Const(0)), peak)
			a.line("%s = fma(%s, %s, %[1]s);", total, factor, of(warp, b.Const(1)))
			a.line("%s = fma(%s, %s, %[1]s);", sum, factor, of(warp, b.Shift(column, statistics)))
		}
		a.storeResult(b.MulAdd(b.Add(a.firstRow, row), a.splits, a.split), column, softmax{peak, total, []string{sum}}, c.live)
	}
}

func (a *splitAttention) storeResult(row, column *index.Expr, s softmax, live string) {
	pointer := func(result int) string { return fmt.Sprint("p", a.Results[result].Buffer) }
	value, d := s.sums[0], graph.Float32
	if a.splits > 1 {
		a.write(d, pointer(plan.Statistics), a.b.Mul(row, 2), []string{s.peak, s.total}, both(live, a.index(column)+" == 0"))
	} else if value, d = fmt.Sprintf("%s == 0 ? 0.0f : %s / %[1]s", s.total, value), a.DType; d.IsHalf() {
		value = cast(value, graph.Float32, d)
	}
	a.write(d, pointer(plan.Attended), a.b.MulAdd(row, a.ValueSize, column), []string{value}, live)
}
