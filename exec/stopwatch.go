package exec

import (
	"fmt"
	"time"
)

// Stopwatch is an Executable that can time its kernels and library calls.
type Stopwatch interface {
	// LaunchTimed is Launch, but does them one at a time, waits, and returns how long each took.
	LaunchTimed(*Bindings) ([]time.Duration, error)
}

// WithStopwatch returns a plan that gives the same results as p, and passes record the times of each run.
func (p *Plan) WithStopwatch(record func([]time.Duration)) (*Plan, error) {
	stopwatch, ok := p.executable.(Stopwatch)
	if !ok {
		return nil, fmt.Errorf("the device %s cannot be profiled", p.device.name)
	}
	twin := *p
	twin.alone = true
	twin.executable = timedExecutable{p.executable, stopwatch, record, p}
	return &twin, nil
}

type timedExecutable struct {
	Executable
	stopwatch Stopwatch
	record    func([]time.Duration)
	owner     *Plan // whose end closes the Executable
}

func (e timedExecutable) Launch(b *Bindings) error {
	times, err := e.stopwatch.LaunchTimed(b)
	if err == nil {
		e.record(times)
	}
	return err
}
