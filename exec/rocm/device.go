package rocm

import (
	"fmt"
	"os"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/internal/cudalike"
	"github.com/weft/weft/exec/rocm/internal/hip"
)

// Count returns the number of cards, or 0 if the runtime cannot say.
func Count() (count int) {
	if hip.Init() == nil {
		count, _ = hip.DeviceCount()
	}
	return count
}

// Open returns the card with that number as a *card.Device.
func Open(number int) (exec.Backend, error) {
	if err := hip.Init(); err != nil {
		return nil, err
	}
	count, err := hip.DeviceCount()
	if err != nil {
		return nil, err
	}
	if number >= count {
		return nil, fmt.Errorf("the machine has %d AMD GPUs, numbered from 0", count)
	}
	device := hip.Device(number)
	p, err := device.Properties()
	if err != nil {
		return nil, err
	}
	version, err := hip.Version()
	if err != nil {
		return nil, err
	}
	modes, err := parseModes(os.Getenv("WEFT_ROCBLAS"))
	if err != nil {
		return nil, err
	}
	tools, err := toolchain(p, version)
	if err != nil {
		return nil, err
	}
	driver := device.Driver()
	tools.Library = &blas{driver: driver, architecture: p.Architecture, modes: modes}
	return card.New(card.Config{
		Description: fmt.Sprintf("%s (%s, wavefronts of %d, %d GiB)", p.Name, p.Architecture, p.Wavefront, (p.MemoryBytes+1<<29)>>30),
		Software:    "HIP " + version,
		MemoryBytes: p.MemoryBytes, Integrated: p.Integrated, Driver: driver, Toolchain: tools, Delay: cudalike.Delay,
	})
}
