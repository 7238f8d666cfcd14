package card

import (
	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/kernels/gpu"
)

// An input in mapped host memory crosses the bus each time a block reads it. So
// a kernel at the head of the recording copies such inputs to the arena, with one
// warp to a block, since many processors fetch them sooner than one.
const (
	stagedPerLaunch = 8
	stagingThreads  = exec.MappedBytes / gpu.CopyVector // for each input
)

// StagingSource returns the kernel that copies small inputs.
func (t *Toolchain) StagingSource() Source {
	k := t.Target.PrintCopies(stagedPerLaunch, stagingThreads)
	return Source{Name: k.Name, Text: k.Source, Generated: true}
}

// stagedInput is a small input, and the place in the arena for its copy.
type stagedInput struct{ input, bytes, at int }

func (e *executable) reserveStaging(p *graph.Program) {
	for _, n := range p.Nodes {
		if n.Op == graph.Input && n.Bytes() <= exec.MappedBytes {
			e.small = append(e.small, stagedInput{n.Attr[0], n.Bytes(), e.reserve(n.Bytes())})
		}
	}
}

// chooseStaged sets staged, and the addresses that kernels read the inputs at.
func (p *player) chooseStaged(b *exec.Bindings) {
	p.inputs, p.staged = p.inputs[:0], p.staged[:0]
	for _, m := range b.Inputs {
		p.inputs = append(p.inputs, uint64(m.Addr))
	}
	for _, s := range p.small {
		if b.Inputs[s.input].Host != nil {
			p.inputs[s.input], p.staged = uint64(b.Arena.Addr)+uint64(s.at), append(p.staged, s)
		}
	}
}

// stagingCalls returns the launches that copy that many inputs.
func (e *executable) stagingCalls(inputs int) (calls []Call) {
	warp := e.device.config.Target.Warp
	for ; inputs > 0; inputs -= stagedPerLaunch {
		blocks := min(inputs, stagedPerLaunch) * stagingThreads / warp
		calls = append(calls, Call{Launch: Launch{Function: e.stager.launch.Function, Grid: dimensions([3]int{blocks}), Block: dimensions([3]int{warp})}})
	}
	return calls
}

// appendStagingArgs appends the arguments of the call that copies the first few of staged.
func appendStagingArgs(args []uint64, staged []stagedInput, b *exec.Bindings) []uint64 {
	staged = staged[:min(len(staged), stagedPerLaunch)]
	for _, s := range staged {
		from := b.Inputs[s.input]
		args = append(args, uint64(from.Addr), uint64(b.Arena.Addr)+uint64(s.at), uint64((min(s.bytes, len(from.Host))+gpu.CopyVector-1)/gpu.CopyVector))
	}
	return append(args, make([]uint64, 3*(stagedPerLaunch-len(staged)))...)
}
