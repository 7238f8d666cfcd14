package attention

import (
	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cpu/internal/matmul"
	"github.com/weft/weft/exec/cpu/internal/parallel"
	"github.com/weft/weft/exec/cpu/internal/tile"
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

// Suits reports whether Compile can do attention of that size, in memory linear in its length.
func Suits(a plan.Attention) bool {
	const fewQueries = 16 // a mask or a bias is stored for each score
	return !a.Trained && !a.Drops && a.Size > 0 && a.ValueSize > 0 && (a.Queries <= fewQueries || !a.Masked && !a.Biased)
}

// kernel takes the heads that share keys together. Its rows are each query in turn, in each of those heads.
type kernel struct {
	plan.Attention
	operands       []plan.Matrix
	result         plan.Place
	share          plan.Share
	group, rows    int // heads that share keys, and rows in a block
	size, wide     int // bytes in an element, and in a score
	sums           graph.DType
	scores, values *matmul.Piecewise
	primitives
}

// Compile prepares a Flash group, and returns what runs it, which may be called concurrently.
func Compile(g *plan.Group, set *vector.Set) func(*exec.Bindings) {
	a, part := plan.AttentionOf(g.Anchor), g.Writes[0]
	k := &kernel{
		Attention: a, operands: g.Operands, result: part.Place, share: plan.SharesOf(part.Node)[0], group: a.Heads / a.KVHeads,
		size: a.DType.Size(), sums: graph.Widened(a.DType), wide: graph.Widened(a.DType).Size(), primitives: primitivesOf(set, a.DType),
	}
	const cachedScores, leastRows, mostRows = 1 << 17, 4 * vector.RowMultiple, 11 * vector.RowMultiple
	k.rows = min(k.group*a.Queries, mostRows, max(leastRows, cachedScores/a.Keys/vector.RowMultiple*vector.RowMultiple))
	product := func(cols, depth, stride int, right plan.Matrix) *matmul.Piecewise {
		return matmul.NewPiecewise(set, plan.Product{DType: a.DType, Batch: a.Batch * a.KVHeads, M: k.rows, N: cols, K: depth},
			plan.Matrix{RowStride: stride, ColStride: 1}, right)
	}
	k.scores = product(a.Keys, a.Size, a.Size, matmul.Transposed(g.Operands[graph.AttnKeys]))
	k.values = product(a.ValueSize, a.Keys, k.pitch(), g.Operands[graph.AttnValues])
	return k.run
}

// pitch is the distance between rows of scores, which keeps them out of each other's cache sets.
func (k *kernel) pitch() int { return vector.Padded(k.Keys) | vector.Lanes }

// visible returns how many keys a row sees.
func (k *kernel) visible(offset, row int) int { return min(max(offset+row/k.group+1, 0), k.Keys) }

func (k *kernel) run(b *exec.Bindings) {
	offset, rows := k.Keys, k.group*k.Queries
	if k.Causal {
		offset = int(vector.As[int64](tile.Memory(b, k.operands[graph.AttnOffset].Place))[0])
	}
	const productsPerNs, readRows, rowNs = 100, 6, 60
	blocks, heads := (rows+k.rows-1)/k.rows, k.Batch*k.KVHeads
	products := float64(k.visible(offset, rows/2)) * float64(k.Size+k.ValueSize) * float64(rows+readRows)
	parallel.For(heads*blocks, float64(heads)*(products/productsPerNs+float64(rows)*rowNs), func(first, end int) {
		w := workers.Get().(*worker)
		w.kernel, w.bindings, w.offset = k, b, offset
		for i := first; i < end; i++ {
			w.head, w.first = i/blocks, i%blocks*k.rows
			w.runBlock(min(k.rows, rows-w.first))
		}
		*w = worker{scratch: w.scratch}
		workers.Put(w)
	})
}
