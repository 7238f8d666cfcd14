package cpu

import (
	"time"

	"github.com/weft/weft/exec"
)

// LaunchTimed implements exec.Stopwatch.
func (e *executable) LaunchTimed(b *exec.Bindings) ([]time.Duration, error) {
	times := make([]time.Duration, len(e.kernels))
	for i, run := range e.kernels {
		start := time.Now()
		run(b)
		times[i] = time.Since(start)
	}
	return times, nil
}
