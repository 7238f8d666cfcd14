package matmul

import (
	"runtime"
	"sync"

	"github.com/weft/weft/exec/cpu/internal/parallel"
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

const (
	// A block's part of the left operand stays in the second-level cache.
	blockRows  = 22 * vector.RowMultiple
	blockCols  = 512
	blockDepth = 400
	// With this few rows the right operand is streamed, not packed.
	fewRows = 6
	// A streamed operand is read this many lines at a time, which prefetchers can follow.
	streamDepth = 8
	streamCols  = 4096
	// Lines up to this many bytes apart are as good as packed.
	crowdedStride = 512
	// dotDepth bounds the length of a plain sum.
	dotDepth = 8192
)

// Matmul is a product of known shapes and strides. It may be run concurrently.
type Matmul struct {
	plan.Product
	left, right plan.Matrix
	swapped     bool // whether this is the transpose of what was asked for
	// multiply sums the block over some of the depth.
	multiply          func(w *worker, k, depth int)
	rows, cols, depth int // the most in a block
	size, wide        int // bytes in an element, and in a sum

	kernels                            []vector.MicroKernel
	widen, narrow, transpose, dot, add vector.Func
	halfDot                            vector.Func // or nil
	ns                                 float64
}

// New prepares a product of floats.
func New(set *vector.Set, p plan.Product, left, right plan.Matrix) *Matmul {
	wide := graph.Widened(p.DType)
	m := &Matmul{
		Product: p, left: left, right: right, size: p.DType.Size(), wide: wide.Size(), kernels: set.MicroKernels(wide),
		widen: set.Convert(p.DType, wide), narrow: set.Convert(wide, p.DType), transpose: set.Transpose(wide.Size()),
		dot: set.Dot(wide), add: set.Map(graph.Add, wide, wide),
	}
	if p.DType.IsHalf() {
		m.halfDot = set.HalfDot(p.DType)
	}
	if p.N == 1 {
		// A column has the same layout as a row.
		m.M, m.N, m.left, m.right, m.swapped = 1, p.M, transposed(right), transposed(left), true
	}
	switch {
	case m.M > fewRows, m.right.ColStride == 1 && m.right.RowStride*m.size <= crowdedStride:
		m.multiply, m.rows, m.cols, m.depth = (*worker).multiplyPanels, blockRows, blockCols, blockDepth
	case m.right.ColStride == 1:
		m.multiply, m.rows, m.cols, m.depth = (*worker).multiplyPanels, fewRows, streamCols, streamDepth
	default:
		m.multiply, m.rows, m.cols, m.depth = (*worker).multiplyDots, fewRows, streamCols, dotDepth
	}
	m.depth = evenly(m.K, m.depth, min(m.depth, vector.Lanes))
	const productsPerNs, bytesPerNs, blockNs = 100, 60, 100
	m.ns = p.Work()/productsPerNs + float64(p.Batch)*(blockNs+float64(p.K)*float64((p.M+p.N)*m.size)/bytesPerNs)
	return m
}

func transposed(m plan.Matrix) plan.Matrix {
	m.RowStride, m.ColStride = m.ColStride, m.RowStride
	return m
}

func pieces(length, piece int) int { return (length + piece - 1) / piece }

// evenly returns a multiple of unit that cuts length into as many pieces as most does.
func evenly(length, most, unit int) int {
	return pieces(pieces(length, pieces(length, most)), unit) * unit
}

// blockSize cuts the result finely enough to keep all threads equally busy.
func (m *Matmul) blockSize() (rows, cols int) {
	const worthSharingNs = 5000
	threads, panel := 1, m.kernels[0].Cols
	if m.ns > worthSharingNs {
		threads = runtime.GOMAXPROCS(0)
	}
	for down, across := pieces(m.M, m.rows), pieces(m.N, m.cols); ; {
		rows, cols = evenly(m.M, pieces(m.M, down), vector.RowMultiple), evenly(m.N, pieces(m.N, across), panel)
		switch blocks := m.Batch * pieces(m.M, rows) * pieces(m.N, cols); {
		case blocks%threads == 0 || blocks >= 4*threads:
			return rows, cols
		case cols > panel && 2*cols >= rows:
			across++
		case rows > vector.RowMultiple:
			down++
		default:
			return rows, cols
		}
	}
}

// Run fills result, given the stored arrays that the operands are views of.
func (m *Matmul) Run(result, left, right []byte) {
	if m.swapped {
		left, right = right, left
	}
	rows, cols := m.blockSize()
	down, across := pieces(m.M, rows), pieces(m.N, cols)
	parallel.For(m.Batch*down*across, m.ns, func(first, end int) {
		w := workers.Get().(*worker)
		w.Matmul = m
		for i := first; i < end; i++ {
			batch, row, col := i/(down*across), i/across%down*rows, i%across*cols
			w.height, w.width = min(rows, m.M-row), min(cols, m.N-col)
			w.a = matrix{left, m.left.RowStride * m.size, m.left.ColStride * m.size}.from(m.size*(m.left.Offset+batch*m.left.BatchStride), row, 0)
			w.b = matrix{right, m.right.RowStride * m.size, m.right.ColStride * m.size}.from(m.size*(m.right.Offset+batch*m.right.BatchStride), 0, col)
			w.runBlock(matrix{result, m.N * m.size, m.size}.from(batch*m.M*m.N*m.size, row, col))
		}
		*w = worker{scratch: w.scratch}
		workers.Put(w)
	})
}

var workers = sync.Pool{New: func() any { return new(worker) }}
