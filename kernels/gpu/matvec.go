package gpu

import (
	"fmt"
	"slices"

	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// In a matrix-vector product a thread takes several rows, which share its elements of the
// vector. It loads its part of the matrix before it waits for the launch that makes the vector.

const (
	heldMatrixBytes = 192 // by each thread
	mostSharingRows = 16  // which is the narrowest warp
)

// sameInEveryRow marks the values that do not depend on the row.
func sameInEveryRow(nest *kernels.Nest) []bool {
	same := make([]bool, len(nest.Values))
	for i, v := range nest.Values {
		same[i] = v.Kind != kernels.Scan && nest.Count == nil && (v.Offset == nil || !v.Offset.Uses(plan.Row)) &&
			!slices.ContainsFunc(v.Bounds, func(b kernels.Bound) bool { return b.Expr.Uses(plan.Row) }) &&
			!slices.ContainsFunc(v.In, func(operand *kernels.Value) bool { return !same[operand.ID] })
	}
	return same
}

// isMatvec reports whether a nest streams a matrix past a vector, and only its last reductions differ between rows.
func isMatvec(nest *kernels.Nest, all []stream) bool {
	same, last, vector := sameInEveryRow(nest), 0, false
	for _, v := range nest.Values {
		last, vector = max(last, v.Phase), vector || same[v.ID] && v.PerCol && v.Kind == kernels.Load
	}
	return vector && slices.ContainsFunc(all, func(s stream) bool { return s.Size >= nest.Rows*nest.Cols }) &&
		!storesElements(nest) &&
		!slices.ContainsFunc(nest.Values, func(v *kernels.Value) bool {
			return v.Kind == kernels.Scan || v.Kind == kernels.Reduce && same[v.ID] == (v.Phase == last)
		})
}

// matvec reports whether the mapping suits the nest.
func (m *rowMapping) matvec(nest *kernels.Nest, target Target, all []stream, work int) bool {
	width, matrixBytes := vectorWidth(all, nest.Cols), 0
	vectors := nest.Cols / width
	if vectors < target.Warp || width*work > maxUnrolled || !isMatvec(nest, all) {
		return false
	}
	for _, s := range all {
		if s.Size >= nest.Rows*nest.Cols {
			matrixBytes += width * s.DType.Size()
		}
	}
	m.colWidth, m.lanes, m.divided = width, min(Threads, ceilPowerOfTwo(vectors)), true
	for m.lanes > target.Warp && 3*m.steps(nest.Cols)*m.lanes > 4*vectors { // over a quarter would be idle
		m.lanes /= 2
	}
	steps := m.steps(nest.Cols)
	if m.hold = steps*width <= maxHeld && steps*width*work <= 2*maxUnrolled; !m.hold {
		steps = 2
	}
	blocks := func(rows int) int { return ceilDiv(nest.Rows, rows*Threads/m.lanes) }
	for m.unroll = steps; m.repeats < mostSharingRows && 2*m.repeats*steps*matrixBytes <= heldMatrixBytes && 10*blocks(2*m.repeats) >= 9*target.Processors; {
		m.repeats *= 2
	}
	return true
}

// ownRow returns the row, among the thread's, that divideLanes leaves to it.
func (r *rowProgram) ownRow(rows axis, block, rowThread *index.Expr) *point {
	b := r.b
	_, inWarp, _ := r.geometry()
	which := b.Div(b.Mod(r.lane, inWarp), inWarp/rows.repeats)
	row, live := r.clamp(b.MulAdd(block, rows.threads*rows.repeats, b.MulAdd(which, rows.threads, rowThread)), r.Rows)
	return r.point(nil, plan.Row, row, live)
}

// divideLanes finishes the totals of each row in only some lanes. At every exchange a thread
// keeps half its rows and gives away the rest, which takes far fewer shuffles than sharing them all.
func (r *rowProgram) divideLanes(totals []total) {
	_, inWarp, _ := r.geometry()
	var kept []total
	for some := range slices.Chunk(totals, len(r.rows)) {
		typeName := typeNames[some[0].DType]
		for distance := inWarp / 2; len(some) > 1; distance /= 2 {
			upper, half := r.define("bool", fmt.Sprintf("(%s & %d) != 0", r.index(r.thread), distance)), len(some)/2
			for i, t := range some[:half] {
				given := r.constant(typeName, fmt.Sprintf("%s ? %s : %s", upper, t.name, some[half+i].name))
				own := r.constant(typeName, fmt.Sprintf("%s ? %s : %s", upper, some[half+i].name, t.name))
				r.line("%s = %s;", t.name, r.combined(t.Value, own, r.constant(typeName, fmt.Sprintf(r.ShuffleXor, given, distance))))
			}
			some = some[:half]
		}
		kept = append(kept, total{some[0].Value, r.own, some[0].name})
	}
	for v, name := range r.rows[0].names {
		if r.same[v.ID] {
			r.own.names[v] = name
		}
	}
	r.combineLanes(kept, inWarp/len(r.rows))
}
