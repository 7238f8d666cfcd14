package card

import (
	"errors"
	"runtime"
	"time"

	"github.com/weft/weft/exec"
)

// The card would wait for the host between short kernels, and that would count
// as their time. So it is kept busy while the host gets this far ahead.
const (
	delayCyclesPerLaunch = 40_000
	maxDelayCycles       = 4_000_000
)

// LaunchTimed implements exec.Stopwatch. It uses no recording: the steps go on stream 0 in order, with an event after each.
func (e *executable) LaunchTimed(b *exec.Bindings) (times []time.Duration, err error) {
	d := e.device
	var delay []*kernel
	if d.config.Delay.Text != "" {
		if delay, err = d.kernels.get(d.config.Delay); err != nil {
			return nil, err
		}
	}
	defer runtime.KeepAlive(delay)
	events := make([]Event, 0, len(e.steps)+1)
	err = d.Do(func() (err error) {
		defer func() {
			for _, event := range events {
				err = errors.Join(err, event.Destroy())
			}
		}()
		for len(events) < cap(events) {
			event, err := d.config.Driver.NewEvent(EventOptions{})
			if err != nil {
				return err
			}
			events = append(events, event)
		}
		if delay != nil {
			one, cycles := dimensions([3]int{}), min(delayCyclesPerLaunch*len(events), maxDelayCycles)
			if err := d.stream.Launch(&Launch{Function: delay[0].function, Grid: one, Block: one}, []uint64{uint64(cycles)}); err != nil {
				return err
			}
		}
		if err := errors.Join(e.on(0).launchBetween(events, b), d.stream.Synchronize()); err != nil {
			return err
		}
		times = make([]time.Duration, len(e.steps))
		for i := 0; i < len(times) && err == nil; i++ {
			times[i], err = events[i+1].Since(events[i])
		}
		return err
	})
	return times, err
}

// launchBetween queues step i between events i and i+1. Small inputs are staged before the first.
func (p *player) launchBetween(events []Event, b *exec.Bindings) error {
	stream := p.stream
	p.chooseStaged(b)
	r := p.newReplay(p.staged)
	p.setArgs(r, b)
	for _, c := range r.calls[:r.staging] {
		if err := c.Queue(stream); err != nil {
			return err
		}
	}
	err := stream.Record(events[0])
	for i := 0; i < len(p.steps) && err == nil; i++ {
		c := &r.calls[r.staging+i]
		c.Early = false
		if err = c.Queue(stream); err == nil {
			err = stream.Record(events[i+1])
		}
	}
	return err
}
