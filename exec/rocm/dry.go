package rocm

import (
	"fmt"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
)

// Dry wraps a host back end so that each program is also planned for both widths of wavefront, and its
// kernels collected as card.Collector describes, in files named *.32 and *.64. For the narrower
// it is also planned without rocBLAS, which changes only products, whose kernels hardly depend on the width.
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
		if backend = card.Dry(backend, architecture, tools); tools.Target.Warp == 32 {
			tools.Library = nil
			backend = card.Dry(backend, architecture, tools)
		}
	}
	return backend, nil
}
