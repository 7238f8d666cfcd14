package gpu

import (
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

const (
	// quad is the floats in one access to shared memory, and the depth that a thread multiplies at a time.
	quad = 4
	// fragment is the side of the square of 16-bit floats that a warp's matrix unit takes.
	fragment = 16
)

// tiling is the shape of a generated matmul. Small products cannot fill a card
// with large tiles, so a block takes a small one and its workers split the depth.
// A worker is a thread or, on the matrix units, a warp.
type tiling struct {
	onUnits bool
	tile    [2]int // rows and columns of the result for a block
	own     [2]int // and for a worker
	splits  int    // workers that share each element of the result
	step    int    // depth that a worker multiplies at a time
	chunk   int    // depth that goes to shared memory at a time
}

func (t tiling) grid(p plan.Product) []int {
	return []int{p.Batch, ceilDiv(p.M, t.tile[0]), ceilDiv(p.N, t.tile[1])}
}

func (t tiling) blocks(p plan.Product) int {
	return p.Batch * ceilDiv(p.M, t.tile[0]) * ceilDiv(p.N, t.tile[1])
}

func (t tiling) elementBytes() int {
	if t.onUnits {
		return 2
	}
	return 4
}

func chooseTiling(p plan.Product, target Target) tiling {
	t := tiling{onUnits: p.DType.IsHalf() && target.MatrixUnits, tile: [2]int{16, 16}, own: [2]int{quad, quad}, step: quad}
	// In a shallow product, what follows it weighs more, and several blocks on a processor overlap the two.
	largest := 64
	if !t.onUnits && p.K <= 256 && p.Batch*ceilDiv(p.M, 32)*ceilDiv(p.N, 32) <= 4*target.Processors {
		largest = 32
	}
	canGrow := func(side int) bool { return t.tile[side] < min(largest, [2]int{p.M, p.N}[side]) }
	for side := 1; t.blocks(p) > target.Processors && (canGrow(0) || canGrow(1)); side = 1 - side {
		if canGrow(side) {
			t.tile[side] *= 2
		}
	}
	workers := Threads
	if t.onUnits {
		t.own, t.step, workers = [2]int{min(t.tile[0], 2*fragment), min(t.tile[1], 2*fragment)}, fragment, Threads/target.Warp
	} else if t.tile[0]*t.tile[1] >= 2048 {
		t.own[0] *= 2
	}
	if t.onUnits && p.K <= 512 && t.tile[0] >= 2*fragment {
		// Adding up many splits would take longer than multiplying so little.
		t.own[0] = fragment
		if t.tile[0]*t.tile[1] <= 2048 {
			t.own[1] = fragment
		}
	}
	t.splits = workers / (t.tile[0] / t.own[0] * t.tile[1] / t.own[1])
	round := t.step * t.splits
	room := 16 << 10 // for a chunk; a block with a processor to itself can take more
	if t.blocks(p) <= target.Processors {
		room = 24 << 10
	}
	deepest := max(1, room/t.elementBytes()/(t.tile[0]+t.tile[1])/round) * round
	t.chunk = ceilDiv(ceilDiv(p.K, ceilDiv(p.K, deepest)), round) * round
	return t
}

// exclusive reports whether a generated matmul has one block for nearly each processor.
func (t Target) exclusive(p plan.Product) bool {
	blocks := chooseTiling(p, t).blocks(p)
	return blocks <= t.Processors && 2*blocks > t.Processors
}

// generatedNs estimates a generated matmul's time from what its busiest processor loads and multiplies.
func (t Target) generatedNs(p plan.Product) float64 {
	const loadedPerNs, multipliedPerNs = 40, 100
	tiling := chooseTiling(p, t)
	depth := float64(ceilDiv(tiling.blocks(p), t.Processors)) * float64(p.K)
	ns := depth * float64((tiling.tile[0]+tiling.tile[1])*p.DType.Size()) / loadedPerNs
	if !tiling.onUnits {
		ns = max(ns, depth*float64(tiling.tile[0]*tiling.tile[1])/multipliedPerNs)
	}
	// With one chunk in flight, it cannot keep the memory busy.
	const memoryShare = 0.6
	return launchNs + max(ns, operandBytes(p)/(memoryShare*bytesPerNs*float64(t.Processors)))
}

func operandBytes(p plan.Product) float64 {
	return float64(p.Batch) * float64(p.M+p.N) * float64(p.K*p.DType.Size())
}

// libraryNs estimates a library matmul's time, with that of a kernel for the maps that it cannot take in.
func (t Target) libraryNs(p plan.Product) float64 {
	fixed, multipliedPerNs := 7000.0, 180.0
	if p.DType.IsHalf() || p.TF32 {
		fixed, multipliedPerNs = 4000, 2500
	}
	perProcessor := func(total float64) float64 { return total / float64(t.Processors) }
	return launchNs + fixed + max(perProcessor(p.Work())/multipliedPerNs, perProcessor(operandBytes(p))/bytesPerNs)
}

// shareOf returns the part of the card that g can count on. Matmuls that share a launch
// fill the card between them, and so can have larger tiles, which load less.
func (t Target) shareOf(l *plan.Launch, g *plan.Group) Target {
	if g.Kind != plan.Tiled || g.Anchor.Op != graph.MatMul || !g.Anchor.DType.IsHalf() || !t.MatrixUnits {
		return t
	}
	const residents = 2 // blocks on each processor
	total := 0.0
	for _, other := range l.Groups {
		if other.Kind == plan.Tiled && other.Anchor.Op == graph.MatMul {
			total += plan.ProductOf(other.Anchor).Work()
		}
	}
	t.Processors = max(1, int(float64(t.Processors)*min(1, residents*plan.ProductOf(g.Anchor).Work()/total)))
	return t
}
