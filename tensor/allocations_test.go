//go:build !race

// The race detector makes sync.Pool drop things at random.

package tensor_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/tensor"
)

func TestASteadyRunAllocatesOnlyItsResults(t *testing.T) {
	vars := make([]*tensor.Var, 20)
	for i := range vars {
		vars[i] = tensor.NewVar(tensor.Zeros(8))
	}
	x := evaluated(t, tensor.Normal(8))
	step := tensor.Compile(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor {
		for _, v := range vars {
			tx.Set(v, tx.Get(v).Add(x))
		}
		return x.Neg()
	})
	run := func() {
		y, _ := step.Run(x)
		y.Free()
	}
	for range 130 { // past a retrace
		mustRun(t, step.Run, x)
	}
	// The tensor, its node, value, buffer, cleanup and history, and one for the CPU's kernel.
	assert.LessOrEqual(t, testing.AllocsPerRun(500, run), 10.0)
}
