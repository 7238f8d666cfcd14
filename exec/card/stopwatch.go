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
	w := &stopwatch{driver: d.config.Driver, stream: d.stream}
	err = d.Do(func() (err error) {
		defer func() { err = errors.Join(err, w.destroy()) }()
		if err := w.prepare(e.steps); err != nil {
			return err
		}
		if delay != nil {
			one, cycles := dimensions([3]int{}), min(delayCyclesPerLaunch*(len(e.steps)+1), maxDelayCycles)
			if err := d.stream.Launch(&Launch{Function: delay[0].function, Grid: one, Block: one}, []uint64{uint64(cycles)}); err != nil {
				return err
			}
		}
		p := e.on(0)
		p.chooseStaged(b)
		r := p.newReplay(p.staged)
		p.setArgs(r, b)
		if err := errors.Join(w.launch(r), d.stream.Synchronize()); err != nil {
			return err
		}
		times, err = w.read()
		return err
	})
	return times, err
}

// stopwatch is the events of one timed launch.
type stopwatch struct {
	driver Driver
	stream Stream
	// events has step i between i and i+1, and then the pairs that libraries record for themselves.
	events []Event
	pairs  []int // for each step, where its pair is, or 0
}

func (w *stopwatch) prepare(steps []step) error {
	count := len(steps) + 1
	w.pairs = make([]int, len(steps))
	for i, s := range steps {
		if s.library != nil && s.library.QueueTimed != nil {
			w.pairs[i], count = count, count+2
		}
	}
	for len(w.events) < count {
		event, err := w.driver.NewEvent(EventOptions{})
		if err != nil {
			return err
		}
		w.events = append(w.events, event)
	}
	return nil
}

// launch stages small inputs before the first event.
func (w *stopwatch) launch(r *replay) error {
	for _, c := range r.calls[:r.staging] {
		if err := c.Queue(w.stream); err != nil {
			return err
		}
	}
	err := w.stream.Record(w.events[0])
	for i := 0; i < len(w.pairs) && err == nil; i++ {
		c, pair := &r.calls[r.staging+i], w.pairs[i]
		if c.Early = false; pair > 0 {
			err = c.Library.QueueTimed(w.stream, c.Args, w.events[pair], w.events[pair+1])
		} else {
			err = c.Queue(w.stream)
		}
		if err == nil {
			err = w.stream.Record(w.events[i+1])
		}
	}
	return err
}

func (w *stopwatch) read() (times []time.Duration, err error) {
	times = make([]time.Duration, len(w.pairs))
	for i, pair := range w.pairs {
		if times[i], err = w.events[i+1].Since(w.events[i]); err != nil {
			return nil, err
		}
		if pair > 0 {
			// It is an error if the library left them unrecorded.
			if closer, err := w.events[pair+1].Since(w.events[pair]); err == nil && closer > 0 {
				times[i] = closer
			}
		}
	}
	return times, nil
}

func (w *stopwatch) destroy() (err error) {
	for _, event := range w.events {
		err = errors.Join(err, event.Destroy())
	}
	return err
}
