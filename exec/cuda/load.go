package cuda

import (
	"cmp"
	"errors"
	"math"
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cuda/internal/cublaslt"
	"github.com/weft/weft/exec/cuda/internal/driver"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/kernels/gpu"
)

// The first compute capabilities with certain features.
const (
	matrixUnits     = 80 // that take both 16-bit floats
	dependentLaunch = 90 // a kernel can start before the one it follows has ended
)

// step is one launch of a plan: a kernel, or else a library matmul.
type step struct {
	name   string
	kernel *kernel
	launch driver.Launch
	matmul *cublaslt.Matmul
	args   []argument
	after  []int
	lane   int
}

// argument is a scalar, or an address some bytes into a place.
type argument struct {
	plan.Place
	offset   int
	isScalar bool
	scalar   int
}

func buildPlan(p *graph.Program, target gpu.Target, library bool) *plan.Plan {
	limits := target.Limits(library)
	limits.WriteOnlyBytes = exec.MappedBytes
	// An output is at a new address on each run, and giving a library call one costs more than copying this much.
	limits.LibraryOutputBytes = 2 << 20
	return plan.Build(p, limits)
}

func (d *device) Load(p *graph.Program) (exec.Executable, error) {
	e, err := d.load(buildPlan(p, d.target, true))
	if errors.Is(err, errNoLibrary) {
		e, err = d.load(buildPlan(p, d.target, false))
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (d *device) load(p *plan.Plan) (*executable, error) {
	e := &executable{device: d, steps: make([]step, len(p.Launches)), arenaBytes: p.ArenaBytes}
	errs := make([]error, len(p.Launches)+1)
	var compiling sync.WaitGroup
	for i, l := range p.Launches {
		e.steps[i].after, e.steps[i].lane = l.After, l.Lane
		compiling.Go(func() { errs[i] = d.prepare(&e.steps[i], l) })
	}
	errs[len(p.Launches)] = e.prepareStaging(p.Program)
	compiling.Wait()
	if err := cmp.Or(errs...); err != nil {
		e.Close()
		return nil, err
	}
	var workspace [plan.Lanes]int
	for _, s := range e.steps {
		if s.matmul != nil {
			workspace[s.lane] = max(workspace[s.lane], s.matmul.WorkspaceBytes())
		}
	}
	for lane, bytes := range workspace {
		e.workspaces[lane] = e.reserve(bytes)
	}
	return e, nil
}

func (d *device) prepare(s *step, l *plan.Launch) (err error) {
	g := l.Groups[0]
	if g.Kind == plan.Library {
		return d.prepareMatmul(s, g)
	}
	if g.Kind == plan.Single && g.Anchor.Op == graph.Custom {
		return d.prepareCustom(s, g)
	}
	k := gpu.Print(l, d.target, exec.MappedBytes)
	if int64(k.Blocks) > math.MaxInt32 {
		return errors.New("the computation is too large for one launch on the GPU")
	}
	for _, arg := range k.Args {
		s.args = append(s.args, argument{Place: arg.Place, isScalar: arg.IsScalar, scalar: arg.Scalar})
	}
	s.launch = driver.Launch{
		Grid: [3]uint32{uint32(k.Blocks)}, Block: [3]uint32{gpu.Threads}, SharedBytes: uint32(k.SharedBytes),
		Programmatic: d.kernels.target.Capability >= dependentLaunch,
	}
	return d.compile(s, source{k.Name, k.Source, generatedOptions, k.SharedBytes})
}

func (d *device) prepareCustom(s *step, g *plan.Group) error {
	k := g.Anchor.Aux.(*graph.Kernel)
	for _, array := range append(g.Reads, g.Writes...) {
		s.args = append(s.args, argument{Place: array.Place})
	}
	for i := range k.Grid {
		s.launch.Grid[i], s.launch.Block[i] = uint32(k.Grid[i]), uint32(k.Block[i])
	}
	s.launch.SharedBytes = uint32(k.SharedBytes)
	return d.compile(s, source{name: k.Name, text: k.Source, sharedBytes: k.SharedBytes})
}

func (d *device) compile(s *step, code source) (err error) {
	if s.kernel, err = d.kernels.get(code); err == nil {
		s.name, s.launch.Function = code.name, s.kernel.function
	}
	return err
}
