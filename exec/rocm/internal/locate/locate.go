package locate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/internal/dynlib"
)

// KernelDriver is the file that Linux has when it has found an AMD GPU that can compute.
const KernelDriver = "/dev/kfd"

// release is the file names of one major version of ROCm.
type release struct{ hip, hiprtc, rocblas string }

var releases = []release{
	{"libamdhip64.so.7", "libhiprtc.so.7", "librocblas.so.5"},
	{"libamdhip64.so.6", "libhiprtc.so.6", "librocblas.so.4"},
}

// folders lists where libraries may be, best first. The first is empty, for the loader's path.
func folders() []string {
	installed, _ := filepath.Glob("/opt/rocm-*") // fails only on a malformed pattern
	slices.Reverse(installed)
	found := []string{""}
	for _, root := range slices.Concat([]string{os.Getenv("ROCM_PATH"), "/opt/rocm"}, installed, []string{os.Getenv("CONDA_PREFIX")}) {
		if root != "" {
			found = append(found, filepath.Join(root, "lib"))
		}
	}
	return found
}

// installation is the HIP runtime that was loaded, and where from.
type installation struct {
	release
	folder  string
	runtime *dynlib.Library
}

var installed = sync.OnceValues(func() (installation, error) { return find(releases) })

func find(releases []release) (installation, error) {
	var broken error
	for _, folder := range folders() {
		for _, r := range releases {
			lib, err := open(r.hip, folder)
			if err == nil {
				return installation{r, folder, lib}, nil
			}
			if errors.Is(err, dynlib.ErrUnsupported) {
				return installation{}, fmt.Errorf("%w: %w", card.ErrNoGPU, err)
			}
			if !errors.Is(err, errNotFound) {
				broken = err
			}
		}
	}
	err := missing("the HIP runtime", "libamdhip64.so.7 or .6", "rocm-hip-runtime", broken)
	if _, absent := os.Stat(KernelDriver); absent != nil {
		return installation{}, fmt.Errorf("%w: %w", card.ErrNoGPU, err)
	}
	return installation{}, fmt.Errorf("an AMD GPU is present but %w", err)
}

var errNotFound = errors.New("not found")

// open returns errNotFound unless it loads the file, or sees one that does not load.
func open(file string, folders ...string) (*dynlib.Library, error) {
	failure := errNotFound
	for _, folder := range folders {
		path := filepath.Join(folder, file)
		lib, err := dynlib.Open(path)
		if err == nil || errors.Is(err, dynlib.ErrUnsupported) {
			return lib, err
		}
		if _, absent := os.Stat(path); folder != "" && absent == nil {
			failure = err
		}
	}
	return nil, failure
}

func missing(title, file, packageName string, cause error) error {
	problem := "was not found"
	if cause != nil && !errors.Is(cause, errNotFound) {
		problem = fmt.Sprintf("did not load (%s)", strings.Join(strings.Fields(cause.Error()), " "))
	}
	return fmt.Errorf("%s (%s) %s: install the package %s of ROCm 6 or 7, or set ROCM_PATH to an installation", title, file, problem, packageName)
}

// HIP loads the runtime. If there is neither one nor a card, the error is card.ErrNoGPU.
func HIP() (*dynlib.Library, error) {
	i, err := installed()
	return i.runtime, err
}

// HIPRTC loads the run-time compiler.
func HIPRTC() (*dynlib.Library, error) {
	return companion("hipRTC", "rocm-hip-runtime", func(r release) string { return r.hiprtc })
}

// RocBLAS loads rocBLAS.
func RocBLAS() (*dynlib.Library, error) {
	return companion("rocBLAS", "rocblas", func(r release) string { return r.rocblas })
}

func companion(title, packageName string, file func(release) string) (*dynlib.Library, error) {
	i, err := installed()
	if err != nil {
		return nil, err
	}
	lib, err := open(file(i.release), append([]string{i.folder}, folders()...)...)
	if err != nil {
		return nil, missing(title, file(i.release), packageName, err)
	}
	return lib, nil
}
