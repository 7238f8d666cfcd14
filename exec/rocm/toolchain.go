package rocm

import (
	"fmt"
	"math"
	"strings"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/rocm/internal/hip"
	"github.com/weft/weft/exec/rocm/internal/hiprtc"
	"github.com/weft/weft/kernels/gpu"
)

const (
	// maxShared is what a block can have on every card.
	maxShared = 64 << 10
	// hipRTC takes about as long to start as to compile this many small kernels.
	batch = 16
)

// toolchain returns one whose Library can plan, but has no card. hipRTC's own version never changes, so release stands for it.
func toolchain(p hip.Properties, release string) (card.Toolchain, error) {
	if p.Wavefront != 32 && p.Wavefront != 64 {
		return card.Toolchain{}, fmt.Errorf("the card has wavefronts of %d threads, and Weft knows only 32 and 64", p.Wavefront)
	}
	compile := func(s card.Source) ([]byte, error) {
		return hiprtc.Compile(s.Text, s.Name, p.Architecture, "-O3", "-std=c++17", "-ffp-contract=off")
	}
	return card.Toolchain{
		Target:    gpu.Target{Dialect: gpu.HIP, Processors: p.Processors, Warp: p.Wavefront, SharedBytes: min(p.SharedPerBlock, maxShared)},
		Compiler:  card.Compiler{ID: fmt.Sprintf("hipRTC %s for %s", release, p.Architecture), Batch: batch, Serial: true, Compile: compile},
		Library:   new(blas),
		MaxBlocks: math.MaxUint32 / gpu.Threads, // a launch counts its threads in 32 bits
	}, hiprtc.Load()
}

// Toolchain plans and compiles for a typical card of an architecture, such as gfx90a. It needs hipRTC, but no card.
func Toolchain(architecture string) (card.Toolchain, error) {
	p := hip.Properties{Architecture: architecture, Processors: 48, Wavefront: 32, SharedPerBlock: maxShared}
	if strings.HasPrefix(architecture, "gfx9") {
		p.Processors, p.Wavefront = 104, 64
	}
	return toolchain(p, "with no card")
}
