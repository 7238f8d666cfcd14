package cudalike

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/internal/dynlib"
)

// Vendor is the calls in which CUDA and HIP differ, for one card. A card.Function is a uintptr.
type Vendor interface {
	Enter() error
	// Leave gives the card up for good.
	Leave() error
	Launch(stream uintptr, l *card.Launch, args []uint64) error
	// SetNode changes a kernel's node for later launches of an instantiated graph.
	SetNode(instance, node uintptr, l *card.Launch, args []uint64) error
	// AllowShared lets a function's launches have that much shared memory.
	AllowShared(function uintptr, bytes int) error
}

// Driver is a card.Driver.
type Driver struct {
	*API
	Vendor
	// HostFlags are what AllocHost needs, beyond portable and mapped, for its memory to be coherent.
	HostFlags uintptr
	// MaxUpdates, if not 0, is how many nodes of a graph may be updated before it is recorded again.
	MaxUpdates int
	// Chains makes each call of a graph follow the one before, rather than only those that it must.
	Chains bool
	// EnterToLaunch is whether launching a graph needs its card to be the thread's.
	EnterToLaunch bool

	// quiet is held during a capture, and around the calls that synchronise the whole card and so would break one.
	quiet     sync.Mutex
	capturing card.Stream
}

// Delay is the card.Config.Delay of both vendors.
var Delay = card.Source{Name: "weft_delay", Text: `extern "C" __global__ void weft_delay(long long cycles) {
  long long start = clock64();
  while (clock64() - start < cycles) {}
}
`}

// Quietly runs calls that may not overlap a capture.
func (d *Driver) Quietly(calls func() error) error {
	d.quiet.Lock()
	defer d.quiet.Unlock()
	return calls()
}

// Alloc implements card.Driver.
func (d *Driver) Alloc(bytes int) (uint64, error) {
	return Get[uint64](d.API, d.malloc, uintptr(bytes))
}

// Free implements card.Driver.
func (d *Driver) Free(address uint64) error {
	return d.Quietly(func() error { return d.CallPinned(d.free, uintptr(address)) })
}

// AllocHost implements card.Driver.
func (d *Driver) AllocHost(bytes int) (host []byte, address uint64, err error) {
	d.quiet.Lock()
	defer d.quiet.Unlock()
	start, err := Get[unsafe.Pointer](d.API, d.hostAlloc, uintptr(bytes), hostPortable|hostMapped|d.HostFlags)
	if err != nil {
		return nil, 0, err
	}
	if address, err = Get[uint64](d.API, d.hostDevicePointer, uintptr(start), 0); err != nil {
		return nil, 0, errors.Join(err, d.CallPinned(d.hostFree, uintptr(start)))
	}
	return unsafe.Slice((*byte)(start), bytes), address, nil
}

// FreeHost implements card.Driver.
func (d *Driver) FreeHost(host []byte) error {
	return d.Quietly(func() error { return d.CallPinned(d.hostFree, uintptr(unsafe.Pointer(unsafe.SliceData(host)))) })
}

// Close implements card.Driver.
func (d *Driver) Close() (err error) {
	if d.capturing != nil {
		err = d.capturing.Destroy()
	}
	return errors.Join(err, d.Leave())
}

// Extent implements card.Driver.
func (d *Driver) Extent(address uint64) (bytes int, err error) {
	var start, size uint64
	if err := d.Call(d.addressRange, uintptr(unsafe.Pointer(&start)), uintptr(unsafe.Pointer(&size)), uintptr(address)); err != nil {
		return 0, err
	}
	return int(start + size - address), nil
}

type module struct {
	driver *Driver
	handle uintptr
}

// LoadModule implements card.Driver.
func (d *Driver) LoadModule(image []byte) (card.Module, error) {
	m := &module{driver: d}
	err := d.Quietly(func() error {
		return d.Call(d.moduleLoad, uintptr(unsafe.Pointer(&m.handle)), uintptr(unsafe.Pointer(unsafe.SliceData(image))))
	})
	if err != nil {
		return nil, err
	}
	return m, nil
}

func (m *module) Function(name string, sharedBytes int) (card.Function, error) {
	d := m.driver
	d.quiet.Lock()
	defer d.quiet.Unlock()
	var function uintptr
	err := d.Call(d.moduleFunction, uintptr(unsafe.Pointer(&function)), m.handle, uintptr(unsafe.Pointer(dynlib.CString(name))))
	if errors.Is(err, notFound) {
		return nil, fmt.Errorf(`the source has no extern "C" __global__ function %q: %w`, name, err)
	}
	if err == nil {
		err = d.AllowShared(function, sharedBytes)
	}
	if err != nil {
		return nil, fmt.Errorf("kernel %s: %w", name, err)
	}
	return function, nil
}

func (m *module) Unload() error {
	d := m.driver
	return d.Quietly(func() error { return d.CallPinned(d.moduleUnload, m.handle) })
}
