package cuda

import (
	"errors"
	"slices"
	"time"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/cuda/internal/driver"
)

// Timeline times graphs of the first one, two, three... calls of the latest
// launch. Events between the kernels would instead undo their overlap.
func (e *executable) Timeline() (spans []exec.Span, err error) {
	if e.latest == nil {
		return nil, nil
	}
	err = e.device.do(func() error {
		var before time.Duration
		for i, c := range e.latest.calls {
			total, err := e.timePrefix(e.latest, i+1)
			if err != nil {
				return err
			}
			spans, before = append(spans, exec.Span{Name: c.name, Blocks: int(c.launch.Grid[0]), Added: total - before}), total
		}
		return nil
	})
	return spans, err
}

func (e *executable) timePrefix(r *replay, calls int) (median time.Duration, err error) {
	const batches, batchTime = 5, 2 * time.Millisecond
	var prefix replay
	defer func() { err = errors.Join(err, prefix.destroy()) }()
	if prefix.graph, _, err = e.capture(r.calls[:calls], len(r.calls)-len(e.steps)); err != nil {
		return 0, err
	}
	if prefix.exec, err = prefix.graph.Instantiate(); err != nil {
		return 0, err
	}
	times, replays := make([]time.Duration, 1+batches), 3
	for i := range times {
		if times[i], err = timeReplays(prefix.exec, e.device.stream, replays); err != nil {
			return 0, err
		}
		replays = max(3, int(batchTime/times[i]))
	}
	slices.Sort(times[1:])
	return times[1+batches/2], nil
}

func timeReplays(graph driver.GraphExec, stream driver.Stream, replays int) (each time.Duration, err error) {
	err = stream.Synchronize()
	start := time.Now()
	for i := 0; i < replays && err == nil; i++ {
		err = graph.Launch(stream)
	}
	err = errors.Join(err, stream.Synchronize())
	return time.Since(start) / time.Duration(replays), err
}
