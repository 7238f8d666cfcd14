package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/weft/weft/exec/devices"
)

// printTimeline takes one step apart, kernel by kernel.
func printTimeline(out io.Writer, step func() error) error {
	device, err := devices.Default()
	if err != nil {
		return err
	}
	spans, err := device.Timeline(step)
	if err != nil {
		return err
	}
	var table strings.Builder
	var total time.Duration
	for _, s := range spans {
		total += s.Added
		fmt.Fprintf(&table, "  %+9.2f = %9.2f µs %7d blocks  %s\n", s.Added.Seconds()*1e6, total.Seconds()*1e6, s.Blocks, s.Name)
	}
	_, err = io.WriteString(out, table.String())
	return err
}
