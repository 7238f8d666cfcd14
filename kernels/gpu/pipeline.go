package gpu

import (
	_ "embed" // the pipeline
	"fmt"
	"slices"
	"strings"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/kernels"
)

//go:embed pipeline.cuh
var pipelineSource string

// These are also in pipeline.cuh.
const (
	pipelineRows  = 128
	pipelineChunk = 64
	multipliers   = 8 // warps
)

// pipeline is the shape of a large matmul of 16-bit floats. Each processor has one block, which takes tile after
// tile. One warp has the copy engine load the operands, some multiply them, and meanwhile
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

// TensorMap describes, to NVIDIA's copy engine, a matrix of 16-bit elements. It is copied in boxes of
// BoxLines lines of 64 elements, which are swizzled in runs of 128 bytes. What lies outside it reads as zero.
type TensorMap struct {
	OffsetBytes, PitchBytes int
	Length, Lines           int
	BoxLines                int
}

// grid returns how many pairs of tiles cover a product.
func (s pipeline) grid(p plan.Product) (down, across int) {
	return ceilDiv(p.M, 2*pipelineRows), ceilDiv(p.N, s.cols)
}

// use returns the share of the card's multiplications that a product does not waste.
func (s pipeline) use(p plan.Product, t Target) float64 {
	down, across := s.grid(p)
	rounds := ceilDiv(down*across, t.Processors/2)
	return float64(p.M) * float64(p.N) / float64(t.Processors*pipelineRows*s.cols) / float64(rounds)
}

// fit returns the share of its tiles' multiplications that a product does not waste.
func (s pipeline) fit(p plan.Product) float64 {
	down, across := s.grid(p)
	return float64(p.M) * float64(p.N) / float64(2*down*pipelineRows) / float64(across*s.cols)
}

// enoughUse is the share from which a pipeline matches the library.
const enoughUse = 0.8

func (t Target) canPipeline(p plan.Product) bool {
	const longest = 1 << 30
	return t.Pipelines && p.DType.IsHalf() && p.Batch == 1 && p.K >= 4*pipelineChunk && max(p.M, p.N, p.K) <= longest
}

// pipelined reports whether a product keeps a pipeline busy by itself.
func (t Target) pipelined(p plan.Product) bool {
	p = p.Aligned()
	return t.canPipeline(p) && max(narrowPipeline.use(p, t), widePipeline.use(p, t)) >= enoughUse
}

// pipelineLoad leaves out shallow products: a block that has a single tile cannot hide its start and its maps.
func (t Target) pipelineLoad(p plan.Product) float64 {
	if p = p.Aligned(); !t.canPipeline(p) || p.K < 32*pipelineChunk || max(narrowPipeline.fit(p), widePipeline.fit(p)) < enoughUse {
		return 0
	}
	down, across := widePipeline.grid(p)
	return float64(2*down*across) / float64(t.Processors)
}

// choosePipeline prefers wide tiles, which load less, if their few finishers can keep up. Both round alike.
func choosePipeline(nest *kernels.Nest, t Target, trailing bool) pipeline {
	p := nest.Product
	narrow, wide := narrowPipeline.use(p, t), widePipeline.use(p, t)
	if trailing {
		narrow, wide = narrowPipeline.fit(p), widePipeline.fit(p)
	}
	const depthPerOp = 64
	if wide < 0.97*narrow || !trailing && p.K < depthPerOp*weight(nest) && narrow > 0.8*wide {
		return narrowPipeline
	}
	return widePipeline
}

// printPipelined returns the kernel for a Tiled group whose operands are stored.
func printPipelined(g *plan.Group, target Target) Kernel {
	e := newEmitter(kernels.Lower(g), target, 0)
	s, p := choosePipeline(e.Nest, target, g.Trailing), e.Product
	down, across := s.grid(p)
	k := Kernel{
		Name:   fmt.Sprintf("%spipeline%dx%dx%d", prefix, p.M, p.N, p.K),
		Blocks: 2 * min(down*across, target.Processors/2), Threads: s.threads,
	}
	if g.Trailing {
		// The card hands each processor that falls free a tile of whichever matmul is waiting.
		k.Blocks = 2 * down * across
	}
	var deep [2]bool
	for i, m := range g.Operands {
		lines, tile, lineStride, depthStride := p.M, pipelineRows, m.RowStride, m.ColStride
		if i == 1 {
			lines, tile, lineStride, depthStride = p.N, s.cols/2, m.ColStride, m.RowStride
		}
		tensorMap := TensorMap{2 * m.Offset, 2 * depthStride, lines, p.K, pipelineChunk >> i}
		if deep[i] = depthStride == 1; deep[i] {
			tensorMap = TensorMap{2 * m.Offset, 2 * lineStride, p.K, lines, tile}
		}
		k.Args, k.TensorMaps = append(k.Args, Arg{Place: m.Place}), append(k.TensorMaps, tensorMap)
	}
	e.finishTiles(s)
	params, args := e.parameters()
	const barrierBytes = 128
	k.Args, k.SharedBytes = append(k.Args, args...), e.sharedBytes+barrierBytes
	k.Source = fmt.Sprintf(`%s%s
%s
extern "C" __global__ void __launch_bounds__(%d, 1) __cluster_dims__(2, 1, 1) %s(
    const __grid_constant__ pipelines::TensorMap left, const __grid_constant__ pipelines::TensorMap right, %s) {
  extern __shared__ __align__(1024) u8 swizzled[];
  u8* const shared = swizzled;
  pipelines::Pipeline<%sshape> pipeline(shared);
  if (!pipeline.start(left, right, %t)) return;
%s}
`, target.Prelude, pipelineSource, s.shape(p, deep), s.threads, k.Name, strings.Join(params, ", "), prefix, g.Trailing, &e.text)
	return k
}

// pitch is the length of a row of the result in shared memory, padded to spread the rows over the banks.
func (s pipeline) pitch() int { return s.cols + vectorBytes/2 }

// shape prints the argument of the template Pipeline. deep is whether each operand's memory runs along the depth.
func (s pipeline) shape(p plan.Product, deep [2]bool) string {
	down, across := s.grid(p)
	// The right operand is read again for each band, so one that the cache cannot hold is worth a taller band.
	band := 8
	if 2*p.K*p.N > uncachedBytes {
		band = max(band, uncachedBytes/(2*p.K*2*pipelineRows))
	}
	count, element := s.cols/2, map[graph.DType]string{graph.F16: "f16", graph.BF16: "bf16"}[p.DType]
	registers, bindings := make([]string, count), make([]string, count)
	for i := range count {
		registers[i], bindings[i] = fmt.Sprint("%", i), fmt.Sprintf(`"+f"(sums[%d])`, i)
	}
	return fmt.Sprintf(`struct %sshape {
  static constexpr i32 Cols = %d, Stages = %d, Depth = %d, Down = %d, Across = %d, Band = %d, Finishers = %d, Pitch = %d;
  static constexpr bool LeftDeep = %t, RightDeep = %t;
`, prefix, s.cols, s.stages, p.K, down, across, min(band, down), s.finishers, s.pitch(), deep[0], deep[1]) +
		fmt.Sprintf(`  static INLINE void multiply(float* sums, u64 left, u64 right, i32 add) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %%%[1]d, 0; wgmma.mma_async.sync.aligned.m64n%[2]dk16.f32.%[3]s.%[3]s {%[4]s}, %%%[5]d, %%%[6]d, p, 1, 1, %%%[7]d, %%%[8]d; }"
      : %[9]s : "r"(add), "l"(left), "l"(right), "n"((i32)!LeftDeep), "n"((i32)!RightDeep));
  }
  static INLINE u32 pack(float low, float high) { u32 y; asm("cvt.rn.%[3]sx2.f32 %%0, %%1, %%2;" : "=r"(y) : "f"(high), "f"(low)); return y; }
};
`, count, s.cols, element, strings.Join(registers, ", "), count+1, count+2, count+3, count+4, strings.Join(bindings, ", "))
}

// finishTiles prints the finishers' loop, over tiles and the panels of each.
func (e *emitter) finishTiles(s pipeline) {
	b, p := e.b, e.Product
	result := e.scratch("u16", s.stages*(pipelineRows+s.cols)*pipelineChunk*2, pipelineRows*s.pitch()*2)
	// Tiles reach the finishers already rounded.
	product := e.Values[slices.IndexFunc(e.Values, func(v *kernels.Value) bool {
		return v.Kind == kernels.Compute && v.Op == graph.Cast && v.In[0].Kind == kernels.Product
	})]
	grid := []int{pipelineRows / panelRows, s.cols / panelCols}
	e.line("#pragma unroll 1")
	e.block("for (i32 round = pipeline.first_round(); round < pipeline.rounds(); pipeline.end_round(round++))", func() {
		e.line("const auto tile = pipeline.tile(round);")
		e.line("#pragma unroll 1")
		e.block(fmt.Sprintf("for (i32 panel = pipeline.first_panel(); panel < %d; panel += pipeline.sharers(round))", grid[0]*grid[1]), func() {
			at := b.Unflatten(e.variable("panel", grid[0]*grid[1]), grid)
			down := e.constant("i32", fmt.Sprintf("tile.row / %d + %s", panelRows, e.index(at[0])))
			across := e.constant("i32", fmt.Sprintf("tile.col / %d + %s", panelCols, e.index(at[1])))
			downs, acrosses := ceilDiv(p.M, panelRows), ceilDiv(p.N, panelCols)
			e.line("if (%s >= %d || %s >= %d) continue;", down, downs, across, acrosses)
			e.panel(p.N, e.variable(down, downs), e.variable(across, acrosses), func(step panelStep) {
				if step.first {
					e.line("pipeline.await_result(round);")
				}
				place := b.MulAdd(b.MulAdd(at[0], panelRows, step.row), s.pitch(), b.MulAdd(at[1], panelCols, step.col))
				width := len(step.points)
				vector := e.constant(e.vectorType(p.DType, width), e.vectorAt(p.DType, width, result, place))
				for i, point := range step.points {
					point.names[product] = e.element(vector, width, i)
				}
			})
		})
	})
}
