package matmul

import (
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

func TestSteadyOperandsArePackedOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, set := range vector.Sets() {
		for _, d := range floatTypes {
			p := plan.Product{DType: d, Batch: 1, M: 15, N: 83, K: 278}
			a, left, x := operand(random, p, p.M, p.K, 1, true)
			b, right, y := operand(random, p, p.K, p.N, 1, true)
			m, want := New(set, p, a, b), plainProduct(p, a, b, x, y)
			require.True(t, m.Keeps(0) && m.Keeps(1))
			operands := [2]Operand{{left, &exec.Derived{Version: 1}}, {right, &exec.Derived{Version: 2}}}
			for range steadyRuns {
				require.Equal(t, want, product(m, operands[0], operands[1]), "%s %v", set.Name, d)
			}
			clear(left)
			clear(right)
			require.Equal(t, want, product(New(set, p, a, b), operands[0], operands[1]), "the arrays were read again")
		}
	}
}

func TestAnOperandThatABatchShares(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, set := range vector.Sets() {
		p := plan.Product{DType: graph.BF16, Batch: manyMatrices, M: 7, N: 70, K: 60}
		a, left, x := operand(random, p, p.M, p.K, 0, false)
		b, right, y := operand(random, p, p.K, p.N, 0, true)
		b.BatchStride = 0
		require.Equal(t, plainProduct(p, a, b, x, y), product(New(set, p, a, b), Operand{Data: left}, Operand{Data: right}), set.Name)
	}
}

func TestPackedCopiesTakeBoundedMemory(t *testing.T) {
	allReleased := func() bool {
		runtime.GC()
		return keptBytes.Load() == 0
	}
	require.Eventually(t, allReleased, 10*time.Second, time.Millisecond)
	random, p := rand.New(rand.NewPCG(1, 2)), plan.Product{DType: graph.Float32, Batch: 1, M: 8, N: 64, K: 64}
	a, left, x := operand(random, p, p.M, p.K, 0, false)
	b, right, y := operand(random, p, p.K, p.N, 0, true)
	m, want, each := New(vector.Sets()[0], p, a, b), plainProduct(p, a, b, x, y), int64(len(right))
	defer func(limit int64) { keptLimit = limit }(keptLimit)
	keptLimit = 2*each + 1

	weights := []*exec.Derived{{Version: 1}, {Version: 2}, {Version: 3}}
	for i := range 4 * steadyRuns {
		product(m, Operand{Data: left}, Operand{right, weights[i%3]})
	}
	assert.Zero(t, keptBytes.Load(), "arrays that take turns are data, not weights")
	for i := range 3 * steadyRuns {
		assert.Equal(t, want, product(m, Operand{Data: left}, Operand{right, weights[i/steadyRuns]}))
	}
	assert.Equal(t, 2*each, keptBytes.Load())
	clear(weights)
	assert.Eventually(t, allReleased, 10*time.Second, time.Millisecond)
}
