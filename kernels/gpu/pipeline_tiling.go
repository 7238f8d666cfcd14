package gpu

import (
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/kernels"
)

// These are also in pipeline.cuh.
const (
	pipelineRows  = 128
	pipelineChunk = 64
)

// enoughUse is the share of the card from which a pipeline matches the library.
const enoughUse = 0.8

// pipeline is the shape of a large matmul of 16-bit floats. Each processor has one block, which takes tile after
// tile. One warp has the copy engine load the operands, eight multiply them, and meanwhile
// the others, the finishers, apply the maps to the tile before.
type pipeline struct {
	cols, stages int
	threads      int // as many as the multipliers' registers allow
	finishers    int // warps
}

var (
	narrowPipeline = pipeline{cols: 192, stages: 4, threads: 512, finishers: 6}
	widePipeline   = pipeline{cols: 256, stages: 3, threads: 384, finishers: 3}
)

// pitch is the length of a row of the result in shared memory, padded to spread the rows over the banks.
func (s pipeline) pitch() int       { return s.cols + vectorBytes/2 }
func (s pipeline) resultBytes() int { return pipelineRows * s.pitch() * 2 }
func (s pipeline) stagesBytes() int { return s.stages * (pipelineRows + s.cols) * pipelineChunk * 2 }

// grid returns how many pairs of tiles cover a product.
func (s pipeline) grid(p plan.Product) (down, across int) {
	return ceilDiv(p.M, 2*pipelineRows), ceilDiv(p.N, s.cols)
}

// band returns how many rows of pairs go across the product together. The right operand
// is read again for each band, so one that the cache cannot hold is worth a taller one.
func (s pipeline) band(p plan.Product) int {
	down, _ := s.grid(p)
	band := 8
	if 2*p.K*p.N > uncachedBytes {
		band = max(band, uncachedBytes/(2*p.K*2*pipelineRows))
	}
	return min(band, down)
}

// use returns the share of their multiplications that so many processors do not waste on some products.
func (s pipeline) use(processors int, products ...plan.Product) float64 {
	pairs, results := 0, 0.0
	for _, p := range products {
		down, across := s.grid(p)
		pairs, results = pairs+down*across, results+float64(p.M)*float64(p.N)
	}
	return results / float64(processors*pipelineRows*s.cols) / float64(ceilDiv(pairs, processors/2))
}

// suitsPipeline reports whether a product makes enough use of so many processors.
func (t Target) suitsPipeline(p plan.Product, processors int) bool {
	const longest = 1 << 30
	p = p.Aligned()
	return t.Pipelines && p.DType.IsHalf() && p.Batch == 1 && p.K >= 4*pipelineChunk && max(p.M, p.N, p.K) <= longest &&
		max(narrowPipeline.use(processors, p), widePipeline.use(processors, p)) >= enoughUse
}

func (t Target) pipelined(p plan.Product) bool { return t.suitsPipeline(p, t.Processors) }

// pipelineLoad leaves out shallow products, whose maps would outlast their multiplications.
func (t Target) pipelineLoad(p plan.Product) float64 {
	if !t.suitsPipeline(p, 2) || p.K < 32*pipelineChunk {
		return 0
	}
	down, across := widePipeline.grid(p)
	return float64(2*down*across) / float64(t.Processors)
}

// choosePipeline prefers wide tiles, which load less, if their few finishers can keep up. Both round alike.
func choosePipeline(nests []*kernels.Nest, t Target) pipeline {
	const depthPerOp = 64
	var products []plan.Product
	depth, ops, processors := 0, 0, t.Processors
	for _, nest := range nests {
		products, depth, ops = append(products, nest.Product), depth+nest.Product.K, ops+weight(nest)
	}
	if len(nests) > 1 {
		processors = 2 // the next launch takes up those that this leaves
	}
	narrow, wide := narrowPipeline.use(processors, products...), widePipeline.use(processors, products...)
	if wide < 0.97*narrow || depth < depthPerOp*ops && narrow > 0.8*wide {
		return narrowPipeline
	}
	return widePipeline
}
