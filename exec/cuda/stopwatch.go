package cuda

import (
	"errors"
	"runtime"
	"time"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cuda/internal/driver"
)

// The card would wait for the host between short kernels, and that would count
// as their time. So it is kept busy while the host gets this far ahead.
const (
	delayCyclesPerLaunch = 40_000
	maxDelayCycles       = 4_000_000
)

var delaySource = source{name: "weft_delay", text: `extern "C" __global__ void weft_delay(long long cycles) {
  long long start = clock64();
  while (clock64() - start < cycles) {}
}
`}

// LaunchTimed implements exec.Stopwatch. It uses no graph: the steps go on the stream in order, with an event after each.
func (e *executable) LaunchTimed(b *exec.Bindings) (times []time.Duration, err error) {
	delay, err := e.device.kernels.get(delaySource)
	if err != nil {
		return nil, err
	}
	events, stream := make([]driver.Event, 0, len(e.steps)+1), e.device.stream
	err = e.device.do(func() (err error) {
		defer func() {
			for _, event := range events {
				err = errors.Join(err, event.Destroy())
			}
		}()
		for len(events) < cap(events) {
			event, err := driver.NewEvent(0)
			if err != nil {
				return err
			}
			events = append(events, event)
		}
		cycles := min(delayCyclesPerLaunch*len(events), maxDelayCycles)
		if err := stream.Launch(&driver.Launch{Function: delay.function}, []uint64{uint64(cycles)}); err != nil {
			return err
		}
		if err := errors.Join(e.launchBetween(events, b), stream.Synchronize()); err != nil {
			return err
		}
		times = make([]time.Duration, len(e.steps))
		for i := 0; i < len(times) && err == nil; i++ {
			times[i], err = events[i+1].Since(events[i])
		}
		return err
	})
	runtime.KeepAlive(delay)
	return times, err
}

// launchBetween queues step i between events i and i+1. Small inputs are staged before the first.
func (e *executable) launchBetween(events []driver.Event, b *exec.Bindings) error {
	stream := e.device.stream
	e.chooseStaged(b)
	for _, c := range e.stagingCalls(e.staged) {
		if err := c.queue(stream, e.argsOf(&c, b)); err != nil {
			return err
		}
	}
	err := events[0].Record(stream)
	for i := 0; i < len(e.steps) && err == nil; i++ {
		alone := e.steps[i]
		alone.launch.Programmatic = false
		if err = alone.queue(stream, e.argsOf(&call{step: &alone}, b)); err == nil {
			err = events[i+1].Record(stream)
		}
	}
	return err
}
