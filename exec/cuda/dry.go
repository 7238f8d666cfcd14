package cuda

import (
	"crypto/sha256"
	"fmt"
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cuda/internal/locate"
	"github.com/weft/weft/exec/cuda/internal/nvrtc"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/kernels/gpu"
)

var h100 = gpu.Target{Dialect: gpu.CUDA, Processors: 132, Warp: warp, SharedBytes: 228 << 10, MatrixUnits: true}

// dry runs programs elsewhere, once it has seen that they would compile.
type dry struct {
	exec.Backend
	compiler *nvrtc.Compiler
	compiled sync.Map
}

// Dry wraps a host back end so that each program is also planned for an H100
// and compiled with NVRTC. It tests the kernel generator where there is no card.
func Dry(open func() (exec.Backend, error)) (exec.Backend, error) {
	host, err := open()
	if err != nil {
		return nil, err
	}
	compiler, err := nvrtc.Open(locate.NewestMajor)
	return &dry{Backend: host, compiler: compiler}, err
}

func (d *dry) Load(p *graph.Program) (exec.Executable, error) {
	if err := d.compile(buildPlan(p, h100, true), dependentLaunch); err != nil {
		return nil, err
	}
	e, err := d.Backend.Load(p)
	// This hides the host's stopwatch, whose launches are not those that Explain describes.
	return struct{ exec.Executable }{e}, err
}

func (d *dry) compile(p *plan.Plan, capability int) error {
	const mostVerified = 1000 // launches, since verifying takes quadratic time
	if len(p.Launches) <= mostVerified {
		if err := p.Verify(); err != nil {
			return fmt.Errorf("%w in\n%v", err, p)
		}
	}
	target := h100
	target.MatrixUnits = capability >= matrixUnits
	for _, l := range p.Launches {
		if g := l.Groups[0]; g.Kind == plan.Library || g.Anchor != nil && g.Anchor.Op == graph.Custom {
			continue
		}
		k := gpu.Print(l, target, exec.MappedBytes)
		if _, seen := d.compiled.LoadOrStore(sha256.Sum256([]byte(k.Source)), true); !seen {
			if _, err := d.compiler.Compile(k.Source, k.Name, capability, generatedOptions...); err != nil {
				return err
			}
		}
	}
	return nil
}
