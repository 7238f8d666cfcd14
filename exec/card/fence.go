package card

import (
	"runtime"
	"sync"

	"github.com/weft/weft/exec"
)

// fence is an event that returns to its pool when the fence is unreachable.
type fence struct {
	device *Device
	event  Event
}

type eventPool struct {
	mu   sync.Mutex
	idle []Event
}

func (p *eventPool) get(d *Device) (Event, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		event, err := d.config.Driver.NewEvent(EventOptions{Untimed: true})
		if err == nil {
			d.owned.add(event.Destroy)
		}
		return event, err
	}
	event := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return event, nil
}

func (p *eventPool) put(event Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, event)
}

// Fence implements exec.Queue.
func (q *queue) Fence() (exec.Fence, error) {
	d := q.device
	f := &fence{device: d}
	return f, d.Do(func() (err error) {
		if f.event, err = d.events.get(d); err != nil {
			return err
		}
		runtime.AddCleanup(f, d.events.put, f.event)
		return q.stream.Record(f.event)
	})
}

func (f *fence) Wait() error {
	defer runtime.KeepAlive(f)
	return f.device.Do(func() error { return f.event.Synchronize() })
}

// Await implements exec.Parallel.
func (d *Device) Await(stream int, f exec.Fence) error { return d.openQueues()[stream].Await(f) }

func (q *queue) Await(f exec.Fence) error {
	defer runtime.KeepAlive(f)
	return q.device.Do(func() error { return q.stream.Wait(f.(*fence).event) })
}

// Outside returns a stream of d's Driver that other code queues work on.
func (d *Device) Outside(s Stream) exec.Outside { return &queue{device: d, stream: s} }
