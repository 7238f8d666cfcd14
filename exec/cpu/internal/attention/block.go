package attention

import (
	"math"
	"sync"

	"golang.org/x/sys/cpu"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cpu/internal/matmul"
	"github.com/weft/weft/exec/cpu/internal/tile"
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
)

type primitives struct{ add, subtract, multiply, divide, where, exp, peak, sum, spread, narrow vector.Func }

func primitivesOf(set *vector.Set, d graph.DType) primitives {
	wide := graph.Widened(d)
	op := func(op graph.Op) vector.Func { return set.Map(op, wide, wide) }
	return primitives{
		op(graph.Add), op(graph.Sub), op(graph.Mul), op(graph.Div), op(graph.Where), op(graph.Exp),
		set.Fold(graph.Max, wide), set.Fold(graph.Add, wide), set.Spread(wide.Size()), set.Convert(wide, d),
	}
}

// worker is one thread's state while it computes a block of rows.
type worker struct {
	*kernel
	bindings    *exec.Bindings
	offset      int
	head, first int               // of the keys, counting through the batch; and the block's first row
	arguments   [4]vector.Operand // here so that calls allocate nothing
	number      [8]byte
	scratch
	_ cpu.CacheLinePad
}

type scratch struct{ queries, products, weights, totals, results, line, scale, hidden, repeated []byte }

var workers = sync.Pool{New: func() any { return new(worker) }}

func over(line []byte) vector.Operand { return vector.Over(line, 0) }

func (w *worker) call(f vector.Func, width int, dst []byte, in ...vector.Operand) {
	o := &w.arguments
	o[0] = over(dst)
	for i := range o[1:] {
		o[1+i] = in[min(i, len(in)-1)]
	}
	f(&o[0], &o[1], &o[2], &o[3], width, 1)
}

// repeat returns an operand, in room, that has v at every column.
func (w *worker) repeat(room *[]byte, v float64) vector.Operand {
	*room = vector.Grown(*room, vector.Copies*w.wide)
	graph.Store(w.sums, w.number[:], 0, graph.FromFloat(w.sums, v))
	w.call(w.spread, vector.Copies, *room, vector.Operand{Start: over(w.number[:]).Start})
	return vector.Operand{Start: over(*room).Start}
}

func (w *worker) fold(f vector.Func, line []byte, width int) float64 {
	w.call(f, width, w.number[:], over(line))
	return graph.Load(w.sums, w.number[:], 0).Float(w.sums)
}

func (w *worker) memory(operand int) []byte {
	return tile.Memory(w.bindings, w.operands[operand].Place)
}

// position returns a row's head, counting through the batch, and its query.
func (w *worker) position(row int) (head, query int) {
	return w.head*w.group + (w.first+row)%w.group, (w.first + row) / w.group
}

func (w *worker) runBlock(rows int) {
	keys, pitch, valuePitch := w.visible(w.offset, w.first+rows-1), w.pitch(), vector.Padded(w.ValueSize)*w.wide
	w.queries, w.products = vector.Grown(w.queries, rows*w.Size*w.size), vector.Grown(w.products, rows*pitch*w.wide)
	w.weights, w.results = vector.Grown(w.weights, rows*pitch*w.size), vector.Grown(w.results, rows*valuePitch)
	w.totals, w.line = vector.Grown(w.totals, rows*8), vector.Grown(w.line, pitch*w.wide)

	q, totals := w.operands[graph.AttnQueries], vector.As[float64](w.totals)
	for row := range rows {
		head, query := w.position(row)
		copy(w.queries[row*w.Size*w.size:][:w.Size*w.size], w.memory(graph.AttnQueries)[(matmul.Start(q, head)+query*q.RowStride)*w.size:])
	}
	w.scores.Run(w.products, pitch*w.wide, w.queries, w.memory(graph.AttnKeys), w.head, rows, keys, w.Size)
	scale := w.repeat(&w.scale, w.Scale)
	for row := range rows {
		seen, scores, weights := w.visible(w.offset, w.first+row), w.products[row*pitch*w.wide:], w.weights[row*pitch*w.size:]
		if totals[row] = 0; seen > 0 {
			w.call(w.multiply, seen, scores, over(scores), scale)
			totals[row] = w.exponentiate(row, scores, seen)
			w.call(w.narrow, vector.Padded(seen), weights, over(scores))
		}
		clear(weights[seen*w.size : keys*w.size])
	}
	w.values.Run(w.results, valuePitch, w.weights, w.memory(graph.AttnValues), w.head, rows, w.ValueSize, keys)

	for row := range rows {
		head, query := w.position(row)
		result, strides := w.results[row*valuePitch:], w.share.Strides
		if totals[row] != 0 {
			w.call(w.divide, w.ValueSize, result, over(result), w.repeat(&w.repeated, totals[row]))
		}
		at := w.share.Offset + head/w.Heads*strides[0] + head%w.Heads*strides[1] + query*strides[2]
		w.call(w.narrow, w.ValueSize, tile.Memory(w.bindings, w.result)[at*w.size:], over(result))
	}
}

// exponentiate turns a row's scaled scores into weights, of which the largest is 1, and returns their sum.
func (w *worker) exponentiate(row int, scores []byte, count int) float64 {
	head, query := w.position(row)
	lineOf := func(operand, size int) vector.Operand {
		copy(w.line[:count*size], w.memory(operand)[(head*w.Queries+query)*w.Keys*size:])
		return over(w.line)
	}
	if w.Biased {
		w.call(w.add, count, scores, over(scores), lineOf(graph.AttnBias, w.wide))
	}
	if w.Masked {
		w.call(w.where, count, scores, lineOf(graph.AttnMask, 1), over(scores), w.repeat(&w.hidden, math.Inf(-1)))
	}
	if peak := w.fold(w.peak, scores, count); !math.IsInf(peak, -1) {
		w.call(w.subtract, count, scores, over(scores), w.repeat(&w.repeated, peak))
	}
	w.call(w.exp, count, scores, over(scores))
	return w.fold(w.sum, scores, count)
}
