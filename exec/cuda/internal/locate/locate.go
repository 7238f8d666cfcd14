package locate

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/internal/dynlib"
)

// The major versions of CUDA that the bindings work with.
const (
	OldestMajor = 12
	NewestMajor = 13
)

// Major returns the newest major version of CUDA that works with a driver of the given major
// version and a card of the given compute capability (90 for 9.0).
func Major(driverMajor, capability int) int {
	if capability < 75 { // CUDA 13 dropped the cards before Turing, though its first drivers run them
		return OldestMajor
	}
	return min(driverMajor, NewestMajor)
}

// Driver loads the CUDA driver's library.
func Driver() (*dynlib.Library, error) {
	name := "libcuda.so.1"
	if runtime.GOOS == "windows" {
		name = "nvcuda.dll"
	}
	lib, err := dynlib.Open(name)
	if err == nil {
		return lib, nil
	}
	if errors.Is(err, dynlib.ErrUnsupported) {
		return nil, fmt.Errorf("%w: %w", card.ErrNoGPU, err)
	}
	advice := fmt.Sprintf("%s did not load; install NVIDIA's driver, version 525 or later, or in a container "+
		"pass the GPU in (docker run --gpus all) (%v)", name, err)
	if _, err := os.Stat("/dev/nvidiactl"); err == nil {
		return nil, errors.New("an NVIDIA GPU is present but " + advice)
	}
	return nil, fmt.Errorf("%w: %s", card.ErrNoGPU, advice)
}

// NVRTC loads the run-time compiler, of CUDA major version newest or older.
func NVRTC(newest int) (*dynlib.Library, error) { return nvrtc.load(newest) }

// CublasLt loads cuBLASLt, of CUDA major version newest or older.
func CublasLt(newest int) (*dynlib.Library, error) { return cublasLt.load(newest) }

// A component is one library of the CUDA toolkit.
type component struct {
	title         string
	unix, windows fileNames
	wheel, conda  string // the packages that hold it
}

// fileNames holds formats that take CUDA's major version.
type fileNames struct {
	library string
	// companion matches a library that this one opens later by its bare name. Outside the loader's
	// path that works only if it is already loaded.
	companion string
}

var (
	nvrtc = component{
		title:   "NVRTC",
		unix:    fileNames{"libnvrtc.so.%d", "libnvrtc-builtins.so.%d.*"},
		windows: fileNames{"nvrtc64_%d0_0.dll", "nvrtc-builtins64_%d*.dll"},
		wheel:   "nvidia-cuda-nvrtc",
		conda:   "cuda-nvrtc",
	}
	cublasLt = component{
		title:   "cuBLASLt",
		unix:    fileNames{library: "libcublasLt.so.%d"},
		windows: fileNames{library: "cublasLt64_%d.dll"},
		wheel:   "nvidia-cublas",
		conda:   "libcublas",
	}
)

func (c component) names(goos string) fileNames {
	if goos == "windows" {
		return c.windows
	}
	return c.unix
}

func (c component) load(newest int) (*dynlib.Library, error) {
	newest = max(OldestMajor, min(newest, NewestMajor))
	names := c.names(runtime.GOOS)
	var broken error
	for major := newest; major >= OldestMajor; major-- {
		file := fmt.Sprintf(names.library, major)
		lib, err := dynlib.Open(file)
		if err == nil || errors.Is(err, dynlib.ErrUnsupported) {
			return lib, err
		}
		for _, folder := range folders(runtime.GOOS) {
			for _, path := range glob(folder, file) {
				if lib, err = dynlib.Open(path); err != nil {
					broken = err
					continue
				}
				if names.companion != "" {
					// If this fails, the library itself says what is missing when it needs it.
					_, _ = dynlib.Open(glob(folder, fmt.Sprintf(names.companion, major))...)
				}
				return lib, nil
			}
		}
	}
	return nil, c.missing(newest, broken)
}

// missing says how to install c, and why the copy that was found did not load, if there was one.
func (c component) missing(major int, broken error) error {
	wheel := fmt.Sprintf("'%s==%d.*'", c.wheel, major)
	if major == 12 {
		wheel = c.wheel + "-cu12"
	}
	problem := "was not found"
	if broken != nil {
		problem = fmt.Sprintf("did not load (%s)", strings.Join(strings.Fields(broken.Error()), " "))
	}
	return fmt.Errorf("%s (%s) %s: run `pip install %s` or `conda install -c conda-forge %s cuda-version=%d`, "+
		"or set CUDA_HOME to a CUDA %[6]d toolkit",
		c.title, fmt.Sprintf(c.names(runtime.GOOS).library, major), problem, wheel, c.conda, major)
}
