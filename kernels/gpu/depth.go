package gpu

import (
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

// depthParts splits a matmul's depth among more blocks, where that clearly pays for the launch that adds them up.
func (t Target) depthParts(p plan.Product, library bool) int {
	const mostParts = 64
	best, least := 1, t.generatedNs(p)
	if library {
		least = min(least, t.libraryNs(p))
	}
	least -= 2 * launchNs
	// The parts of a 16-bit product would each be rounded.
	if p.DType != graph.Float32 || p.K%quad != 0 {
		return 1
	}
	for _, parts := range divisors(p.K/quad, mostParts)[1:] {
		split := p
		split.Batch, split.K = p.Batch*parts, p.K/parts
		stored := 4 * float64(split.Batch) * float64(p.M) * float64(p.N)
		ns := t.generatedNs(split) + launchNs + 2*stored/float64(bytesPerNs*t.Processors)
		if ns < least && t.matmulKind(split, library) == plan.Tiled {
			best, least = parts, ns
		}
	}
	return best
}
