package rocm

import (
	"fmt"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
)

// Dry wraps a host back end so that each program is also planned for both widths of wavefront, with
// rocBLAS and without, and its kernels collected as card.Collector describes, in files named *.32 and *.64.
func Dry(open func() (exec.Backend, error)) (exec.Backend, error) {
	backend, err := open()
	if err != nil {
		return nil, err
	}
	for _, architecture := range []string{"gfx1100", "gfx90a"} {
		tools, err := Toolchain(architecture)
		if err != nil {
			return nil, err
		}
		if tools.Compiler, err = card.Collector(fmt.Sprint(".", tools.Target.Warp)); err != nil {
			return nil, err
		}
		alone := tools
		alone.Library = nil
		backend = card.Dry(card.Dry(backend, architecture, alone), architecture, tools)
	}
	return backend, nil
}
