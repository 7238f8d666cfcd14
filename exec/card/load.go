package card

import (
	"cmp"
	"errors"
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
)

// step is one launch of a plan: a kernel, or else a library call.
type step struct {
	name    string
	kernel  *kernel
	launch  Launch
	library *LibraryCall
	args    []argument
	after   []int
	lane    int
}

// argument is an address, or else one of the plan's scalars.
type argument struct {
	Address
	isScalar bool
	scalar   int
}

// Load implements exec.Backend.
func (d *Device) Load(p *graph.Program) (exec.Executable, error) {
	e, err := d.load(p, true)
	if errors.Is(err, ErrNoLibrary) {
		e, err = d.load(p, false)
	}
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (d *Device) load(program *graph.Program, library bool) (*executable, error) {
	p := d.config.Plan(program, library)
	e := &executable{device: d, steps: make([]step, len(p.Launches)), arenaBytes: p.ArenaBytes, withLibrary: library}
	for i, l := range p.Launches {
		e.steps[i].after, e.steps[i].lane = l.After, l.Lane
	}
	e.reserveStaging(p.Program)
	// A library takes about as long to load as the kernels do to compile.
	libraryErr := make(chan error, 1)
	go func() { libraryErr <- e.prepareLibrary(p) }()
	if err := cmp.Or(e.prepareKernels(p), <-libraryErr); err != nil {
		e.Close()
		return nil, err
	}
	var workspace [plan.Lanes]int
	for _, s := range e.steps {
		if s.library != nil {
			workspace[s.lane] = max(workspace[s.lane], s.library.WorkspaceBytes)
		}
	}
	for lane, bytes := range workspace {
		e.workspaces[lane] = e.reserve(bytes)
	}
	return e, nil
}

func (e *executable) prepareLibrary(p *plan.Plan) error {
	library := e.device.config.Library
	for i, l := range p.Launches {
		if !isLibrary(l) {
			continue
		}
		s := &e.steps[i]
		err := e.device.Do(func() (err error) {
			s.library, err = library.Prepare(l.Groups[0])
			return err
		})
		if err != nil {
			return err
		}
		s.name, _ = library.Describe(l.Groups[0])
		for _, address := range s.library.Addresses {
			s.args = append(s.args, argument{Address: address})
		}
	}
	return nil
}

func (e *executable) prepareKernels(p *plan.Plan) error {
	tools := &e.device.config.Toolchain
	all := make([]printed, len(p.Launches))
	var printing sync.WaitGroup
	for i, l := range p.Launches {
		if !isLibrary(l) {
			printing.Go(func() { all[i] = tools.print(l) })
		}
	}
	printing.Wait()

	var steps []*step
	var sources []Source
	for i, k := range all {
		if isLibrary(p.Launches[i]) {
			continue
		}
		if k.Generated && int64(k.grid[0]) > tools.MaxBlocks {
			return errors.New("the computation is too large for one launch on the GPU")
		}
		s := &e.steps[i]
		s.args = k.args
		s.launch = Launch{Grid: dimensions(k.grid), Block: dimensions(k.block), SharedBytes: uint32(k.SharedBytes), Early: k.Generated, TensorMaps: k.tensorMaps}
		steps, sources = append(steps, s), append(sources, k.Source)
	}
	if len(e.small) > 0 {
		steps, sources = append(steps, &e.stager), append(sources, tools.StagingSource())
	}
	kernels, err := e.device.kernels.get(sources...)
	for i, k := range kernels {
		steps[i].name, steps[i].kernel, steps[i].launch.Function = sources[i].Name, k, k.function
	}
	return err
}

func dimensions(d [3]int) [3]uint32 {
	return [3]uint32{uint32(max(d[0], 1)), uint32(max(d[1], 1)), uint32(max(d[2], 1))}
}
