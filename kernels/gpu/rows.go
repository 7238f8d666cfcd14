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

// rowProgram prints reductions, or a scan, and the maps around them. The threads
// that share a row are its lanes. A row that fits their registers is loaded once;
// a longer one is loaded again for each phase.
type rowProgram struct {
	*emitter
	rowMapping
	lane    *index.Expr
	rows    []*point
	own     *point   // the row that the thread finishes, if they are divided
	same    []bool   // see sameInEveryRow
	held    []*point // every element of the thread, if they fit
	scratch int      // bytes of shared memory used since the last barrier that freed it
}

func (e *emitter) rowProgram() (blocks int) {
	r := &rowProgram{emitter: e, rowMapping: chooseRowMapping(e.Nest, e.Target), same: sameInEveryRow(e.Nest)}
	rows, run := axis{e.Rows, r.rowWidth, Threads / r.lanes, 1}, axis{1, 1, 1, 1}
	if e.Count != nil {
		// A thread's rows must have one Count, so threads are shared out among runs of such rows.
		run = axis{e.Alike, r.rowWidth, ceilDiv(e.Alike/r.rowWidth, r.repeats), r.repeats}
		rows.length, rows.width = e.Rows/run.length*run.threads, 1
	} else {
		rows.repeats = r.repeats
	}
	rowThread := e.b.Div(e.thread, r.lanes)
	if r.lane = e.b.Mod(e.thread, r.lanes); r.rowsFirst {
		rowThread, r.lane = e.b.Mod(e.thread, rows.threads), e.b.Div(e.thread, rows.threads)
		e.shortRuns = rows.threads < e.Warp
	}
	for _, row := range e.along(rows, e.variable("block", rows.blocks()), rowThread) {
		for _, within := range e.along(run, e.b.Const(0), e.b.Mod(row.at, run.threads)) {
			at := e.b.MulAdd(e.b.Div(row.at, run.threads), run.length, within.at)
			r.rows = append(r.rows, e.point(nil, plan.Row, at, both(row.live, within.live)))
		}
	}
	room := maxPrefetched
	if r.divided {
		r.own, room, e.readsOnce = r.ownRow(rows, e.variable("block", rows.blocks()), rowThread), math.MaxInt, true
		e.prefetch(storedValues(e.Stores), []*point{r.own}, func(v *kernels.Value) bool { return !v.PerCol && e.settled(v) })
	}
	if r.hold {
		r.held = r.elements(e.along(r.columns(r.steps(e.Cols)), e.b.Const(0), r.lane))
		e.await(storedValues(e.Stores), r.held, room)
	} else {
		e.line("%s", e.AwaitEarlier)
		r.keepRows()
	}
	r.phases()
	return rows.blocks()
}

func (r *rowProgram) columns(steps int) axis { return axis{r.Cols, r.colWidth, r.lanes, steps} }

// elements returns the points for each of the thread's rows in turn.
func (r *rowProgram) elements(cols []coordinate) (points []*point) {
	for _, row := range r.rows {
		for _, col := range cols {
			points = append(points, r.point(row, plan.Col, col.at, col.live))
		}
	}
	return points
}

func (r *rowProgram) phases() {
	var rowStores, elementStores []kernels.Store
	storePhase := 0
	for _, s := range r.Stores {
		if s.PerCol {
			elementStores, storePhase = append(elementStores, s), max(storePhase, s.Value.Phase)
		} else {
			rowStores = append(rowStores, s)
		}
	}
	needed := r.Needed(storedValues(r.Stores), func(*kernels.Value) bool { return false })
	reductions := map[int][]*kernels.Value{}
	last := 0
	for _, v := range needed {
		if v.Kind == kernels.Reduce {
			reductions[v.Phase], last = append(reductions[v.Phase], v), max(last, v.Phase)
		}
	}
	finished := r.rows
	if r.divided {
		finished = []*point{r.own}
	}
	// Start these now, so that they arrive during the first phase.
	r.prefetch(storedValues(r.Stores), finished, func(v *kernels.Value) bool { return !v.PerCol })
	for phase := 1; phase <= last; phase++ {
		// Elements are stored in the last pass over them, since a store may replace what a pass reads.
		if phase == last && storePhase < last {
			r.pass(reductions[phase], elementStores)
			elementStores = nil
		} else {
			r.pass(reductions[phase], nil)
		}
	}
	if len(elementStores) > 0 {
		r.pass(nil, elementStores)
	}
	if len(rowStores) == 0 {
		return
	}
	r.compute(storedValues(rowStores), finished)
	leader := ""
	if r.lanes > 1 {
		leader = r.define("bool", r.index(r.lane)+" == 0")
		if _, inWarp, _ := r.geometry(); r.divided {
			leader = r.define("bool", fmt.Sprintf("(%s & %d) == 0", r.index(r.lane), (r.lanes-inWarp)|(inWarp/len(r.rows)-1)))
		}
		if slices.ContainsFunc(rowStores, r.mayReplaceInput) {
			r.line("%s", r.Barrier)
		}
	}
	r.store(rowStores, finished, leader)
}

// mayReplaceInput reports whether other lanes might still have to read what s overwrites.
func (r *rowProgram) mayReplaceInput(s kernels.Store) bool {
	stored := r.Buffers[s.Buffer]
	return stored.Area == plan.Output && slices.ContainsFunc(r.Buffers, func(b kernels.Buffer) bool {
		return b.Area == plan.Input && b.Size == stored.Size
	})
}

// pass goes over the row's elements once.
func (r *rowProgram) pass(reductions []*kernels.Value, stores []kernels.Store) {
	var terms []*kernels.Value
	for _, v := range reductions {
		terms = append(terms, factors(v)...)
	}
	targets := slices.Concat(terms, storedValues(stores))
	if r.Count != nil {
		targets = append(targets, r.Count)
	}
	values := r.missing(targets, r.rows)
	for _, v := range values {
		if v.Kind == kernels.Scan {
			r.beginScan(v)
		}
	}
	r.compute(slices.DeleteFunc(values, func(v *kernels.Value) bool { return v.PerCol }), r.rows)

	var totals []total
	for _, v := range reductions {
		for i, row := range r.rows {
			if i == 0 || !r.same[v.ID] {
				totals = append(totals, total{v, row, r.mutable(typeNames[v.DType], r.literal(v.DType, v.Op.Identity(v.DType)))})
			}
		}
	}
	r.overColumns(func(points []*point) {
		r.compute(slices.Concat(terms, storedValues(stores)), points)
		for _, t := range totals {
			for _, p := range points {
				if p.row == t.row {
					r.accumulate(t, p)
				}
			}
		}
		r.store(stores, points, "")
	})
	if r.divided && !r.same[totals[0].ID] {
		r.divideLanes(totals)
		return
	}
	_, inWarp, _ := r.geometry()
	r.combineLanes(totals, inWarp)
	for _, t := range totals {
		for _, row := range r.rows {
			if r.same[t.ID] {
				row.names[t.Value] = t.name
			}
		}
	}
}

// overColumns prints body so that it covers each of the thread's elements once.
func (r *rowProgram) overColumns(body func([]*point)) {
	switch {
	case r.hold:
		body(r.held)
	case r.Count != nil:
		name, typeName := r.fresh(), indexType(r.Cols+Threads)
		header := fmt.Sprintf("for (%s %s = %s; %[2]s < (%[1]s)%[4]s; %[2]s += %[5]d)", typeName, name, r.index(r.lane), r.rows[0].name(r.Count), r.lanes)
		if r.lanes == 1 {
			r.line("#pragma unroll %d", r.unroll)
		}
		r.block(header, func() { body(r.elements([]coordinate{{at: r.variable(name, r.Cols)}})) })
	default:
		perRound := r.colWidth * r.lanes * r.unroll
		rounds, rest := r.Cols/perRound, r.Cols%perRound
		r.block("", func() {
			r.count(rounds, func(round *index.Expr) { body(r.elements(r.along(r.columns(r.unroll), round, r.lane))) })
		})
		if rest > 0 {
			r.block("", func() {
				body(r.elements(r.along(r.columns(r.steps(rest)), r.b.Const(0), r.b.Shift(r.lane, rounds*r.lanes*r.unroll))))
			})
		}
	}
}

// total is one lane's part of a reduction.
type total struct {
	*kernels.Value
	row  *point
	name string
}

// factors returns a reduction's operand or, in a sum of products, the two halves of it.
func factors(v *kernels.Value) []*kernels.Value {
	if x := v.In[0]; v.Op == graph.Add && x.Kind == kernels.Compute && x.Op == graph.Mul && x.DType.IsFloat() {
		return x.In
	}
	return v.In
}

func (r *rowProgram) accumulate(t total, p *point) {
	x := factors(t.Value)
	next := r.combined(t.Value, t.name, p.name(x[0]))
	if len(x) == 2 {
		next = r.expression(graph.MulAdd, t.DType, t.DType, p.name(x[0]), p.name(x[1]), t.name)
	}
	if p.live == "" {
		r.line("%s = %s;", t.name, next)
	} else {
		r.line("if (%s) %s = %s;", p.live, t.name, next)
	}
}

func (r *rowProgram) combined(v *kernels.Value, a, b string) string {
	return r.expression(v.Op, v.DType, v.DType, a, b)
}
