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
	for device, dialect := range map[string]*gpu.Dialect{"tgllp": gpu.OpenCLWithoutDouble, "dg2": gpu.OpenCLWithoutDouble, "pvc": gpu.OpenCL} {
		t.Run(device, func(t *testing.T) {
			t.Parallel()
			kernels := read(t, filepath.Join(folder, "*."+device+".cl"))
			t.Logf("%d kernels", len(kernels))
			const batch = 100 // ocloc takes as long to start as to compile three kernels
			for some := range slices.Chunk(kernels, batch) {
				source, _ := dialect.Batch(some)
				compile(t, source, device, len(some))
			}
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

func compile(t *testing.T, source, device string, kernels int) {
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "batch.cl"), []byte(source), 0o600))
	cmd := exec.CommandContext(t.Context(), "ocloc", "compile", "-file", "batch.cl", "-device", device, "-output", "batch", "-output_no_suffix",
		"-options", "-cl-std=CL2.0 -cl-fp32-correctly-rounded-divide-sqrt -cl-intel-greater-than-4GB-buffer-required")
	cmd.Dir = folder
	log, err := cmd.CombinedOutput()
	require.NoError(t, err, "%.4000s", log)
	binary, err := os.ReadFile(filepath.Join(folder, "batch"))
	require.NoError(t, err)
	require.True(t, bytes.Contains(binary, fmt.Appendf(nil, "weft%d_", kernels-1)), "the binary names the last kernel")
}
