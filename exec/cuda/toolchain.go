package cuda

import (
	"fmt"
	"math"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/cuda/internal/driver"
	"github.com/weft/weft/exec/cuda/internal/locate"
	"github.com/weft/weft/exec/cuda/internal/nvrtc"
	"github.com/weft/weft/kernels/gpu"
)

const (
	warp = 32
	// matrixUnits is the first compute capability with units that take both 16-bit floats.
	matrixUnits = 80
	// hopper is the first whose kernels start early, and the only one with the instructions of gpu.Target.Pipelines.
	hopper = 90
	// NVRTC takes about as long to start as to compile this many small kernels.
	batch = 8
)

var h100 = driver.Properties{SinglesPerDouble: 2, Capability: 90, Multiprocessors: 132, SharedPerProcessor: 228 << 10}

// toolchain returns one whose Library can plan, but has no card.
func toolchain(compiler *nvrtc.Compiler, p driver.Properties) (card.Toolchain, error) {
	target, err := compiler.Target(p.Capability)
	major, minor := compiler.Version()
	compile := func(s card.Source) ([]byte, error) {
		if s.Generated {
			return compiler.Compile(s.Text, s.Name, p.Capability, "--fmad=false")
		}
		return compiler.Compile(s.Text, s.Name, p.Capability)
	}
	return card.Toolchain{
		Target: gpu.Target{
			Dialect: gpu.CUDA, Processors: p.Multiprocessors, Warp: warp, SharedBytes: p.SharedPerProcessor,
			MatrixUnits: target.Capability >= matrixUnits, Pipelines: target == nvrtc.Target{Capability: hopper},
			DoubleUnits: target.Capability == hopper && p.SinglesPerDouble == 2, StartsEarly: target.Capability >= hopper,
		},
		Compiler:  card.Compiler{ID: fmt.Sprintf("NVRTC %d.%d for %v", major, minor, target), Batch: batch, Compile: compile},
		Library:   new(blas),
		MaxBlocks: math.MaxInt32,
	}, err
}

// Dry wraps a host back end so that each program is also planned for an H100
// and compiled with NVRTC. It tests the kernel generator where there is no card.
func Dry(open func() (exec.Backend, error)) (exec.Backend, error) {
	host, err := open()
	if err != nil {
		return nil, err
	}
	compiler, err := nvrtc.Open(locate.NewestMajor)
	if err != nil {
		return nil, err
	}
	tools, err := toolchain(compiler, h100)
	return card.Dry(host, "H100", tools), err
}
