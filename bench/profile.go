package main

import (
	"fmt"
	"io"

	"github.com/weft/weft/tensor"
)

// printProfile profiles about half a second of steps, and compares that with the time that was measured without it.
func printProfile(out io.Writer, step func() error, measuredMicros float64) error {
	// The first profiled step is traced again, which lets the device fall idle.
	if _, err := tensor.Profile(step); err != nil {
		return err
	}
	steps := min(max(3, int(0.5e6/measuredMicros)), 100)
	timings, err := tensor.Profile(func() (err error) {
		for i := 0; i < steps && err == nil; i++ {
			err = step()
		}
		return err
	})
	if err != nil {
		return err
	}
	micros := timings.Total().Seconds() * 1e6 / float64(steps)
	_, err = fmt.Fprintf(out, "%vprofile: %.2f µs a step over %d steps; measured: %.2f µs; difference: %+.1f%%\n",
		timings, micros, steps, measuredMicros, 100*(micros/measuredMicros-1))
	return err
}
