package cuda

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/cuda/internal/cudatest"
)

// The stopwatch itself is run by tensor's tests of Profile.
func TestDelayKernelCompiles(t *testing.T) {
	_, err := cudatest.Compiler(t).Compile(delaySource.text, delaySource.name, 90, delaySource.options...)
	require.NoError(t, err)
}
