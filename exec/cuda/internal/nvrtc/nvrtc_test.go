package nvrtc_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/cuda/internal/cudatest"
)

const source = `extern "C" __global__ void NAME(float* x) { x[threadIdx.x] = expf(x[0]); }`

func TestCompilesCubinsConcurrently(t *testing.T) {
	compiler := cudatest.Compiler(t)
	major, _ := compiler.Version()
	assert.Contains(t, []int{12, 13}, major)
	var group sync.WaitGroup
	for _, capability := range []int{75, 80, 86, 89, 90, 90} {
		group.Go(func() {
			name := fmt.Sprint("kernel", capability)
			image, err := compiler.Compile(source, "test.cu", capability, "-DNAME="+name)
			if !assert.NoError(t, err) {
				return
			}
			// debug/elf refuses the version number in CUDA 12's images.
			assert.True(t, bytes.HasPrefix(image, []byte(elf.ELFMAG)))
			assert.True(t, bytes.Contains(image, []byte(".text."+name+"\x00")))
		})
	}
	group.Wait()
}

func TestNewerCardsCompile(t *testing.T) {
	compiler := cudatest.Compiler(t)
	for _, capability := range []int{100, 103, 110, 120, 121} {
		_, err := compiler.Compile(source, "test.cu", capability)
		assert.NoError(t, err)
	}
}

func TestUnknownCardGetsPTX(t *testing.T) {
	image, err := cudatest.Compiler(t).Compile(source, "test.cu", 99)
	require.NoError(t, err)
	assert.Contains(t, string(image), ".target sm_90\n")
	assert.Equal(t, len(image)-1, slices.Index(image, 0), "the driver needs a terminating NUL")
}

func TestErrors(t *testing.T) {
	compiler := cudatest.Compiler(t)
	_, err := compiler.Compile(source, "test.cu", 35)
	assert.ErrorContains(t, err, "(compute capability 3.5) is too old")
	_, err = compiler.Compile("\n__global__ void f() { missing(); }", "bad.cu", 90)
	assert.ErrorContains(t, err, "=sm_90a")
	assert.ErrorContains(t, err, `bad.cu(2): error: identifier "missing" is undefined`)
	_, err = compiler.Compile(source, "test.cu", 90, "--no-such-option")
	assert.ErrorContains(t, err, "--no-such-option")
}
