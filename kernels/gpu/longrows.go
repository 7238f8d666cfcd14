package gpu

import (
	"cmp"
	"fmt"

	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

// keptRow is a block's row of an array, in shared memory.
type keptRow struct {
	pointer string
	start   *index.Expr // the row's offset in the array
}

// keepRows copies a block's row to shared memory if it is too long for registers and several passes
// read it. Other blocks' rows would push it out of the cache between them.
func (r *rowProgram) keepRows() {
	if r.lanes < Threads || len(r.rows) > 1 || r.Count != nil || passes(r.Nest) < 2 {
		return
	}
	// Two blocks must fit a processor, so that one computes while the other loads.
	const blockOverhead = 1 << 10
	room := r.SharedBytes/2 - blockOverhead - r.exchangeBytes()
	own := r.Index.MulAdd(r.Index.Var(plan.Row, r.Rows), r.Cols, r.Index.Var(plan.Col, r.Cols))
	for _, v := range r.Values {
		bytes := r.Cols * v.DType.Size()
		if isDirectLoad(v) && v.Offset == own && len(v.Bounds) == 0 && bytes%vectorBytes == 0 && r.reserved+bytes <= room {
			r.keep(v)
		}
	}
	if r.reserved > 0 {
		if r.MatrixUnits {
			r.line("%s", r.AwaitCopies)
		}
		r.line("%s", r.Barrier)
	}
}

// exchangeBytes bounds the shared memory that the lanes of a single row need.
func (r *rowProgram) exchangeBytes() (bytes int) {
	for _, v := range r.Values {
		if v.Kind == kernels.Reduce || v.Kind == kernels.Scan {
			bytes += Threads * v.DType.Size()
		}
	}
	return bytes
}

func (r *rowProgram) keep(v *kernels.Value) {
	b, width := r.b, vectorBytes/v.DType.Size()
	row := keptRow{r.emitter.scratch(typeNames[v.DType], 0, r.Cols*v.DType.Size()), b.Mul(r.rows[0].vars[plan.Row], r.Cols)}
	copying := "%s = %s;"
	if r.MatrixUnits {
		copying = r.CopyAhead
	}
	for _, c := range r.along(axis{r.Cols / width, 1, Threads, ceilDiv(r.Cols/width, Threads)}, b.Const(0), r.thread) {
		at := b.Mul(c.at, width)
		to, from := r.vectorAt(v.DType, width, row.pointer, at), r.vectorAt(v.DType, width, fmt.Sprint("p", v.Slot), b.Add(row.start, at))
		r.line("if (%s) "+copying, cmp.Or(c.live, "true"), to, from)
	}
	r.kept[v], r.reserved = row, r.reserved+r.Cols*v.DType.Size()
}

// passes returns how many times a row program goes over its columns.
func passes(nest *kernels.Nest) (count int) {
	for _, v := range nest.Values {
		count = max(count, v.Phase)
	}
	for _, s := range nest.Stores {
		if s.PerCol {
			count = max(count, s.Value.Phase+1)
		}
	}
	return count
}
