package gpu

import (
	_ "embed" // the kernels
	"fmt"
	"math"
	"strings"

	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/internal/index"
	"github.com/weft/weft/kernels"
)

var (
	//go:embed tiles.cuh
	tilesSource string
	//go:embed tiles_float.cuh
	floatTilesSource string
	//go:embed attention.cuh
	attentionSource string
)

// flash prints a Flash group. The loops are in attention.cuh; what is printed is
// the problem that they are given: its sizes, and how to reach its operands and results.
type flash struct {
	*emitter
	*kernels.Flash
	flashTiling
}

func (e *emitter) flash() (p part) {
	f := flash{emitter: e, Flash: e.Flash}
	f.flashTiling = e.tileFlash(f.Attention, f.Backward())
	f.deal(f.Attention, f.Backward() && (f.wants(graph.AttnKeys) || f.wants(graph.AttnValues)), !f.Backward() || f.wants(graph.AttnQueries), e.Processors)
	var arguments []string
	f.block("struct Problem", func() {
		params, _ := f.parameters()
		for _, param := range params {
			f.line("%s;", param)
			arguments = append(arguments, strings.Fields(param)[1])
		}
		f.line("i32 filled;")
		f.constants()
		f.operands()
		f.results()
		if f.DType.IsHalf() {
			f.products()
		}
	})
	f.line("problem = {%s};", strings.Join(arguments, ", "))
	f.line("%s", f.AwaitEarlier)
	if f.Unfilled {
		f.line("problem.filled = problem.offset() + %d;", f.Queries)
	}
	f.line("weft_attention::attend(problem, shared, block);")
	p.name = fmt.Sprintf("attention%dx%dx%d", f.Queries, f.Keys, f.Size)
	if f.Backward() {
		p.name += "_grad"
	}
	p.library = fmt.Sprintf("constexpr bool %shopper = %t;\n%s%s%s", prefix, f.Pipelines, tilesSource, floatTilesSource, attentionSource)
	e.sharedBytes, p.threads, p.residents, p.blocks = f.bytes, f.threads(), f.residents, f.blocks
	return p
}

func (f flash) wants(result int) bool {
	_, wanted := f.Results[result]
	return wanted
}

func (f flash) constants() {
	deltaVectors := 0
	if f.Backward() {
		deltaVectors = f.Shapes[plan.FlashDeltas][3] / flashVector
	}
	f.line("enum : int { Groups = %d, Group = %d, Queries = %d, Keys = %d, Size = %d, ValueSize = %d, DeltaVectors = %d };",
		f.Batch*f.KVHeads, f.Heads/f.KVHeads, f.Queries, f.Keys, f.Size, f.ValueSize, deltaVectors)
	f.line("enum : int { Columns = %d, Stages = %d, Lag = Stages > 2, OwnBytes = %d, Section = %d, KeyTiles = %d, QueryTiles = %d, Blocks = %d };",
		f.columns, f.stages, f.ownBytes, f.section, f.keyTiles, f.queryTiles, f.blocks)
	f.line("enum : int { Fetchers = %d, ElementBytes = %d };", f.fetchers(), f.DType.Size())
	f.line("enum : bool { Backward = %t, Persistent = %t, Causal = %t, Adjusted = %t, Drops = %t };", f.Backward(), f.persistent, f.Causal, f.Masked || f.Biased, f.Drops)
	factor := f.Scale * math.Log2E
	if f.Biased {
		factor = math.Log2E
	}
	f.line("static INLINE float scale() { return %s; }", f.float(f.Scale))
	f.line("static INLINE float factor() { return %s; }", f.float(factor))
}

func (f flash) float(v float64) string {
	return f.literal(graph.Float32, graph.FromFloat(graph.Float32, v))
}

func (f flash) method(signature string, body func()) { f.block("INLINE "+signature+" const", body) }

// vector returns an operand's points at the C variables head and row, for the width elements of the one called column.
func (f flash) vector(operand int, row, column string, width int) (points []*point) {
	shape := f.Shapes[operand]
	lengths := []int{shape[0] * shape[1], shape[2], shape[3] / width}
	at := make(index.Position, len(lengths))
	for i, name := range []string{"head", row, column} {
		at[i] = f.variable(name, lengths[i])
	}
	for i := range width {
		points = append(points, f.point(nil, plan.Left, f.b.MulAdd(f.b.Flatten(at, lengths), width, f.b.Const(i)), ""))
	}
	return points
}

// elements prints an operand at points.
func (f flash) elements(operand int, points []*point) (names []string) {
	v := f.Operands[operand]
	f.compute([]*kernels.Value{v}, points)
	for _, p := range points {
		names = append(names, p.name(v))
	}
	return names
}

func (f flash) operands() {
	width := vectorBytes / f.DType.Size()
	f.copier("queries", graph.AttnQueries, width)
	f.copier("keys", graph.AttnKeys, width)
	f.copier("values", graph.AttnValues, width)
	f.method("i32 offset()", func() {
		f.line("return %s;", f.elements(graph.AttnOffset, []*point{f.point(nil, plan.Left, f.b.Const(0), "")})[0])
	})
	for run := 1; run <= 2 && f.Keys%run == 0; run++ {
		f.perScore(run)
	}
	if !f.Backward() {
		return
	}
	f.copier("gradients", graph.AttnGrad, width)
	f.copier("statistics", plan.FlashStatistics, 1)
	if f.Shapes[plan.FlashDeltas][3] == 1 {
		f.copier("deltas", plan.FlashDeltas, 1)
		return
	}
	f.method("float delta_part(i32 head, i32 row, i32 vector)", func() {
		f.line("return %s;", strings.Join(f.elements(plan.FlashDeltas, f.vector(plan.FlashDeltas, "row", "vector", flashVector)), " + "))
	})
}

// perScore prints the methods that change the scores, and then the weights, of a run of neighbouring keys.
func (f flash) perScore(run int) {
	signature := fmt.Sprintf("Vector<float, %d> %%s(Vector<float, %[1]d> some, i32 head, i32 query, i32 run)", run)
	apply := func(operand int, format string) {
		for i, value := range f.elements(operand, f.vector(operand, "query", "run", run)) {
			f.line("%[1]s = "+format+";", fmt.Sprintf("some.at[%d]", i), value)
		}
	}
	f.method(fmt.Sprintf(signature, "adjusted"), func() {
		if f.Biased {
			apply(graph.AttnBias, "fma(%[1]s, scale(), %[2]s)")
		}
		apply(graph.AttnMask, "%[2]s ? %[1]s : HIDDEN")
		f.line("return some;")
	})
	f.method(fmt.Sprintf(signature, "dropped"), func() {
		apply(graph.AttnKeep, "%[1]s * %[2]s")
		f.line("return some;")
	})
}

// copier prints the method that brings width elements of an operand to shared memory: without waiting, if they lie together in an array.
func (f flash) copier(name string, operand, width int) {
	f.method(fmt.Sprintf("void %s(i32 head, void* to, i32 row, i32 vector, bool live)", name), func() {
		v, points := f.Operands[operand], f.vector(operand, "row", "vector", width)
		if f.Unfilled && operand == graph.AttnValues { // a weight of 0 would not hide a NaN
			f.line("live = live && row < filled;")
		}
		if isDirectLoad(v) && len(v.Bounds) == 0 {
			first := points[0].at.Apply(v.Offset)
			together := first.MultipleOf(width)
			for i, p := range points {
				together = together && p.at.Apply(v.Offset) == f.b.Shift(first, i)
			}
			if together {
				f.line("weft_tiles::copy_async<%d>(to, p%d + %s, live);", width*v.DType.Size(), v.Slot, f.index(first))
				return
			}
		}
		values := f.elements(operand, points)
		for i, value := range values {
			values[i] = fmt.Sprintf("live ? %s : %s", value, f.literal(v.DType, 0))
		}
		f.write(v.DType, fmt.Sprintf("((%s*)to)", typeNames[v.DType]), f.b.Const(0), values, "")
	})
}

// results prints, for each result, whether it is wanted and where its rows are.
func (f flash) results() {
	type names struct{ flag, method string }
	all := []names{plan.Attended: {"Result", "result"}, plan.Statistics: {"Statistics", "statistics"}}
	if f.Backward() {
		all = []names{graph.AttnQueries: {"Queries", "of_queries"}, graph.AttnKeys: {"Keys", "of_keys"}, graph.AttnValues: {"Values", "of_values"}}
	}
	for result, name := range all {
		f.line("enum : bool { Wants%s = %t };", name.flag, f.wants(result))
		if !f.wants(result) {
			continue
		}
		to, shape := f.Results[result], f.Shapes[graph.AttnQueries]
		if f.Backward() {
			shape = f.Shapes[result]
		}
		f.method(fmt.Sprintf("void* %s_at(i32 head, i32 row)", name.method), func() {
			offset := f.b.Const(to.Offset)
			for axis, e := range append(f.b.Unflatten(f.variable("head", shape[:2].Size()), shape[:2]), f.variable("row", shape[2])) {
				offset = f.b.MulAdd(e, to.Strides[axis], offset)
			}
			f.line("return p%d + %s;", to.Buffer, f.index(offset))
		})
	}
}

// products prints the instructions that name a type, or a number of columns.
func (f flash) products() {
	ptx := map[graph.DType]string{graph.F16: "f16", graph.BF16: "bf16"}[f.DType]
	f.line(`static INLINE u32 pair(float low, float high) { u32 y; asm("cvt.rn.%sx2.f32 %%0, %%1, %%2;" : "=r"(y) : "f"(high), "f"(low)); return y; }`, ptx)
	f.line("static INLINE void multiply(float* s, Vector<u32, 4> left, u32 b0, u32 b1) { "+f.MultiplyFragments+" }", f.DType, "s[0]", "s[1]", "s[2]", "s[3]", "left", "b0", "b1")
	f.teamProduct("team_dot", ptx, f.columns, false)
	f.teamProduct("team_mix", ptx, padded(f.Size), true)
	if padded(f.ValueSize) != padded(f.Size) {
		f.teamProduct("team_mix", ptx, padded(f.ValueSize), true)
	}
}

// teamProduct prints a wgmma of 64 rows by that many columns, 16 deep. If it mixes, its left operand is in
// registers, and the right one's rows in memory are the depth. Otherwise both are in memory, with rows that run along the depth.
func (f flash) teamProduct(name, ptx string, columns int, mixes bool) {
	var numbers, sums []string
	for i := range columns / 2 {
		numbers, sums = append(numbers, fmt.Sprint("%", i+1)), append(sums, fmt.Sprintf(`"+f"(s[%d])`, i))
	}
	n := len(sums)
	param, left, inputs, flags := "u64 left", fmt.Sprint("%", n+2), `"l"(left)`, "1, 1, 0, 0"
	if mixes {
		param, left = "const u32* left", fmt.Sprintf("{%%%d, %%%d, %%%d, %%%d}", n+2, n+3, n+4, n+5)
		inputs, flags = `"r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3])`, "1, 1, 1"
	}
	f.block(fmt.Sprintf("static INLINE void %s(float (&s)[%d], %s, u64 right, bool adds)", name, n, param), func() {
		f.line(`asm volatile("{ .reg .pred p; setp.ne.u32 p, %%%d, 0; wgmma.mma_async.sync.aligned.m64n%dk16.f32.%s.%[3]s {%%0, %s}, %s, %%%d, p, %s; }"`,
			n, columns, ptx, strings.Join(numbers[:n-1], ", "), left, n+1, flags)
		f.line(`  : %s : "r"((u32)adds), "l"(right), %s);`, strings.Join(sums, ", "), inputs)
	})
}
