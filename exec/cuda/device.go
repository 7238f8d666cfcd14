package cuda

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cuda/internal/cublaslt"
	"github.com/weft/weft/exec/cuda/internal/driver"
	"github.com/weft/weft/exec/cuda/internal/locate"
	"github.com/weft/weft/exec/cuda/internal/nvrtc"
	"github.com/weft/weft/kernels/gpu"
)

// ErrNoGPU is wrapped by Open's error when the machine has no NVIDIA driver or no card.
var ErrNoGPU = locate.ErrNoGPU

const warp = 32

// device is one card. All its work goes on one stream, so memory can be reused as soon as its last use is queued.
type device struct {
	driver.Properties
	context driver.Context
	stream  driver.Stream
	target  gpu.Target
	kernels *kernelCache
	blas    func() (cublaslt.Handle, error)

	carriers chan *carrier
	events   eventPool

	// quiet is held during a capture, and around the calls that synchronise the whole card and so would break one.
	quiet         sync.Mutex
	captureStream driver.Stream
}

// Count returns the number of cards, or 0 if the driver cannot say.
func Count() (count int) {
	if driver.Init() == nil {
		count, _ = driver.DeviceCount()
	}
	return count
}

// Open returns the card with that number as an exec.Queue.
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
	card, err := driver.GetDevice(number)
	if err != nil {
		return nil, err
	}
	d := &device{carriers: newCarriers()}
	if d.Properties, err = card.Properties(); err != nil {
		return nil, err
	}
	driverMajor, _, err := driver.Version()
	if err != nil {
		return nil, err
	}
	major := locate.Major(driverMajor, d.Capability)
	compiler, err := nvrtc.Open(major)
	if err != nil {
		return nil, err
	}
	if d.kernels, err = newKernelCache(d, compiler); err != nil {
		return nil, err
	}
	if d.context, err = card.RetainPrimaryContext(); err != nil {
		return nil, err
	}
	d.target = gpu.Target{Dialect: gpu.CUDA, Processors: d.Multiprocessors, Warp: warp, SharedBytes: d.SharedPerProcessor, MatrixUnits: d.kernels.target.Capability >= matrixUnits}
	d.blas = sync.OnceValues(func() (cublaslt.Handle, error) { return d.openBLAS(major) })
	return d, d.do(func() (err error) {
		if d.stream, err = driver.NewStream(); err == nil {
			d.captureStream, err = driver.NewStream()
		}
		return err
	})
}

func (d *device) Describe() string {
	return fmt.Sprintf("%s (compute capability %d.%d, %d GiB)", d.Name, d.Capability/10, d.Capability%10, (d.MemoryBytes+1<<29)>>30)
}

func (d *device) Capacity() int { return d.MemoryBytes }

// do calls the driver with the card's context, which belongs to a thread.
func (d *device) do(calls func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := d.context.SetCurrent()
	if err == nil {
		err = calls()
	}
	if errors.Is(err, driver.ErrOutOfMemory) {
		return fmt.Errorf("%w on the GPU: %w", exec.ErrOutOfMemory, err)
	}
	return err
}

// doQuietly is do for calls that may not overlap a capture.
func (d *device) doQuietly(calls func() error) error {
	d.quiet.Lock()
	defer d.quiet.Unlock()
	return d.do(calls)
}

// dispose releases something once the work queued so far is done. A failure
// here means that the card has failed, which the next launch reports.
func (d *device) dispose(release func() error) {
	if fence, err := d.Fence(); err == nil && fence.Wait() == nil {
		_ = d.doQuietly(release)
	}
}

func (d *device) Alloc(bytes int) (m exec.Memory, err error) {
	err = d.do(func() error {
		address, err := driver.MemAlloc(bytes)
		m.Addr = uintptr(address)
		return err
	})
	return m, err
}

func (d *device) AllocMapped(bytes int) (m exec.Memory, err error) {
	err = d.doQuietly(func() error {
		host, address, err := driver.MemHostAlloc(bytes)
		m = exec.Memory{Addr: uintptr(address), Host: host}
		return err
	})
	return m, err
}

func (d *device) Free(m exec.Memory) {
	d.dispose(func() error { return driver.MemFree(uint64(m.Addr)) })
}
