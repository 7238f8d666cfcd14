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

// TensorMap describes, to NVIDIA's copy engine, a matrix of 16-bit elements. It is copied in boxes of
// BoxLines lines of 64 elements, which are swizzled in runs of 128 bytes. What lies outside it reads as zero.
type TensorMap struct {
	OffsetBytes, PitchBytes int
	Length, Lines           int
	BoxLines                int
}

// printPipelined returns the kernel for a launch of Tiled groups whose operands are stored. Those have one type, and lie alike.
func printPipelined(groups []*plan.Group, target Target) Kernel {
	var nests []*kernels.Nest
	for _, g := range groups {
		nests = append(nests, kernels.Lower(g))
	}
	s, first := choosePipeline(nests, target), nests[0].Product
	k := Kernel{Name: fmt.Sprintf("%spipeline%dx%dx%d", prefix, first.M, first.N, first.K), Threads: s.threads}
	if len(groups) > 1 {
		k.Name += fmt.Sprint("_and", len(groups)-1)
	}
	var args []Arg
	var params []string
	var parts, places, calls strings.Builder
	pairs := 0
	for i, g := range groups {
		e := newEmitter(nests[i], target, 0)
		k.Args, k.TensorMaps = append(k.Args, Arg{Place: g.Operands[0].Place}, Arg{Place: g.Operands[1].Place}), append(k.TensorMaps, s.tensorMaps(g)...)
		e.finishTile(s)
		own, ownArgs := e.parameters()
		fmt.Fprintf(&parts, "\n%s %spart%d(const %[2]spipeline& pipeline, pipelines::Tile tile, i32 round, u8* shared, %[4]s) {\n%[5]s}\n",
			target.Function, prefix, i, strings.Join(own, ", "), &e.text)
		fmt.Fprintf(&calls, "    if (tile.product == %d) %spart%[1]d(pipeline, tile, round, shared%[3]s);\n", i, prefix, target.pass(own, ownArgs, &params, &args))
		down, across := s.grid(e.Product)
		fmt.Fprintf(&places, "    if (pair < %d) return pipelines::place<%d, %d, %d, Cols>(pair - %d, %d, %d);\n",
			pairs+down*across, down, across, s.band(e.Product), pairs, i, e.Product.K)
		pairs += down * across
	}
	const barrierBytes = 128
	k.Args, k.Blocks, k.SharedBytes = append(k.Args, args...), 2*min(pairs, target.Processors/2), s.stagesBytes()+s.resultBytes()+barrierBytes
	k.Source = fmt.Sprintf(`%[1]s%[2]s
struct %[3]sshape {
%[4]s  static constexpr i32 Pairs = %[5]d;
  static INLINE pipelines::Tile locate(u32 pair) {
%[6]s    __builtin_unreachable();
  }
};
typedef pipelines::Pipeline<%[3]sshape> %[3]spipeline;
%[7]s
extern "C" __global__ void __launch_bounds__(%[8]d, 1) __cluster_dims__(2, 1, 1) %[9]s(const __grid_constant__ pipelines::Operands<%[10]d> operands, %[11]s) {
  extern __shared__ __align__(1024) u8 swizzled[];
  u8* const shared = swizzled;
  %[3]spipeline pipeline(shared);
  if (!pipeline.start(operands.maps, %[12]t)) return;
#pragma unroll 1
  for (i32 round = pipeline.first_round(); round < pipeline.rounds(); pipeline.end_round(round++)) {
    const pipelines::Tile tile = pipeline.tile(round);
%[13]s  }
}
`, target.Prelude, pipelineSource, prefix, s.members(groups[0]), pairs, &places, &parts,
		s.threads, k.Name, len(groups), strings.Join(params, ", "), groups[0].Trailing, &calls)
	return k
}

// tensorMaps describes a group's operands. Each block of a pair loads half of the right.
func (s pipeline) tensorMaps(g *plan.Group) (maps []TensorMap) {
	p, deep := plan.ProductOf(g.Anchor), g.Deep()
	for i, m := range g.Operands {
		lines, pitchBytes := [2]int{p.M, p.N}[i], 2*max(m.RowStride, m.ColStride)
		if deep[i] {
			maps = append(maps, TensorMap{2 * m.Offset, pitchBytes, p.K, lines, [2]int{pipelineRows, s.cols / 2}[i]})
		} else {
			maps = append(maps, TensorMap{2 * m.Offset, pitchBytes, lines, p.K, [2]int{pipelineChunk, pipelineChunk / 2}[i]})
		}
	}
	return maps
}

// members prints what the template Pipeline needs to know of its shape, and of the groups that are like g.
func (s pipeline) members(g *plan.Group) string {
	count, element, deep := s.cols/2, map[graph.DType]string{graph.F16: "f16", graph.BF16: "bf16"}[g.Anchor.DType], g.Deep()
	registers, bindings := make([]string, count), make([]string, count)
	for i := range count {
		registers[i], bindings[i] = fmt.Sprint("%", i), fmt.Sprintf(`"+f"(sums[%d])`, i)
	}
	return fmt.Sprintf(`  static constexpr i32 Cols = %d, Stages = %d, Finishers = %d, Pitch = %d;
  static constexpr bool LeftDeep = %t, RightDeep = %t;
`, s.cols, s.stages, s.finishers, s.pitch(), deep[0], deep[1]) +
		fmt.Sprintf(`  static INLINE void multiply(float* sums, u64 left, u64 right, i32 add) {
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %%%[1]d, 0; wgmma.mma_async.sync.aligned.m64n%[2]dk16.f32.%[3]s.%[3]s {%[4]s}, %%%[5]d, %%%[6]d, p, 1, 1, %%%[7]d, %%%[8]d; }"
      : %[9]s : "r"(add), "l"(left), "l"(right), "n"((i32)!LeftDeep), "n"((i32)!RightDeep));
  }
  static INLINE u32 pack(float low, float high) { u32 y; asm("cvt.rn.%[3]sx2.f32 %%0, %%1, %%2;" : "=r"(y) : "f"(high), "f"(low)); return y; }
`, count, s.cols, element, strings.Join(registers, ", "), count+1, count+2, count+3, count+4, strings.Join(bindings, ", "))
}

// finishTile prints a warp's loop over its share of a tile's panels.
func (e *emitter) finishTile(s pipeline) {
	b, p := e.b, e.Product
	result := e.scratch("u16", s.stagesBytes(), s.resultBytes())
	// Tiles reach the finishers already rounded.
	product := e.Values[slices.IndexFunc(e.Values, func(v *kernels.Value) bool {
		return v.Kind == kernels.Compute && v.Op == graph.Cast && v.In[0].Kind == kernels.Product
	})]
	grid := []int{pipelineRows / panelRows, s.cols / panelCols}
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
}
