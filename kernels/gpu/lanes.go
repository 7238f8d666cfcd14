package gpu

import (
	"fmt"
	"slices"

	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// maxScratch bounds the shared memory through which a row's warps exchange values.
const maxScratch = 16 << 10

// geometry returns the distance between the threads of neighbouring lanes, how
// many of a row's lanes are in one warp, and how many warps the row has.
func (r *rowProgram) geometry() (gap, inWarp, warps int) {
	if gap = 1; r.rowsFirst {
		gap = Threads / r.lanes
	}
	inWarp = min(r.lanes, max(1, r.Warp/gap))
	return gap, inWarp, r.lanes / inWarp
}

// threadOf returns the thread that is another lane of this thread's row.
func (r *rowProgram) threadOf(lane int) *index.Expr {
	gap, _, _ := r.geometry()
	if r.rowsFirst {
		return r.b.Shift(r.b.Mod(r.thread, gap), lane*gap)
	}
	return r.b.Shift(r.b.Mul(r.b.Div(r.thread, r.lanes), r.lanes), lane)
}

// exchange puts each thread's values in shared memory, and returns an array for each.
func (r *rowProgram) exchange(totals []total) (arrays []string) {
	bytes := 0
	for _, t := range totals {
		bytes += Threads * t.DType.Size()
	}
	if r.scratch+bytes > maxScratch {
		r.line("%s", r.Barrier)
		r.scratch = 0
	}
	for _, t := range totals {
		array := r.emitter.scratch(typeNames[t.DType], r.scratch, Threads*t.DType.Size())
		r.line("%s[%s] = %s;", array, r.index(r.thread), t.name)
		arrays, r.scratch = append(arrays, array), r.scratch+Threads*t.DType.Size()
	}
	r.line("%s", r.Barrier)
	return arrays
}

// combineLanes gives the same whole result to the lanes of a row that are in one run of that many in their warps.
func (r *rowProgram) combineLanes(totals []total, run int) {
	gap, inWarp, warps := r.geometry()
	first := r.b.Mul(r.b.Div(r.b.Mod(r.lane, inWarp), run), run)
	for distance := run / 2; distance > 0; distance /= 2 {
		for _, t := range totals {
			other := r.constant(typeNames[t.DType], fmt.Sprintf(r.ShuffleXor, t.name, distance*gap))
			r.line("%s = %s;", t.name, r.combined(t.Value, t.name, other))
		}
	}
	if warps > 1 {
		for some := range slices.Chunk(totals, maxScratch/(8*Threads)) {
			for i, array := range r.exchange(some) {
				t := some[i]
				r.line("%s = %s[%s];", t.name, array, r.index(r.b.Add(r.threadOf(0), first)))
				for warp := 1; warp < warps; warp++ {
					other := r.constant(typeNames[t.DType], fmt.Sprintf("%s[%s]", array, r.index(r.b.Add(r.threadOf(warp*inWarp), first))))
					r.line("%s = %s;", t.name, r.combined(t.Value, t.name, other))
				}
			}
		}
	}
	for _, t := range totals {
		t.row.names[t.Value] = t.name
	}
}

// beginScan declares what each row carries from one step of a scan to the next.
func (r *rowProgram) beginScan(v *kernels.Value) {
	carries := make([]string, len(r.rows))
	for i := range carries {
		carries[i] = r.mutable(typeNames[v.DType], r.literal(v.DType, v.Op.Identity(v.DType)))
	}
	r.scan = func(v *kernels.Value, points []*point) {
		perRow := len(points) / len(r.rows)
		for step := 0; step < perRow; step += r.colWidth {
			vectors := make([][]*point, len(r.rows))
			for i := range vectors {
				vectors[i] = points[i*perRow+step:][:r.colWidth]
			}
			r.scanStep(v, vectors, carries)
		}
	}
}

// scanStep scans one vector from each lane, for each of the thread's rows.
func (r *rowProgram) scanStep(v *kernels.Value, vectors [][]*point, carries []string) {
	gap, inWarp, warps := r.geometry()
	typeName, place := typeNames[v.DType], r.index(r.b.Mod(r.lane, inWarp))
	combine := func(a, b string) string { return r.constant(typeName, r.combined(v, a, b)) }
	update := func(condition, name, a, b string) { r.line("if (%s) %s = %s;", condition, name, r.combined(v, a, b)) }

	totals := make([]total, len(vectors))
	for i, vector := range vectors {
		running := vector[0].name(v.In[0])
		for j, p := range vector {
			if j > 0 {
				running = combine(running, p.name(v.In[0]))
			}
			p.names[v] = running
		}
		totals[i] = total{Value: v, name: r.mutable(typeName, running)}
		for distance := 1; distance < inWarp; distance *= 2 {
			earlier := r.constant(typeName, fmt.Sprintf(r.ShuffleUp, totals[i].name, distance*gap))
			update(fmt.Sprintf("%s >= %d", place, distance), totals[i].name, earlier, totals[i].name)
		}
	}
	var arrays []string
	if warps > 1 {
		r.scratch = maxScratch // this may be in a loop, so the last exchange may still be being read
		arrays = r.exchange(totals)
	}
	for i, vector := range vectors {
		before := r.mutable(typeName, carries[i])
		if warps == 1 {
			whole := r.constant(typeName, fmt.Sprintf(r.ShuffleFrom, totals[i].name, r.index(r.b.Mod(r.threadOf(inWarp-1), r.Warp))))
			r.line("%s = %s;", carries[i], r.combined(v, carries[i], whole))
		}
		for warp := 0; warp < warps && warps > 1; warp++ {
			whole := r.constant(typeName, fmt.Sprintf("%s[%s]", arrays[i], r.index(r.threadOf((warp+1)*inWarp-1))))
			r.line("%s = %s;", carries[i], r.combined(v, carries[i], whole))
			r.line("if (%s >= %d) %s = %s;", r.index(r.lane), (warp+1)*inWarp, before, carries[i])
		}
		if inWarp > 1 {
			update(place+" > 0", before, before, r.constant(typeName, fmt.Sprintf(r.ShuffleUp, totals[i].name, gap)))
		}
		for _, p := range vector {
			p.names[v] = combine(before, p.names[v])
		}
	}
}
