package ze

import (
	"errors"
	"sync"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/ze/internal/levelzero"
)

type module struct {
	handle  levelzero.Module
	mu      sync.Mutex
	kernels map[string]*kernel
}

// kernel is locked from the setting of its argument until it has been appended to a list.
type kernel struct {
	sync.Mutex
	handle levelzero.Kernel
}

func (d *driver) LoadModule(image []byte) (card.Module, error) {
	handle, err := d.NewModule(levelzero.Native, image, buildFlags)
	if err != nil {
		return nil, err
	}
	return &module{handle: handle, kernels: map[string]*kernel{}}, nil
}

// Function needs no size of shared memory, since the source declares it.
func (m *module) Function(name string, _ int) (card.Function, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.kernels[name] == nil {
		handle, err := m.handle.NewKernel(name)
		if err != nil {
			return nil, err
		}
		m.kernels[name] = &kernel{handle: handle}
	}
	return m.kernels[name], nil
}

func (m *module) Unload() (err error) {
	for _, k := range m.kernels {
		err = errors.Join(err, k.handle.Destroy())
	}
	return errors.Join(err, m.handle.Destroy())
}

// launch appends a kernel whose arguments are at table. It waits for after, and signals signal unless that is 0.
func (d *driver) launch(list levelzero.List, l *card.Launch, table uint64, signal levelzero.Event, after []levelzero.Event) error {
	k := l.Function.(*kernel)
	k.Lock()
	defer k.Unlock()
	call := levelzero.Launch{Kernel: k.handle, Groups: l.Grid, Group: l.Block, Argument: table, Signal: signal, After: after}
	if d.Device.LaunchWithArguments {
		return list.LaunchWithArguments(call)
	}
	return list.Launch(call)
}
