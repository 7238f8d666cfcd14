package intel

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/kernels/gpu"
)

// The device named opencl fills the folder.
func TestKernelsCompileToMachineCode(t *testing.T) {
	folder := os.Getenv("WEFT_TEST_KERNELS")
	if folder == "" {
		t.Skip("WEFT_TEST_KERNELS does not name a folder of kernels; .ci/intel makes one")
	}
	// Machine code for a card with no 64-bit arithmetic takes the longest. With -short, those two
	// families each make it of half their kernels, whose names are hashes, and only SPIR-V of the rest.
	for _, family := range []struct {
		device  string
		dialect *gpu.Dialect
		half    string
	}{{"tgllp", gpu.OpenCLWithoutDouble, "0-7"}, {"dg2", gpu.OpenCLWithoutDouble, "89a-f"}, {"pvc", gpu.OpenCL, ""}} {
		t.Run(family.device, func(t *testing.T) {
			t.Parallel()
			compileAll := func(start, product string, flags ...string) {
				kernels := read(t, filepath.Join(folder, start+"*."+family.device+".cl"))
				t.Logf("%d kernels %s", len(kernels), flags)
				const batch = 100 // ocloc takes as long to start as to compile three kernels
				for some := range slices.Chunk(kernels, batch) {
					source, _ := family.dialect.Batch(some)
					compile(t, source, len(some), product, append(flags, "-device", family.device))
				}
			}
			if !testing.Short() || family.half == "" {
				compileAll("", "batch")
				return
			}
			compileAll("["+family.half+"]", "batch")
			compileAll("[^"+family.half+"]", "batch.spv", "-spv_only")
		})
	}
}

func read(t *testing.T, pattern string) (kernels []gpu.Kernel) {
	files, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		kernels = append(kernels, gpu.Kernel{Source: string(source)})
		for _, declared := range localBytes.FindAllStringSubmatch(string(source), -1) {
			size, _ := strconv.Atoi(declared[1])
			require.LessOrEqual(t, size, 64<<10, "bytes of local memory in %s", file)
		}
	}
	return kernels
}

var localBytes = regexp.MustCompile(`local u8 shared\[(\d+)\]`)

func compile(t *testing.T, source string, kernels int, product string, flags []string) {
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "batch.cl"), []byte(source), 0o600))
	cmd := exec.CommandContext(t.Context(), "ocloc", "compile", "-file", "batch.cl", "-output", "batch", "-output_no_suffix",
		"-options", "-cl-std=CL2.0 -cl-fp32-correctly-rounded-divide-sqrt -cl-intel-greater-than-4GB-buffer-required")
	cmd.Dir, cmd.Args = folder, append(cmd.Args, flags...)
	log, err := cmd.CombinedOutput()
	require.NoError(t, err, "%.4000s", log)
	binary, err := os.ReadFile(filepath.Join(folder, product))
	require.NoError(t, err)
	require.True(t, bytes.Contains(binary, fmt.Appendf(nil, "weft%d_", kernels-1)), "the binary names the last kernel")
}
