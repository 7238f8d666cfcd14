package hipcuda

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/rocm"
	"github.com/weft/weft/kernels/gpu"
)

// This test uses AMD's compiler, and not the stand-in. The device named hip fills the folder.
func TestKernelsCompileToMachineCode(t *testing.T) {
	collected := os.Getenv("WEFT_TEST_KERNELS")
	if collected == "" {
		t.Skip("WEFT_TEST_KERNELS does not name a folder of kernels; .ci/amd makes one")
	}
	for _, architecture := range []string{"gfx90a", "gfx942", "gfx1100"} {
		t.Run(architecture, func(t *testing.T) {
			tools, err := rocm.Toolchain(architecture)
			require.NoError(t, err)
			files, err := filepath.Glob(filepath.Join(collected, fmt.Sprint("*.", tools.Target.Warp)))
			require.NoError(t, err)
			require.NotEmpty(t, files)
			var kernels []gpu.Kernel
			for _, file := range files {
				source, err := os.ReadFile(file)
				require.NoError(t, err)
				kernels = append(kernels, gpu.Kernel{Source: string(source)})
			}
			const batch = 100
			for some := range slices.Chunk(kernels, batch) {
				source, _ := gpu.HIP.Batch(some)
				code, err := tools.Compiler.Compile(card.Source{Name: "batch", Text: source, Generated: true})
				require.NoError(t, err)
				require.True(t, bytes.Contains(code, []byte("amdgcn-amd-amdhsa--"+architecture)), "the code names its target")
				require.True(t, bytes.Contains(code, fmt.Appendf(nil, "weft%d_", len(some)-1)), "the code names the last kernel")
				require.True(t, bytes.Contains(code, append([]byte(".wavefront_size"), byte(tools.Target.Warp))), "the code is for the width that was planned")
			}
			t.Logf("%d kernels", len(kernels))
		})
	}
}
