package ze

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/ze/internal/levelzero"
	"github.com/weft/weft/graph"
)

// models are a card of each family, by ocloc's name for it.
var models = map[string]levelzero.Device{
	"tgllp": {Processors: 6, MaxGroups: math.MaxUint32},
	"dg2":   {Processors: 32, MaxGroups: math.MaxUint32},
	"pvc":   {Processors: 64, MaxGroups: math.MaxUint32, Float64: true},
}

// Dry wraps a host back end so that each program is also planned for a card of each
// family, and its kernels given to a card.Collector, in files that end as in .dg2.cl.
func Dry(open func() (exec.Backend, error)) (exec.Backend, error) {
	backend, err := open()
	for _, family := range slices.Sorted(maps.Keys(models)) {
		model := models[family]
		collector, collectorErr := card.Collector("." + family + ".cl")
		backend, err = card.Dry(backend, family, toolchain(&model, collector)), cmp.Or(err, collectorErr)
	}
	return backend, err
}

// shadowedLaunches is how many of a plan's launches are repeated: enough to record it and to replay it.
const shadowedLaunches = 3

// shadow is a host back end whose work is repeated on a card.
type shadow struct {
	exec.Backend
	card  *exec.Device
	plans atomic.Int64
}

// Shadow wraps a host back end so that each program also runs on the first card, whose errors count and whose
// answers do not. Intel's driver has a mode that needs no card, in which it checks every call but computes nothing.
func Shadow(open func() (exec.Backend, error)) (exec.Backend, error) {
	host, err := open()
	if err != nil {
		return nil, err
	}
	gpu, err := Open(0)
	if err != nil {
		return nil, err
	}
	return &shadow{Backend: host, card: exec.NewDevice("ze", gpu)}, nil
}

type shadowed struct {
	exec.Executable
	card     *exec.Device
	program  *graph.Program
	plan     *exec.Plan
	launches atomic.Int64
}

func (s *shadow) Load(p *graph.Program) (exec.Executable, error) {
	plan, err := s.card.Plan(fmt.Append(nil, s.plans.Add(1)), func() *graph.Program { return p })
	if err != nil {
		return nil, err
	}
	e, err := s.Backend.Load(p)
	if err != nil {
		return nil, err
	}
	return &shadowed{Executable: e, card: s.card, program: p, plan: plan}, nil
}

func (s *shadowed) Launch(b *exec.Bindings) error {
	if s.launches.Add(1) <= shadowedLaunches {
		if err := s.repeat(b); err != nil {
			return err
		}
	}
	return s.Executable.Launch(b)
}

func (s *shadowed) repeat(b *exec.Bindings) error {
	var inputs []*exec.Buffer
	for _, m := range b.Inputs {
		inputs = append(inputs, exec.CopyToNew(m.Host, s.card))
	}
	results, err := s.plan.Run(inputs, b.Scalars, nil)
	for i, n := range s.program.Outputs {
		if _, overwrites := s.program.Overwrites[i]; !overwrites && err == nil {
			err, results = results[0].Read(make([]byte, n.Bytes())), results[1:]
		}
	}
	return err
}
