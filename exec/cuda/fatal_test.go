package cuda_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/tensor"
)

// The card is of no further use to the process, so the test runs in one of its own.
func TestAFaultIsReportedByEveryLaterCall(t *testing.T) {
	if !strings.HasPrefix(os.Getenv("WEFT_DEVICE"), "cuda") || os.Getenv("WEFT_TEST_HIPCUDA") != "" {
		t.Skip("WEFT_DEVICE does not name a real NVIDIA GPU")
	}
	if os.Getenv("CUDA_TEST_CHILD") == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
		child.Env = append(os.Environ(), "CUDA_TEST_CHILD=1")
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return
	}
	small, large := tensor.From([]float32{1, 2}), tensor.Ones(1<<20)
	double := tensor.Compile(func(_ *tensor.Tx, x *tensor.Tensor) *tensor.Tensor { return x.Add(x) })
	for range 3 {
		_, err := double.Run(large)
		require.NoError(t, err)
	}
	trap := tensor.Kernel{
		Name: "fail", Source: `extern "C" __global__ void fail(const float*, float*) { __trap(); }`, Grid: [3]int{1}, Block: [3]int{1}, Like: small,
	}
	read := func(x *tensor.Tensor) error {
		_, err := x.Bytes()
		return err
	}
	first := read(trap.Apply(small))
	_, replayed := double.Run(large)
	for _, err := range []error{first, replayed, read(large), read(small.Exp()), read(tensor.Ones(1 << 26).Sin()), small.Device().Synchronize()} {
		assert.ErrorIs(t, err, card.ErrFatal)
		assert.ErrorContains(t, err, "CUDA_ERROR_")
	}
}
