package conformance

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

// periodic is a product of matrices of -1, 0 and 1, so every sum is exact. The left's rows repeat, and so do
// the right's columns, with periods that no tile has. That makes a large product quick to work out in Go.
type periodic struct {
	m, n, k     int
	left, right []float32 // [period, k]
	products    [rowPeriod][colPeriod]float32
}

const rowPeriod, colPeriod = 13, 11

func newPeriodic(m, n, k int) *periodic {
	random := rand.New(rand.NewPCG(uint64(m), uint64(n)))
	draw := func(count int) []float32 {
		values := make([]float32, count)
		for i := range values {
			values[i] = float32(random.IntN(3) - 1)
		}
		return values
	}
	p := &periodic{m: m, n: n, k: k, left: draw(rowPeriod * k), right: draw(colPeriod * k)}
	for i := range rowPeriod {
		for j := range colPeriod {
			for d := range k {
				p.products[i][j] += p.left[i*k+d] * p.right[j*k+d]
			}
		}
	}
	return p
}

// operand returns [lines, k] elements of a larger stored array, which holds them transposed or not, after margin others in each line.
func (p *periodic) operand(t *testing.T, values []float32, lines int, d tensor.DType, transposed bool, margin int) *tensor.Tensor {
	period := len(values) / p.k
	x := tensor.From(values, period, p.k).Take(0, tensor.Arange(lines).Remainder(tensor.Scalar(period))).Cast(d)
	if transposed {
		x = x.T()
	}
	x = x.Pad(1, margin, 0, 7)
	require.NoError(t, tensor.Eval(x))
	if x = x.Slice(1, margin, tensor.End); transposed {
		return x.T()
	}
	return x
}

func (p *periodic) assertIs(t *testing.T, y *tensor.Tensor, want func(product float32, col int) float32) {
	for i, got := range read[float32](t, y) {
		if row, col := i/p.n, i%p.n; got != want(p.products[row%rowPeriod][col%colPeriod], col) {
			require.Equal(t, want(p.products[row%rowPeriod][col%colPeriod], col), got, "row %d, column %d", row, col)
		}
	}
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("the products are large")
	}
}

// The sizes fill an H100's pipelines once or more, with tiles that hang over each edge.
func TestLargeHalfMatMulsInEveryLayoutWithMapsAndColumnSums(t *testing.T) {
	skipIfShort(t)
	for _, c := range []struct {
		m, n, k, margin int
		d               tensor.DType
		transposed      [2]bool
	}{
		{2784, 1144, 264, 0, tensor.BF16, [2]bool{false, false}},
		{2792, 2248, 256, 8, tensor.F16, [2]bool{true, false}},
		{2816, 1496, 328, 8, tensor.BF16, [2]bool{false, true}},
		{3296, 3808, 264, 3, tensor.F16, [2]bool{true, true}},
		{2779, 1141, 259, 0, tensor.BF16, [2]bool{false, false}},
		{2781, 1147, 261, 0, tensor.F16, [2]bool{true, true}},
		{5600, 1528, 1096, 0, tensor.F16, [2]bool{true, true}},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			p := newPeriodic(c.m, c.n, c.k)
			a, b := p.operand(t, p.left, c.m, c.d, c.transposed[0], c.margin), p.operand(t, p.right, c.n, c.d, c.transposed[1], c.margin)
			bias := tensor.Arange(c.n).Remainder(tensor.Scalar(5)).Cast(c.d)
			require.NoError(t, tensor.Eval(bias))
			y := a.MatMul(b.T()).Add(bias)
			rectified := y.ReLU().Cast(tensor.Float32)
			sums := rectified.Sum(0)
			require.NoError(t, tensor.Eval(y, rectified, sums))

			p.assertIs(t, y, func(product float32, col int) float32 { return product + float32(col%5) })
			p.assertIs(t, rectified, func(product float32, col int) float32 { return max(0, product+float32(col%5)) })
			want := make([]float32, c.n)
			for row := range c.m {
				for col := range want {
					want[col] += max(0, p.products[row%rowPeriod][col%colPeriod]+float32(col%5))
				}
			}
			assert.Equal(t, want, read[float32](t, sums))
		})
	}
}

// No one of these products fills an H100, as with the gradients of a model's weights.
func TestManyDeepMatMulsThatUpdateVars(t *testing.T) {
	skipIfShort(t)
	var products []*periodic
	var operands []*tensor.Tensor
	var vars []*tensor.Var
	for _, size := range [][3]int{{1016, 1528, 2056}, {1528, 1016, 2120}, {248, 2040, 2048}, {2040, 2296, 2051}, {1016, 1528, 2112}} {
		p := newPeriodic(size[0], size[1], size[2])
		products, vars = append(products, p), append(vars, tensor.NewVar(tensor.Ones(p.m, p.n)))
		operands = append(operands, p.operand(t, p.left, p.m, tensor.F16, true, 0), p.operand(t, p.right, p.n, tensor.F16, true, 0))
	}
	for i, x := range operands {
		operands[i] = x.T()
	}
	require.NoError(t, tensor.Eval(operands...))
	step := tensor.Compile(func(tx *tensor.Tx, in []*tensor.Tensor) []*tensor.Tensor {
		for i, v := range vars {
			tx.Set(v, tx.Get(v).Sub(in[2*i].T().MatMul(in[2*i+1]).Cast(tensor.Float32)))
		}
		return nil
	})
	_, err := step.Run(operands)
	require.NoError(t, err)
	// The same plan then reads one operand at a new address.
	operands[0] = operands[0].MulScalar(2)
	_, err = step.Run(operands)
	require.NoError(t, err)
	for i, v := range vars {
		times := []float32{3, 2, 2, 2, 2}[i]
		products[i].assertIs(t, v.Snapshot(), func(product float32, _ int) float32 { return 1 - times*product })
	}
}
