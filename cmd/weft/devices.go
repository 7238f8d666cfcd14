package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/weft/weft/exec/cuda"
	"github.com/weft/weft/tensor"
)

// listDevices opens each device, so that one that is unusable says why.
func listDevices(out io.Writer, args []string) error {
	if len(args) > 0 {
		return errors.New("it takes no arguments")
	}
	names := []string{"cpu", "cuda"}
	for number := 1; number < cuda.Count(); number++ {
		names = append(names, fmt.Sprint("cuda:", number))
	}
	var rows strings.Builder
	for _, name := range names {
		if d, err := tensor.OpenDevice(name); err != nil {
			fmt.Fprintf(&rows, "%s\tunavailable: %v\n", name, errors.Unwrap(err))
		} else {
			fmt.Fprintf(&rows, "%s\t%s\n", name, d.Describe())
		}
	}
	chosen, err := tensor.DefaultDevice()
	if err == nil {
		fmt.Fprintf(&rows, "the default is %v\n", chosen)
	}
	return errors.Join(writeTable(out, rows.String()), err)
}
