package cpu

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cpu/internal/attention"
	"github.com/weft/weft/exec/cpu/internal/tile"
	"github.com/weft/weft/exec/cpu/internal/vector"
	"github.com/weft/weft/graph"
	"github.com/weft/weft/graph/plan"
	"github.com/weft/weft/kernels"
)

type backend struct {
	exec.HostMemory
	set *vector.Set
}

// Open returns the CPU as a back end, using the instruction set that the
// environment variable WEFT_CPU names, or else the fastest present.
func Open() (exec.Backend, error) {
	var names []string
	wanted := os.Getenv("WEFT_CPU")
	for _, set := range vector.Sets() {
		if wanted == "" || strings.EqualFold(wanted, set.Name) {
			return &backend{set: set}, nil
		}
		names = append(names, set.Name)
	}
	return nil, fmt.Errorf("WEFT_CPU is %q, but this processor can run only %s", wanted, strings.Join(names, ", "))
}

// Describe implements exec.Backend.
func (b *backend) Describe() string {
	return fmt.Sprintf("%s CPU (%s), %d threads", runtime.GOARCH, b.set.Name, runtime.GOMAXPROCS(0))
}

// Load implements exec.Backend.
func (b *backend) Load(p *graph.Program) (exec.Executable, error) {
	for _, n := range p.Nodes {
		if n.Op == graph.Custom {
			return nil, fmt.Errorf("the kernel %q needs a CUDA device", n.Aux.(*graph.Kernel).Name)
		}
	}
	planned := plan.Build(p, limits)
	e := &executable{arenaBytes: planned.ArenaBytes}
	for _, launch := range planned.Launches {
		for _, g := range launch.Groups {
			e.kernels = append(e.kernels, b.compile(g, p.Overwrites))
		}
	}
	return e, nil
}

type kernel func(*exec.Bindings)

func (b *backend) compile(g *plan.Group, overwrites map[int]int) kernel {
	switch g.Kind {
	case plan.Library:
		return b.product(g, overwrites)
	case plan.Flash:
		return attention.Compile(g, b.set)
	case plan.Single:
		if g.IsPatch() {
			return patcher(g)
		}
		return sorter(g)
	}
	return tile.Compile(kernels.Lower(g), b.set, overwrites)
}

type executable struct {
	kernels    []kernel
	arenaBytes int
}

func (e *executable) ArenaBytes() int { return e.arenaBytes }
func (e *executable) Launches() int   { return len(e.kernels) }
func (e *executable) Close()          {}

func (e *executable) Launch(b *exec.Bindings) error {
	for _, run := range e.kernels {
		run(b)
	}
	return nil
}
