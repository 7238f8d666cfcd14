package matmul

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
)

// operand returns a view of small whole numbers, whose sums are exact, with gap elements between lines.
func operand(random *rand.Rand, p plan.Product, rows, cols, gap int, transpose bool) (plan.Matrix, []byte, []float64) {
	m := plan.Matrix{Offset: gap, RowStride: cols + gap, ColStride: 1}
	if transpose {
		m.RowStride, m.ColStride = 1, rows+gap
	}
	m.BatchStride = (rows-1)*m.RowStride + (cols-1)*m.ColStride + 1
	data, values := array(random, p.DType, gap+p.Batch*m.BatchStride)
	return m, data, values
}

func array(random *rand.Rand, d graph.DType, size int) ([]byte, []float64) {
	data, values := vector.Grown(nil, size*d.Size())[:size*d.Size()], make([]float64, size)
	for i := range values {
		values[i] = float64(random.IntN(7) - 3)
		graph.Store(d, data, i, graph.FromFloat(d, values[i]))
	}
	return data, values
}

// scattered is like operand, but each axis has two digits with any strides.
func scattered(random *rand.Rand, p plan.Product, rows, cols int) (plan.Matrix, []byte, []float64) {
	b := index.NewBuilder()
	axis := func(name, length int) *index.Expr {
		i, base := b.Var(name, length), 1+random.IntN(20)
		return b.MulAdd(b.Div(i, base), random.IntN(50)-9, b.Mul(b.Mod(i, base), []int{1, 1, 2, -1, 0, 17}[random.IntN(6)]))
	}
	m := plan.Matrix{BatchOffset: axis(0, p.Batch), RowOffset: axis(1, rows), ColOffset: axis(2, cols)}
	all := b.Add(m.BatchOffset, b.Add(m.RowOffset, m.ColOffset))
	m.Offset = -all.Min
	data, values := array(random, p.DType, all.Max-all.Min+1)
	return m, data, values
}

func TestProductsOfWindowsAndOtherViews(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	random, sets := rand.New(rand.NewPCG(1, 2)), vector.Sets()
	for i := range map[bool]int{false: 400, true: 100}[testing.Short()] {
		p := plan.Product{DType: floatTypes[i%4], Batch: 1 + random.IntN(2), M: 1 + random.IntN(30), N: 1 + random.IntN(30), K: 2 + random.IntN(20)}
		*[]*int{&p.Batch, &p.M, &p.N, &p.K}[random.IntN(4)] *= 9
		if i%100 < 4 {
			p.Batch, p.M, p.N, p.K = 1, 13, 9, 4200
		}
		a, left, x := operand(random, p, p.M, p.K, 0, random.IntN(2) == 0)
		b, right, y := scattered(random, p, p.K, p.N)
		switch random.IntN(4) {
		case 0:
			b, right, y = operand(random, p, p.K, p.N, 0, random.IntN(2) == 0)
			fallthrough
		case 1:
			a, left, x = scattered(random, p, p.M, p.K)
		}
		runtime.GOMAXPROCS(1 + random.IntN(4))
		set := sets[random.IntN(len(sets))]
		require.Equal(t, plainProduct(p, a, b, x, y), product(New(set, p, a, b), Operand{Data: left}, Operand{Data: right}), "case %d on %s: %+v", i, set.Name, p)
	}
}

func TestSubnormalNumbersAreNotLost(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	p := plan.Product{DType: graph.BF16, Batch: 1, M: 8, N: 20, K: 6}
	for _, set := range vector.Sets() {
		for _, scales := range [][2]float64{{0x1p-131, 0x1p100}, {0x1p100, 0x1p-131}, {0x1p-65, 0x1p-65}} {
			a, left, x := operand(random, p, p.M, p.K, 0, false)
			b, right, y := operand(random, p, p.K, p.N, 0, false)
			for side, values := range [][]float64{x, y} {
				for i := range values {
					values[i] *= scales[side]
					graph.Store(p.DType, [][]byte{left, right}[side], i, graph.FromFloat(p.DType, values[i]))
				}
			}
			require.Equal(t, plainProduct(p, a, b, x, y), product(New(set, p, a, b), Operand{Data: left}, Operand{Data: right}), "%s %v", set.Name, scales)
		}
	}
}

func elementOf(m plan.Matrix, values []float64, at ...int) float64 {
	offset := m.Offset + at[0]*m.BatchStride + at[1]*m.RowStride + at[2]*m.ColStride
	for i, e := range [...]*index.Expr{m.BatchOffset, m.RowOffset, m.ColOffset} {
		if e != nil {
			offset += offsetAt(e, at[i])
		}
	}
	return values[offset]
}

func plainProduct(p plan.Product, a, b plan.Matrix, x, y []float64) []byte {
	result := make([]byte, p.Batch*p.M*p.N*p.DType.Size())
	for at := range p.Batch * p.M * p.N {
		batch, row, col, sum := at/(p.M*p.N), at/p.N%p.M, at%p.N, 0.0
		for k := range p.K {
			sum += elementOf(a, x, batch, row, k) * elementOf(b, y, batch, k, col)
		}
		graph.Store(p.DType, result, at, graph.FromFloat(p.DType, sum))
	}
	return result
}

func product(m *Matmul, a, b Operand) []byte {
	result := make([]byte, m.Batch*m.M*m.N*m.size)
	m.Run(result, nil, a, b)
	return result
}

var floatTypes = []graph.DType{graph.F16, graph.BF16, graph.Float32, graph.Float64}

func TestProductsMatchThePlainSum(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sizes := [][3]int{
		{1, 1, 5}, {1, 70, 33}, {70, 1, 33}, {3, 129, 70}, {2, 2, dotDepth + 9}, {1, 300, 96}, {1, 3, dotDepth + 32}, {1, streamCols + 5, 3}, {7, 16, 2}, {13, 113, 31},
		{blockRows + 7, 10, 9}, {9, blockCols + 48, 5}, {7, 16, 2*blockDepth + 1}, {26, 144, 20}, {18, 35, 50}, {8, 3, 4100}, {1, 2, 6200},
	}
	for _, set := range vector.Sets() {
		for _, d := range floatTypes {
			for i := range 4 * len(sizes) {
				if testing.Short() && random.IntN(4) > 0 {
					continue
				}
				size := sizes[i/4]
				p := plan.Product{DType: d, Batch: 1 + random.IntN(2), M: size[0], N: size[1], K: size[2]}
				a, left, x := operand(random, p, p.M, p.K, random.IntN(3), i&1 != 0)
				b, right, y := operand(random, p, p.K, p.N, random.IntN(3), i&2 != 0)
				require.Equal(t, plainProduct(p, a, b, x, y), product(New(set, p, a, b), Operand{Data: left}, Operand{Data: right}), "%s: %+v, %+v, %+v", set.Name, p, a, b)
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
