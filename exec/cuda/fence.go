package cuda

import (
	"runtime"
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cuda/internal/driver"
)

// fence is an event that returns to its pool when the fence is unreachable.
type fence struct {
	device *device
	event  driver.Event
}

type eventPool struct {
	mu   sync.Mutex
	idle []driver.Event
}

func (p *eventPool) get() (driver.Event, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return driver.NewEvent(driver.EventDisableTiming)
	}
	event := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return event, nil
}

func (p *eventPool) put(event driver.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, event)
}

func (d *device) Fence() (exec.Fence, error) {
	f := &fence{device: d}
	return f, d.do(func() (err error) {
		if f.event, err = d.events.get(); err != nil {
			return err
		}
		runtime.AddCleanup(f, d.events.put, f.event)
		return f.event.Record(d.stream)
	})
}

func (f *fence) Wait() error {
	defer runtime.KeepAlive(f)
	return f.device.do(f.event.Synchronize)
}
