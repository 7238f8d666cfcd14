package main

import (
	"slices"
	"time"
)

// microsecondsPerStep is the median wall time of seven batches of back-to-back
// steps, each about 0.1 s long, after three steps to warm up, as in peers/run.py.
func microsecondsPerStep(step, sync func() error) (float64, error) {
	var err error
	call := func(f func() error) {
		if err == nil {
			err = f()
		}
	}
	batch := func(n int) float64 {
		call(sync)
		start := time.Now()
		for i := 0; i < n && err == nil; i++ {
			err = step()
		}
		call(sync)
		return max(time.Since(start).Seconds()/float64(n), 1e-9)
	}
	for range 3 {
		call(step)
	}
	n := max(3, int(0.1/batch(5)))
	seconds := make([]float64, 7)
	for i := range seconds {
		seconds[i] = batch(n)
	}
	slices.Sort(seconds)
	return 1e6 * seconds[len(seconds)/2], err
}
