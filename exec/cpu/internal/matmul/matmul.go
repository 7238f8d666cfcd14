package matmul

import (
	"runtime"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cpu/internal/parallel"
	"github.com/weft/weft/exec/cpu/internal/tile"
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/kernels"
)

const (
	// A block's part of the left operand stays in the second-level cache.
	blockRows  = 22 * vector.RowMultiple
	blockCols  = 512
	blockDepth = 400
	// A panel that is widened to be used only once must not leave the first-level cache.
	nearDepth = 64
	// With this few rows the right operand is streamed, not packed.
	fewRows = 6
	// A streamed operand is read this many lines at a time, which prefetchers can follow.
	streamDepth = 8
	streamCols  = 4096
	// Lines up to this many bytes apart are as good as packed.
	crowdedStride = 512
	// dotDepth bounds the length of a plain sum.
	dotDepth = 8192
	// A right operand that this many matrices share is packed once for them all, up to this many elements.
	manyMatrices, mostShared = 8, 1 << 21
	// bytesPerNs is roughly how fast one thread reads.
	bytesPerNs = 60
)

// Matmul is a product of known shapes and strides. It may be run concurrently.
type Matmul struct {
	plan.Product
	views   [2]view
	swapped bool // whether this is the transpose of what was asked for
	turned  bool // whether its result must then be transposed
	// multiply sets the block's sums to its products over some of the depth, or adds those.
	multiply          func(w *worker, k, depth int, adds bool)
	rows, cols, depth int // the most in a block
	share             int // of the depth; see chooseShare
	size, wide        int // bytes in an element, and in a sum
	ns                float64
	epilogue          tile.Epilogue
	streaks           [2]streak

	kernels                                       []vector.MicroKernel
	widen, narrow, duplicate, transpose, dot, add vector.Func
	halfDot, interleave                           vector.Func   // or nil
	pairs                                         *vector.Pairs // or nil
}

// New prepares a product of floats.
func New(set *vector.Set, p plan.Product, a, b plan.Matrix) *Matmul {
	turned := set.IndirectKernels(p.DType) != nil && isBetterTurned(p, a, b)
	swapped := turned || p.N == 1 // a column has the same layout as a row
	if swapped {
		p.M, p.N, a, b = p.N, p.M, Transposed(b), Transposed(a)
	}
	m := prepare(set, p, a, b)
	m.turned, m.swapped = turned, swapped
	return m
}

func usesPairs(set *vector.Set, p plan.Product) bool {
	return set.Pairs != nil && p.DType == graph.BF16 && p.M > fewRows && p.K%2 == 0
}

func prepare(set *vector.Set, p plan.Product, a, b plan.Matrix) *Matmul {
	wide := graph.Widened(p.DType)
	m := &Matmul{
		Product: p, size: p.DType.Size(), wide: wide.Size(), kernels: set.MicroKernels(wide),
		widen: set.Convert(p.DType, wide), narrow: set.Convert(wide, p.DType), duplicate: set.Convert(wide, wide),
		transpose: set.Transpose(wide.Size()), dot: set.Dot(wide), add: set.Map(graph.Add, wide, wide),
	}
	if p.DType.IsHalf() {
		m.halfDot = set.HalfDot(p.DType)
	}
	indirect := set.IndirectKernels(p.DType)
	if m.views[right] = newView(set, b, m.K, m.N, m.size); indirect != nil && a.RowOffset != nil && m.M > fewRows {
		m.kernels, m.views[left] = indirect, newIndirectView(a, m.M, m.K, m.size)
	} else {
		m.views[left] = newView(set, a, m.M, m.K, m.size)
	}
	switch {
	case m.M > fewRows, b.RowOffset != nil, b.ColStride == 1 && b.RowStride*m.size <= crowdedStride:
		m.multiply, m.rows, m.cols, m.depth = (*worker).multiplyPanels, blockRows, blockCols, blockDepth
	case b.ColStride == 1:
		m.multiply, m.rows, m.cols, m.depth = (*worker).multiplyPanels, fewRows, streamCols, streamDepth
	default:
		m.multiply, m.rows, m.cols, m.depth = (*worker).multiplyDots, fewRows, streamCols, dotDepth
	}
	if usesPairs(set, p) {
		m.pairs, m.kernels, m.interleave, m.depth = set.Pairs, set.Pairs.Kernels, set.Pairs.Interleave, 2*blockDepth
	}
	if m.M <= fewRows && m.depth == blockDepth && m.size != m.wide {
		m.depth = nearDepth
	}
	m.share = m.chooseShare()
	m.depth = evenly(min(m.share, m.K), m.depth, min(m.depth, vector.Lanes))
	const productsPerNs, blockNs = 100, 100
	m.ns = p.Work()/productsPerNs + float64(p.Batch)*(blockNs+(float64(p.K)*float64(p.M+p.N)+float64(p.M)*float64(p.N))*float64(m.size)/bytesPerNs)
	return m
}

// isBetterTurned reports whether to put windows and the like on the left, where kernels need not gather
// them, at the price of transposing the result and the other operand.
func isBetterTurned(p plan.Product, a, b plan.Matrix) bool {
	const gatherCost = 3 // against a transposition's
	transposed := p.M * p.N
	if a.BatchOffset != nil || a.BatchStride != 0 || p.Batch == 1 {
		transposed += p.M * p.K
	}
	return b.RowOffset != nil && a.RowOffset == nil && p.M >= vector.Lanes*3/4 && p.N > fewRows && gatherCost*p.K*vector.Padded(p.N) > transposed
}

// Fuse has the product end with the maps of a nest, which stores whatever is to be kept.
func (m *Matmul) Fuse(n *kernels.Nest, set *vector.Set, overwrites map[int]int) {
	const valueNs = 0.02
	m.ns += valueNs * float64(n.Rows) * float64(len(n.Values))
	rows, cols := m.blockSize()
	if m.turned {
		m.epilogue = tile.CompileEpilogue(n, set, overwrites, m.N, m.M, rows)
	} else {
		m.epilogue = tile.CompileEpilogue(n, set, overwrites, m.M, m.N, cols)
	}
}

func pieces(length, piece int) int { return (length + piece - 1) / piece }

// evenly returns a multiple of unit that cuts length into as many pieces as most does.
func evenly(length, most, unit int) int {
	return pieces(pieces(length, pieces(length, most)), unit) * unit
}

// blockSize cuts the result finely enough to keep all threads equally busy.
func (m *Matmul) blockSize() (rows, cols int) {
	const worthSharingNs = 5000
	threads, panel := 1, vector.Padded(m.kernels[0].Cols)
	if m.ns > worthSharingNs {
		threads = runtime.GOMAXPROCS(0)
	}
	band := vector.RowMultiple
	if m.turned {
		band *= 4 // which is whole vectors of the result
	}
	for down, across := pieces(m.M, m.rows), pieces(m.N, m.cols); ; {
		rows, cols = evenly(m.M, pieces(m.M, down), band), evenly(m.N, pieces(m.N, across), panel)
		switch blocks := pieces(m.K, m.share) * m.Batch * pieces(m.M, rows) * pieces(m.N, cols); {
		case blocks%threads == 0 || blocks >= 4*threads:
			return rows, cols
		case cols > panel && 2*cols >= rows:
			across++
		case rows > band:
			down++
		default:
			return rows, cols
		}
	}
}

// Operand is the stored array that a matrix is a view of.
type Operand struct {
	Data []byte
	// Derived, unless it is nil, is where a packed copy may be kept for as long as Data does not change.
	Derived *exec.Derived
}

// run is one call of Run.
type run struct {
	*Matmul
	operands             [2]Operand
	whole                [2]*whole // or nil
	result               []byte
	bindings             *exec.Bindings
	blockRows, blockCols int
	down, across         int // blocks in one matrix
}

// Run fills result or, after Fuse, leaves that nil and runs the nest on the bindings.
func (m *Matmul) Run(result []byte, bindings *exec.Bindings, a, b Operand) {
	if m.swapped {
		a, b = b, a
	}
	r := &run{Matmul: m, operands: [2]Operand{a, b}, result: result, bindings: bindings}
	r.whole = [2]*whole{r.findWhole(left), r.findWhole(right)}
	if r.whole[right] == nil && m.Batch >= manyMatrices && m.K*m.N <= mostShared && m.packsAlike(right) {
		memory := spareMemory.Get().(*[]byte)
		defer spareMemory.Put(memory)
		r.whole[right] = r.packWhole(right, memory)
	}
	r.blockRows, r.blockCols = m.blockSize()
	r.down, r.across = pieces(m.M, r.blockRows), pieces(m.N, r.blockCols)
	blocks := m.Batch * r.down * r.across
	if m.share < m.K {
		r.inShares(blocks)
		return
	}
	r.each(blocks, m.ns, func(w *worker, block int) {
		w.moveTo(block)
		w.runBlock()
	})
}

// each shares out count jobs, which would take one thread ns in all.
func (r *run) each(count int, ns float64, job func(w *worker, i int)) {
	parallel.For(count, ns, func(first, end int) {
		w := workers.Get().(*worker)
		w.run = r
		for i := first; i < end; i++ {
			job(w, i)
		}
		w.release()
	})
}
