package soak

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/tensor"
)

// On a GPU these calls are library matmuls, between transfers of many pieces.
func TestLargeCallsAtOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("it multiplies large matrices")
	}
	const callers, rounds, rows, columns = 6, 3, 2304, 1024
	reversal := tensor.NewVar(tensor.Eye(columns).Flip(0))
	reverse := tensor.Compile(func(tx *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return x.MatMul(tx.Get(reversal)) })
	var all sync.WaitGroup
	for caller := range callers {
		all.Go(func() {
			x := make([]float32, rows*columns)
			for round := range rounds {
				for i := range x {
					x[i] = float32(i + caller*rounds + round)
				}
				y, err := reverse.Run(tensor.From(x, rows, columns))
				assert.NoError(t, err)
				got, err := tensor.Read[float32](y)
				assert.NoError(t, err)
				for row := range slices.Chunk(x, columns) {
					slices.Reverse(row)
				}
				assert.True(t, slices.Equal(x, got))
			}
		})
	}
	all.Wait()
	t.Logf("on %d streams", defaultDevice(t).Stats().Streams)
}
