package matmul

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

// operand returns a view of small whole numbers, whose sums are exact, with gap elements between lines.
func operand(random *rand.Rand, p plan.Product, rows, cols, gap int, transpose bool) (plan.Matrix, []byte, []float64) {
	m := plan.Matrix{Offset: gap, RowStride: cols + gap, ColStride: 1}
	if transpose {
		m.RowStride, m.ColStride = 1, rows+gap
	}
	m.BatchStride = (rows-1)*m.RowStride + (cols-1)*m.ColStride + 1
	values := make([]float64, gap+p.Batch*m.BatchStride)
	data := vector.Grown(nil, len(values)*p.DType.Size())
	for i := range values {
		values[i] = float64(random.IntN(7) - 3)
		graph.Store(p.DType, data, i, graph.FromFloat(p.DType, values[i]))
	}
	return m, data, values
}

func TestProductsMatchThePlainSum(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sizes := [][3]int{
		{1, 1, 5}, {1, 70, 33}, {70, 1, 33}, {3, 129, 70}, {2, 2, dotDepth + 9}, {1, 300, 96}, {1, 3, dotDepth + 32}, {1, streamCols + 5, 3}, {7, 16, 2}, {13, 113, 31},
		{blockRows + 7, 10, 9}, {9, blockCols + 48, 5}, {7, 16, 2*blockDepth + 1}, {26, 144, 20},
	}
	for _, set := range vector.Sets() {
		for _, d := range []graph.DType{graph.F16, graph.BF16, graph.Float32, graph.Float64} {
			for i := range 4 * len(sizes) {
				size := sizes[i/4]
				p := plan.Product{DType: d, Batch: 1 + random.IntN(2), M: size[0], N: size[1], K: size[2]}
				a, left, x := operand(random, p, p.M, p.K, random.IntN(3), i&1 != 0)
				b, right, y := operand(random, p, p.K, p.N, random.IntN(3), i&2 != 0)
				got, want := make([]byte, p.Batch*p.M*p.N*d.Size()), make([]byte, p.Batch*p.M*p.N*d.Size())
				New(set, p, a, b).Run(got, nil, Operand{Data: left}, Operand{Data: right})
				for at := range p.Batch * p.M * p.N {
					batch, row, col, sum := at/(p.M*p.N), at/p.N%p.M, at%p.N, 0.0
					for k := range p.K {
						sum += x[a.Offset+batch*a.BatchStride+row*a.RowStride+k*a.ColStride] * y[b.Offset+batch*b.BatchStride+k*b.RowStride+col*b.ColStride]
					}
					graph.Store(d, want, at, graph.FromFloat(d, sum))
				}
				require.Equal(t, want, got, "%s: %+v, %+v, %+v", set.Name, p, a, b)
			}
		}
	}
}

func BenchmarkProduct(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, p := range []plan.Product{
		{Batch: 1, M: 1024, N: 1024, K: 1024}, {Batch: 1, M: 128, N: 512, K: 784}, {Batch: 1, M: 512, N: 784, K: 128},
		{Batch: 64, M: 64, N: 64, K: 32}, {Batch: 1, M: 1, N: 512, K: 784}, {Batch: 1, M: 1, N: 4096, K: 4096}, {Batch: 1, M: 4, N: 4096, K: 4096},
	} {
		for _, p.DType = range []graph.DType{graph.Float32, graph.BF16, graph.Float64} {
			for i, form := range []string{"NN", "TN", "NT"} {
				b.Run(fmt.Sprintf("%v/%dx%dx%dx%d/%s", p.DType, p.Batch, p.M, p.N, p.K, form), func(b *testing.B) {
					x, left, _ := operand(random, p, p.M, p.K, 0, i == 1 && p.M > 1)
					y, right, _ := operand(random, p, p.K, p.N, 0, i == 2)
					m, result := New(vector.Sets()[0], p, x, y), vector.Grown(nil, p.Batch*p.M*p.N*p.DType.Size())
					for b.Loop() {
						m.Run(result, nil, Operand{Data: left}, Operand{Data: right})
					}
					b.ReportMetric(2*p.Work()*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
				})
			}
		}
	}
}
