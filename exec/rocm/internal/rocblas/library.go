package rocblas

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/rocm/internal/locate"
	"github.com/weft/weft/internal/dynlib"
)

var (
	functions      dynlib.Table
	statusToString = functions.Func("rocblas_status_to_string")
)

const statusMemoryError = 5

//go:uintptrescapes
func call(f *dynlib.Func, args ...uintptr) error {
	switch status := int32(f.Call(args...)); status {
	case 0:
		return nil
	case statusMemoryError:
		return fmt.Errorf("%s: %w", f.Name, exec.ErrOutOfMemory)
	default:
		return fmt.Errorf("%s: %s", f.Name, dynlib.GoString(statusToString.Call(uintptr(status))))
	}
}

// Load loads rocBLAS, once.
func Load() error { return load() }

var load = sync.OnceValue(func() error {
	lib, err := locate.RocBLAS()
	if err != nil {
		return err
	}
	return functions.Bind(lib)
})

var mappedLibrary = regexp.MustCompile(`(?m) (/.*)/librocblas\.so[.\d]*$`)

// Supports returns an error if rocBLAS is seen to have no kernels for an architecture. It would
// end the process at the first product. The kernels are in files, which are looked for as it does.
func Supports(architecture string) error {
	if folder := os.Getenv("ROCBLAS_TENSILE_LIBPATH"); folder != "" {
		return hasKernels(folder, architecture)
	}
	mapped, _ := os.ReadFile("/proc/self/maps") // with nothing to see, there is nothing to object to
	if match := mappedLibrary.FindSubmatch(mapped); match != nil {
		return hasKernels(filepath.Join(string(match[1]), "rocblas", "library"), architecture)
	}
	return nil
}

func hasKernels(folder, architecture string) error {
	processor, _, _ := strings.Cut(architecture, ":")
	files, _ := os.ReadDir(folder)
	if len(files) == 0 || slices.ContainsFunc(files, func(f os.DirEntry) bool { return strings.Contains(f.Name(), processor) }) {
		return nil
	}
	return fmt.Errorf("rocBLAS has no kernels for %s in %s", processor, folder)
}
