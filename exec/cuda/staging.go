package cuda

import (
	"fmt"
	"slices"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cuda/internal/driver"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/kernels/gpu"
)

// An input in mapped host memory crosses the bus each time a block reads it. So
// a kernel at the head of the graph copies such inputs to the arena, with one
// warp to a block, since many processors fetch them sooner than one.
const (
	stagedPerLaunch = 8
	stagingVector   = 16
	stagingBlocks   = exec.MappedBytes / stagingVector / warp
)

var stagingSource = func() source {
	params, choices := "", "  u32 i = blockIdx.x * blockDim.x + threadIdx.x;\n"
	for i := range stagedPerLaunch {
		params += fmt.Sprintf(", const Piece* from%d, Piece* to%[1]d, u64 count%[1]d", i)
		choices += fmt.Sprintf("  if (blockIdx.y == %d && i < count%[1]d) to%[1]d[i] = from%[1]d[i];\n", i)
	}
	text := fmt.Sprintf("%stypedef Vector<u32, 4> Piece;\n%s weft_stage(%s) {\n  %s\n%s}\n",
		gpu.CUDA.Prelude, gpu.CUDA.Kernel, params[1:], gpu.CUDA.AwaitEarlier, choices)
	return source{name: "weft_stage", text: text, options: generatedOptions}
}()

// stagedInput is a small input, and the place in the arena for its copy.
type stagedInput struct{ input, bytes, at int }

func (e *executable) prepareStaging(p *graph.Program) (err error) {
	for _, n := range p.Nodes {
		if n.Op == graph.Input && n.Bytes() <= exec.MappedBytes {
			e.small = append(e.small, stagedInput{n.Attr[0], n.Bytes(), e.reserve(n.Bytes())})
		}
	}
	if len(e.small) > 0 {
		e.stager, err = e.device.kernels.get(stagingSource)
	}
	return err
}

// stagingCalls returns the launches that copy inputs.
func (e *executable) stagingCalls(inputs []stagedInput) (calls []call) {
	for some := range slices.Chunk(inputs, stagedPerLaunch) {
		launch := driver.Launch{Function: e.stager.function, Grid: [3]uint32{stagingBlocks, uint32(len(some))}, Block: [3]uint32{warp}}
		calls = append(calls, call{step: &step{name: stagingSource.name, launch: launch}, staged: some, args: make([]uint64, 3*stagedPerLaunch)})
	}
	return calls
}

// stagingArgs appends the arguments of a staging call.
func stagingArgs(args []uint64, staged []stagedInput, b *exec.Bindings) []uint64 {
	for _, s := range staged {
		args = append(args, uint64(b.Inputs[s.input].Addr), uint64(b.Arena.Addr)+uint64(s.at), uint64((s.bytes+stagingVector-1)/stagingVector))
	}
	return append(args, make([]uint64, 3*(stagedPerLaunch-len(staged)))...)
}
