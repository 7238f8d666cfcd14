package devices

import (
	"errors"
	"fmt"
	"io"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/cuda"
	"github.com/weft/weft/exec/rocm"
	"github.com/weft/weft/exec/ze"
)

// Vendor is a kind of GPU.
type Vendor struct {
	Kind, Maker string
	// Count is 0 if the driver cannot say; opening the first card then says why.
	Count func() int
	// Untried means that its back end has not run on real hardware, so each card is checked before its first use.
	Untried bool
}

// Vendors are in the order that the default device is looked for.
var Vendors = []Vendor{
	{"cuda", "NVIDIA", cuda.Count, false},
	{"rocm", "AMD", rocm.Count, true},
	{"ze", "Intel", ze.Count, true},
}

// Names returns those of v's cards, or else the first, which cannot be opened.
func (v Vendor) Names() (names []string) {
	for number := range max(1, v.Count()) {
		names = append(names, nameOf(v.Kind, number))
	}
	return names
}

func nameOf(kind string, number int) string {
	if number == 0 {
		return kind
	}
	return fmt.Sprintf("%s:%d", kind, number)
}

var errIntegrated = errors.New("the GPU is part of the processor, so it is used only when asked for")

// best returns the first usable card, and otherwise says why each that is present is unusable and returns the CPU.
func best(vendors []Vendor, warnings io.Writer) (*exec.Device, error) {
	var problems []error
	for _, v := range vendors {
		for _, name := range v.Names() {
			d, err := open(name, false)
			if err == nil {
				return d, nil
			}
			if !errors.Is(err, card.ErrNoGPU) && !errors.Is(err, errIntegrated) {
				problems = append(problems, err)
				break // the others lack the same
			}
		}
	}
	for _, problem := range problems {
		_, _ = fmt.Fprintf(warnings, "weft: using the CPU, because the GPU is unusable: %v\n", problem)
	}
	return Open("cpu")
}
