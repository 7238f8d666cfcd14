package card

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weft/weft/exec"
)

// ErrNoGPU is wrapped by the error of opening a card when the machine has no driver or no card of
// that vendor's. Any other error means that one is present but unusable.
var ErrNoGPU = errors.New("no GPU found")

// Config is what a back end knows of one card.
type Config struct {
	Description string // names the card
	Software    string // the driver and its version
	MemoryBytes int
	Integrated  bool // whether it is part of the processor, and so may be no faster
	Driver      Driver
	Toolchain
	// DirectDownloadBytes is the size up to which Stream.CopyToHost is given Go memory, and must wait for it to be filled.
	DirectDownloadBytes int
	// Delay, if it has any Text, is a kernel that spins for as many cycles as its argument says.
	Delay Source
}

// Device is a card as an exec.Parallel.
type Device struct {
	*queue                           // number 0
	queues  atomic.Pointer[[]*queue] // by number; replaced, never changed
	config  Config
	kernels *kernelCache
	events  eventPool
	fatal   atomic.Pointer[error]
	owned   belongings
	// retiring counts the recordings that are waiting to be destroyed.
	retiring  sync.WaitGroup
	disposals disposals
}

// queue is a stream, with what its transfers need.
type queue struct {
	device   *Device
	stream   Stream
	carriers chan *carrier
}

// New returns a *Device. It takes charge of the Driver, and closes it if it fails.
func New(c Config) (exec.Backend, error) {
	d := &Device{config: c}
	d.kernels = newKernelCache(d)
	d.queues.Store(new([]*queue))
	var err error
	if d.queue, err = d.newQueue(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Device) newQueue() (*queue, error) {
	q := &queue{device: d, carriers: newCarriers()}
	return q, d.Do(func() (err error) {
		if q.stream, err = d.config.Driver.NewStream(); err == nil {
			d.owned.add(q.stream.Destroy)
			more := append(slices.Clip(d.openQueues()), q)
			d.queues.Store(&more)
		}
		return err
	})
}

func (d *Device) openQueues() []*queue { return *d.queues.Load() }

// OpenStream implements exec.Parallel.
func (d *Device) OpenStream() (exec.Stream, error) { return d.newQueue() }

// Describe implements exec.Backend.
func (d *Device) Describe() string { return d.config.Description }

// Capacity implements exec.Queue.
func (d *Device) Capacity() int { return d.config.MemoryBytes }

// Driver returns the driver, for use within Do.
func (d *Device) Driver() Driver { return d.config.Driver }

// Config returns what d was made from, which must not be changed.
func (d *Device) Config() *Config { return &d.config }

// LibraryStatus loads the matmul library and describes it, or says why it is missing. It is empty if the vendor has none.
func (d *Device) LibraryStatus() (status string, err error) {
	if d.config.Library == nil {
		return "", nil
	}
	err = d.Do(func() error {
		status, err = d.config.Library.Status()
		return err
	})
	return status, err
}

// Do runs calls of the driver on a thread that has entered the card, unless the card has failed.
func (d *Device) Do(calls func() error) error {
	if fatal := d.fatal.Load(); fatal != nil {
		return *fatal
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := d.config.Driver.Enter()
	if err == nil {
		err = calls()
	}
	return d.note(err)
}

// note remembers err if it is the first that is fatal.
func (d *Device) note(err error) error {
	if err != nil && errors.Is(err, ErrFatal) {
		fatal := err
		d.fatal.CompareAndSwap(nil, &fatal)
	}
	return err
}

// drain waits for the work queued so far, and reports whether it is known to be done.
func (d *Device) drain() bool {
	for _, q := range d.openQueues() {
		fence, err := q.Fence()
		if (err != nil || fence.Wait() != nil) && d.Do(q.stream.Synchronize) != nil {
			return false
		}
	}
	return true
}

// disposals take turns, since each goroutine that waits in the driver holds a
// thread, and one collection may find thousands of dead plans.
type disposals struct {
	mu      sync.Mutex
	begun   atomic.Uint64 // drains
	drained uint64        // the latest of them to succeed
}

// dispose releases something once the work queued so far is done. If that cannot be
// known, the card has failed, which the next launch reports.
func (d *Device) dispose(release func() error) {
	all := &d.disposals
	tooEarly := all.begun.Load()
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.drained <= tooEarly {
		number := all.begun.Add(1)
		if !d.drain() {
			return
		}
		all.drained = number
	}
	_ = d.DoRelease(release)
}

// DoRelease is Do for a release, which has no second chance: it tries again to enter the card.
func (d *Device) DoRelease(release func() error) error {
	entered := false
	once := func() error {
		entered = true
		return release()
	}
	if err := d.Do(once); entered {
		return err
	}
	return d.Do(once)
}

// Alloc implements exec.Backend.
func (d *Device) Alloc(bytes int) (m exec.Memory, err error) {
	err = d.Do(func() error {
		address, err := d.config.Driver.Alloc(bytes)
		m.Addr = uintptr(address)
		return err
	})
	return m, err
}

// AllocMapped implements exec.Queue.
func (d *Device) AllocMapped(bytes int) (m exec.Memory, err error) {
	err = d.Do(func() error {
		m, err = d.allocHost(bytes)
		return err
	})
	return m, err
}

func (d *Device) allocHost(bytes int) (exec.Memory, error) {
	host, address, err := d.config.Driver.AllocHost(bytes)
	if err == nil {
		d.owned.add(func() error { return d.config.Driver.FreeHost(host) })
	}
	return exec.Memory{Addr: uintptr(address), Host: host}, err
}

// Free implements exec.Backend.
func (d *Device) Free(m exec.Memory) {
	d.dispose(func() error { return d.config.Driver.Free(uint64(m.Addr)) })
}
