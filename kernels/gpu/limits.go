package gpu

import (
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

// Rough rates of one processor, from an H100's 132.
const (
	bytesPerNs      = 23
	opsPerNs        = 190
	blockBytesPerNs = 27 // of one block alone, which latency limits
	launchNs        = 1200
)

// Limits returns what the planner needs to know of a card. library is whether it has a matmul library.
func (t Target) Limits(library bool) plan.Limits {
	return plan.Limits{
		LaunchNs: launchNs, BytesPerNs: float64(bytesPerNs * t.Processors), OpsPerNs: float64(opsPerNs * t.Processors), CodeNs: 2, Processors: t.Processors,
		Matmul: func(p plan.Product) plan.Kind { return t.matmulKind(p, library) }, Exclusive: t.exclusive, LibraryEpilogue: true,
		Attention: t.hasFlash, Chunk: t.chunk, SortTile: t.sortTile, MulAdd: true, KeySplits: t.keySplits, SharedVectors: true, Pack: true,
		Pipelined: t.pipelined, PipelineLoad: t.pipelineLoad, TanhPlusOne: true,
		DepthParts: func(p plan.Product) int { return t.depthParts(p, library) },
		Convolve:   func(c graph.Convolution) *plan.ConvForm { return t.convForm(c, library) },
	}
}

func (t Target) matmulKind(p plan.Product, library bool) plan.Kind {
	narrow, perProcessor := min(p.M, p.N), p.Work()/float64(t.Processors)
	switch {
	case narrow == 1 || p.K <= 4 || min(narrow, p.K) < 16 && perProcessor <= 16e3 || !p.DType.IsFloat():
		return plan.Loop
	case t.pipelined(p):
		return plan.Tiled
	case library && (p.DType == graph.Float64 || t.libraryNs(p) < t.generatedNs(p)):
		return plan.Library
	case p.DType == graph.Float64 || narrow <= 4:
		return plan.Loop
	}
	return plan.Tiled
}

// chunk splits lines when the few blocks that they would fill take longer than a second launch.
func (t Target) chunk(lines, length, abreast int) int {
	contiguous := abreast == 1
	perBlock, shortest, longest := 1, 2048, 16384
	if !contiguous {
		perBlock, shortest, longest = min(lines, 16), 64, 256
	}
	const bytes = 4
	alone := float64(bytes*perBlock*length) / blockBytesPerNs
	together := float64(bytes*lines) * float64(length) / float64(bytesPerNs*t.Processors)
	// Lines that lie side by side have few lanes each, and a long job needs every thread that the card can hold.
	starved := !contiguous && together > 16*launchNs && 4*lines < t.busy() && length > longest
	if alone < 1.2*together+2*launchNs && length <= 1<<20 && !starved {
		return length
	}
	return min(max(ceilPowerOfTwo(lines/perBlock*length/(8*t.Processors)), shortest, 4096/lines&^7), longest*max(1, 16/lines))
}
