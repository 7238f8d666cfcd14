package card

import (
	"errors"
	"slices"
	"time"

	"github.com/weft/weft/exec"
)

// Timeline times recordings of the first one, two, three... calls of the latest
// launch. Events between the kernels would instead undo their overlap.
func (e *executable) Timeline() (spans []exec.Span, err error) {
	r := e.on(0).latest
	if r == nil {
		return nil, nil
	}
	err = e.device.Do(func() error {
		var before time.Duration
		for i, c := range r.calls {
			total, err := e.device.timeCalls(r.calls[:i+1])
			if err != nil {
				return err
			}
			name := e.stager.name
			if i >= r.staging {
				name = e.steps[i-r.staging].name
			}
			spans, before = append(spans, exec.Span{Name: name, Blocks: int(c.Grid[0]), Added: total - before}), total
		}
		return nil
	})
	return spans, err
}

func (d *Device) timeCalls(calls []Call) (median time.Duration, err error) {
	const batches, batchTime = 5, 2 * time.Millisecond
	recording, err := d.config.Driver.Record(calls)
	if err != nil {
		return 0, err
	}
	defer d.dispose(recording.Destroy)
	times, replays := make([]time.Duration, 1+batches), 3
	for i := range times {
		if times[i], err = timeReplays(recording, d.stream, replays); err != nil {
			return 0, err
		}
		replays = max(3, int(batchTime/times[i]))
	}
	slices.Sort(times[1:])
	return times[1+batches/2], nil
}

func timeReplays(r Recording, stream Stream, replays int) (each time.Duration, err error) {
	err = stream.Synchronize()
	start := time.Now()
	for i := 0; i < replays && err == nil; i++ {
		err = r.Launch(stream)
	}
	err = errors.Join(err, stream.Synchronize())
	return time.Since(start) / time.Duration(replays), err
}
