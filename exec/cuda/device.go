package cuda

import (
	"fmt"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/cuda/internal/driver"
	"github.com/weft/weft/exec/cuda/internal/locate"
	"github.com/weft/weft/exec/cuda/internal/nvrtc"
	"github.com/weft/weft/exec/internal/cudalike"
)

// Up to this size a download is one call. Its fresh destination often starts a
// garbage collection, which holds up a copy in Go but not the driver's own.
const directDownloadBytes = 8 << 20

// Count returns the number of cards, or 0 if the driver cannot say.
func Count() (count int) {
	if driver.Init() == nil {
		count, _ = driver.DeviceCount()
	}
	return count
}

// Open returns the card with that number as a *card.Device.
func Open(number int) (exec.Backend, error) {
	if err := driver.Init(); err != nil {
		return nil, err
	}
	count, err := driver.DeviceCount()
	if err != nil {
		return nil, err
	}
	if number >= count {
		return nil, fmt.Errorf("the machine has %d NVIDIA GPUs, numbered from 0", count)
	}
	device, err := driver.GetDevice(number)
	if err != nil {
		return nil, err
	}
	p, err := device.Properties()
	if err != nil {
		return nil, err
	}
	driverMajor, driverMinor, err := driver.Version()
	if err != nil {
		return nil, err
	}
	major := locate.Major(driverMajor, p.Capability)
	compiler, err := nvrtc.Open(major)
	if err != nil {
		return nil, err
	}
	tools, err := toolchain(compiler, p)
	if err != nil {
		return nil, err
	}
	opened, err := device.Open(p)
	if err != nil {
		return nil, err
	}
	tools.Library = &blas{driver: opened, major: major}
	return card.New(card.Config{
		Description: fmt.Sprintf("%s (compute capability %d.%d, %d GiB)", p.Name, p.Capability/10, p.Capability%10, (p.MemoryBytes+1<<29)>>30),
		Software:    fmt.Sprintf("driver for CUDA %d.%d", driverMajor, driverMinor),
		MemoryBytes: p.MemoryBytes, Driver: opened, Toolchain: tools, DirectDownloadBytes: directDownloadBytes, Delay: cudalike.Delay,
	})
}
