package main

import (
	"fmt"
	"io"
	"os"
)

var commands = []struct {
	name, arguments, purpose string
	run                      func(out io.Writer, args []string) error
}{
	{"view", "DUMP [PAGE]", "make a web page from a dump's JSON or folder", view},
	{"inspect", "FILE", "list the tensors in a safetensors, GGUF, npy, npz or IDX file", inspect},
	{"devices", "", "list the devices, and say what is missing for each vendor", listDevices},
	{"check", "[-every N] [DEVICE]", "run the conformance suite on a device, and print a report", check},
}

func main() {
	for _, c := range commands {
		if len(os.Args) > 1 && os.Args[1] == c.name {
			if err := c.run(os.Stdout, os.Args[2:]); err != nil {
				fmt.Fprintf(os.Stderr, "weft %s: %v\n", c.name, err)
				os.Exit(1)
			}
			return
		}
	}
	fmt.Fprintln(os.Stderr, "usage:")
	for _, c := range commands {
		fmt.Fprintf(os.Stderr, "  weft %-26s %s\n", c.name+" "+c.arguments, c.purpose)
	}
	os.Exit(2)
}
