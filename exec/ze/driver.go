package ze

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/ze/internal/levelzero"
)

// driver implements card.Driver.
type driver struct {
	levelzero.Context
	queue   levelzero.Queue // executes every recording
	marks   markPool
	timeout time.Duration // of each wait on the host, or 0
	// stuck is set when queued work can never go on, so that nobody waits for it.
	stuck atomic.Pointer[error]
}

func newDriver(device *levelzero.Device, timeout time.Duration) (*driver, error) {
	context, err := device.NewContext()
	if err != nil {
		return nil, err
	}
	queue, err := context.NewQueue()
	if err != nil {
		return nil, errors.Join(err, context.Destroy())
	}
	return &driver{Context: context, queue: queue, marks: markPool{context: context}, timeout: timeout}, nil
}

func (d *driver) Close() error {
	return errors.Join(d.marks.destroy(), d.queue.Destroy(), d.Destroy())
}

// Enter has nothing to do, since each call names its context.
func (d *driver) Enter() error { return nil }

func (d *driver) Alloc(bytes int) (uint64, error) {
	switch g := d.Device; {
	case bytes > g.MemoryBytes:
		return 0, fmt.Errorf("%w: %s has %d bytes", exec.ErrOutOfMemory, g.Name, g.MemoryBytes)
	case bytes > g.MaxAllocBytes && !g.RelaxedLimits:
		return 0, fmt.Errorf("the driver of %s allows no array, and no plan's scratch memory, of more than %d bytes: %w", g.Name, g.MaxAllocBytes, errors.ErrUnsupported)
	}
	return d.AllocDevice(bytes)
}

func (d *driver) AllocHost(bytes int) ([]byte, uint64, error) {
	host, err := d.Context.AllocHost(bytes)
	return host, levelzero.Address(host), err
}

func (d *driver) FreeHost(host []byte) error { return d.Free(levelzero.Address(host)) }

func (d *driver) Extent(address uint64) (int, error) {
	start, bytes, err := d.AddressRange(address)
	if err != nil {
		return 0, fmt.Errorf("%#x is not in memory of Weft's Level Zero context: %w", address, err)
	}
	return int(start + bytes - address), nil
}

// await calls try, which waits for a given time, until it succeeds. A card that
// runs out of time has failed, since it may yet write to any of its memory.
func (d *driver) await(try func(time.Duration) (bool, error)) error {
	const slice = 100 * time.Millisecond
	for start := time.Now(); ; {
		if stuck := d.stuck.Load(); stuck != nil {
			return *stuck
		}
		limit := slice
		if d.timeout > 0 {
			limit = max(0, min(slice, d.timeout-time.Since(start)))
		}
		if done, err := try(limit); done || err != nil {
			return err
		}
		if limit == 0 {
			return d.fail(fmt.Errorf("its work did not end within %v, which WEFT_ZE_TIMEOUT can raise", d.timeout))
		}
	}
}

// twice is for the wait before a release, which would leak if it gave up at the first error.
func twice(wait func() error) (ended bool, err error) {
	err = wait()
	return err == nil || wait() == nil, err
}

// fail ends all waiting, and returns the error that each wait then gives.
func (d *driver) fail(cause error) error {
	err := fmt.Errorf("%w: %w", card.ErrFatal, cause)
	d.stuck.CompareAndSwap(nil, &err)
	return err
}
