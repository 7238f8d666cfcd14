package ze

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/ze/internal/levelzero"
	"github.com/weft/weft/kernels/gpu"
)

const (
	install        = "install Intel's compute runtime (libze1 and libze-intel-gpu1, or intel-opencl-icd on Debian 12), and check the permissions of /dev/dri"
	defaultTimeout = "10m"
	sharedBytes    = 64 << 10 // the most that a generated kernel takes
)

func devices() ([]*levelzero.Device, error) {
	err := levelzero.Init()
	if errors.Is(err, levelzero.ErrNoDriver) {
		return nil, fmt.Errorf("%w: for an Intel GPU, %s: %w", card.ErrNoGPU, install, err)
	}
	if err != nil {
		return nil, err
	}
	gpus, err := levelzero.Devices()
	if err == nil && len(gpus) == 0 {
		err = fmt.Errorf("%w: Level Zero's drivers list none; check ZE_AFFINITY_MASK and the permissions of /dev/dri", card.ErrNoGPU)
	}
	// A discrete card comes before the one in the processor.
	rank := map[bool]int{true: 1}
	slices.SortStableFunc(gpus, func(a, b *levelzero.Device) int { return rank[a.Integrated] - rank[b.Integrated] })
	return gpus, err
}

// Count returns the number of cards, or 0 if the driver cannot say.
func Count() int {
	gpus, _ := devices()
	return len(gpus)
}

// Open returns the card with that number as a *card.Device.
func Open(number int) (exec.Backend, error) {
	d, err := openDriver(number)
	if err != nil {
		return nil, err
	}
	// An integrated GPU is mostly opened only to be passed over, which should cost no compile and give no warning.
	format := sync.OnceValues(d.chooseFormat)
	if !d.Device.Integrated {
		if _, err := format(); err != nil {
			return nil, errors.Join(err, d.Close())
		}
	}
	return card.New(d.config(d.compiler(format)))
}

func openDriver(number int) (*driver, error) {
	gpus, err := devices()
	if err != nil {
		return nil, err
	}
	if number >= len(gpus) {
		return nil, fmt.Errorf("the machine has %d Intel GPUs, numbered from 0", len(gpus))
	}
	g := gpus[number]
	if !slices.Contains(g.SubGroupSizes, gpu.SubGroup) || g.MaxGroupSize < gpu.Threads || g.SharedBytes < sharedBytes {
		return nil, fmt.Errorf("%s has sub-groups of %v, groups of up to %d and %d bytes of local memory, but Weft needs %d, %d and %d",
			g.Name, g.SubGroupSizes, g.MaxGroupSize, g.SharedBytes, gpu.SubGroup, gpu.Threads, sharedBytes)
	}
	setting := cmp.Or(os.Getenv("WEFT_ZE_TIMEOUT"), defaultTimeout)
	timeout, err := time.ParseDuration(setting)
	if err != nil || timeout < 0 {
		return nil, fmt.Errorf("WEFT_ZE_TIMEOUT is %q, not a time such as 30s, or 0 for no limit", setting)
	}
	return newDriver(g, timeout)
}

func (d *driver) config(compiler card.Compiler) card.Config {
	g := d.Device
	return card.Config{
		Description: fmt.Sprintf("%s (device %#04x, %d GiB)", g.Name, g.ID, (g.MemoryBytes+1<<29)>>30),
		Software:    fmt.Sprintf("Level Zero driver %#x", g.DriverVersion),
		MemoryBytes: g.MemoryBytes,
		Integrated:  g.Integrated,
		Driver:      d,
		Toolchain:   toolchain(g, compiler),
	}
}

func toolchain(g *levelzero.Device, compiler card.Compiler) card.Toolchain {
	dialect := gpu.OpenCL
	if !g.Float64 {
		dialect = gpu.OpenCLWithoutDouble
	}
	return card.Toolchain{
		Target:   gpu.Target{Dialect: dialect, Processors: g.Processors, Warp: gpu.SubGroup, SharedBytes: sharedBytes},
		Compiler: compiler, MaxBlocks: min(g.MaxGroups, math.MaxInt32),
	}
}
