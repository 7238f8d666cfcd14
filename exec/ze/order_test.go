package ze

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/card"
)

// randomCalls each follow up to two of the few before them.
func randomCalls(random *rand.Rand, count int) []card.Call {
	calls := make([]card.Call, count)
	for i := 1; i < count; i++ {
		for _, back := range random.Perm(min(i, 4))[:random.IntN(min(i, 2)+1)] {
			calls[i].After = append(calls[i].After, i-1-back)
		}
	}
	return calls
}

func TestOrderKeepsEachDependency(t *testing.T) {
	for seed := range uint64(200) {
		calls := randomCalls(rand.New(rand.NewPCG(seed, 0)), 20)
		orders := order(calls)
		var barred uint64
		wanted, kept := make([]uint64, len(calls)), make([]uint64, len(calls)) // a bit for each call that ends first
		for i, o := range orders {
			for _, j := range calls[i].After {
				wanted[i] |= wanted[j] | 1<<j
			}
			if o.barrier {
				barred = 1<<i - 1
			}
			kept[i] = barred
			for _, j := range o.awaits {
				require.True(t, orders[j].signals)
				kept[i] |= kept[j] | 1<<j
			}
			require.Zero(t, wanted[i]&^kept[i], "seed %d, call %d", seed, i)
		}
	}
}

func TestAChainNeedsNoEventsAndBranchesNoBarrier(t *testing.T) {
	assert.Equal(t, []ordering{{}, {barrier: true}, {barrier: true}}, order([]card.Call{{}, {After: []int{0}}, {After: []int{1}}}))
	assert.Equal(t, []ordering{{signals: true}, {}, {awaits: []int{0}}, {barrier: true}},
		order([]card.Call{{}, {}, {After: []int{0}}, {After: []int{1, 2}}}))
}
