package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/devices"
)

// listDevices opens each device, so that one that is unusable says why.
func listDevices(out io.Writer, args []string) error {
	if len(args) > 0 {
		return errors.New("it takes no arguments")
	}
	var rows strings.Builder
	list := func(name string, v devices.Vendor) {
		d, err := devices.Open(name)
		if err != nil {
			fmt.Fprintf(&rows, "%s\tunavailable: %s\n", name, strings.ReplaceAll(errors.Unwrap(err).Error(), "\n", "\n\t"))
			return
		}
		fmt.Fprintf(&rows, "%s\t%s\n", name, strings.Join(describe(d), "\n\t"))
		if v.Untried {
			fmt.Fprintf(&rows, "\tit passed a brief check; Weft has not been tried on %s's cards, so please run `weft check %s`\n", v.Maker, name)
		}
	}
	list("cpu", devices.Vendor{})
	for _, v := range devices.Vendors {
		for _, name := range v.Names() {
			list(name, v)
		}
	}
	chosen, err := devices.Default()
	if err == nil {
		fmt.Fprintf(&rows, "the default is %v\n", chosen.Name())
	}
	return errors.Join(writeTable(out, rows.String()), err)
}

// describe returns a line for the hardware, and for a card those for its software.
func describe(d *exec.Device) []string {
	lines := []string{d.Backend().Describe()}
	c, ok := d.Backend().(*card.Device)
	if !ok {
		return lines
	}
	lines = append(lines, c.Config().Software+"; "+c.Config().Compiler.ID)
	if status, err := c.LibraryStatus(); err != nil {
		lines = append(lines, fmt.Sprintf("large matrix products will be slow: %v", err))
	} else if status != "" {
		lines = append(lines, status)
	}
	if c.Config().Integrated {
		lines = append(lines, "part of the processor, so used only when asked for")
	}
	return lines
}
