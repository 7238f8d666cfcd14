package tensor

import (
	"fmt"
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/devices"
	"github.com/weft/weft/graph"
)

// Device is a place where tensors are stored and computed.
type Device struct {
	exec *exec.Device
	id   byte
}

// Stats are counts of what a device has done and holds. The fields are Plans, PlansCached, Runs,
// Kernels, Streams, BytesInUse, BytesCached, PeakBytes and LimitBytes; see [exec.Stats].
type Stats = exec.Stats

var opened = struct {
	sync.Mutex
	devices map[*exec.Device]*Device
}{devices: map[*exec.Device]*Device{}}

// wrapDevice gives each device one Device, so that they compare by pointer.
func wrapDevice(d *exec.Device, err error) (*Device, error) {
	if err != nil {
		return nil, err
	}
	opened.Lock()
	defer opened.Unlock()
	if opened.devices[d] == nil {
		opened.devices[d] = &Device{d, byte(len(opened.devices) + 1)}
	}
	return opened.devices[d], nil
}

// OpenDevice returns the device with that name: "cpu", "cuda", "rocm", "ze" or, for one of
// several cards, such as "cuda:1". The device "oracle" is a slow evaluator that fuses nothing, for checking results.
func OpenDevice(name string) (*Device, error) { return wrapDevice(devices.Open(name)) }

// DefaultDevice returns the device of tensors that were not moved with To: the
// one that the environment variable WEFT_DEVICE names, or else the best present.
func DefaultDevice() (*Device, error) { return defaultDevice() }

var defaultDevice = sync.OnceValues(func() (*Device, error) { return wrapDevice(devices.Default()) })

func (d *Device) orDefault() (*Device, error) {
	if d == nil || d.exec == nil {
		return DefaultDevice()
	}
	return d, nil
}

func (d *Device) number() byte {
	if d == nil {
		return 0
	}
	return d.id
}

// String returns the name that OpenDevice knows d by.
func (d *Device) String() string {
	d, err := d.orDefault()
	if err != nil {
		return "no device"
	}
	return d.exec.Name()
}

// Describe names the hardware.
func (d *Device) Describe() string {
	d, err := d.orDefault()
	if err != nil {
		return err.Error()
	}
	return d.exec.Backend().Describe()
}

// Synchronize waits until d has done all the work given to it so far.
func (d *Device) Synchronize() error {
	d, err := d.orDefault()
	if err != nil {
		return err
	}
	return d.exec.Synchronize()
}

// Stats returns d's counts as they are now.
func (d *Device) Stats() Stats {
	d, err := d.orDefault()
	if err != nil {
		return Stats{}
	}
	return d.exec.Stats()
}

// SetMemoryLimit bounds the bytes that d holds for computed tensors, Vars and scratch
// space. A computation that does not fit fails with ErrOutOfMemory and changes
// nothing. 0 restores the default, which is all that the device has.
func (d *Device) SetMemoryLimit(bytes int) error {
	d, err := d.orDefault()
	if err != nil {
		return err
	}
	if bytes < 0 {
		return newError("SetMemoryLimit", fmt.Errorf("the limit cannot be negative, as %d is", bytes))
	}
	d.exec.SetLimit(bytes)
	return nil
}

// Device returns the device that t is, or will be, computed on. It is nil if
// that is the default device and it cannot be opened.
func (t *Tensor) Device() *Device {
	var placed *Device
	if t != nil {
		placed = t.device
	}
	d, _ := placed.orDefault()
	return d
}

// To returns t on a device, where whatever is made from it is then computed.
//
// A tensor that was never placed goes wherever the tensors it meets are, so To
// only marks it. Moving from one device to another computes t and copies it, and
// no gradient passes through that.
func (t *Tensor) To(d *Device) *Tensor {
	from, err := inherit("To", t)
	if err == nil {
		d, err = d.orDefault()
	}
	if err != nil {
		return fail("To", err, t)
	}
	if from.device == nil || from.device == d {
		from.device = d
		t.aliased.Store(true)
		return t.relabel(from)
	}
	v, err := t.compute("To")
	if err != nil {
		return fail("To", err, t)
	}
	moved, err := v.buffer.CopyTo(d.exec)
	if err != nil {
		return fail("To", err, t)
	}
	past := graph.NewHistory(here(), []*graph.Node{t.node})
	from.device = d
	return from.wrap(graph.NewInput(t.DType(), t.shape(), &value{moved, v.faults}, past))
}
