package nvrtc_test

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/cuda/internal/cudatest"
)

// A handler that has lost its flags ends the process here.
func TestAProgramStillGetsItsSignals(t *testing.T) {
	received := make(chan os.Signal, 1)
	signal.Notify(received, syscall.SIGINT, syscall.SIGTERM)
	defer signal.Stop(received)
	_, err := cudatest.Compiler(t).Compile(`extern "C" __global__ void nothing() {}`, "nothing", 90)
	require.NoError(t, err)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for _, s := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		require.NoError(t, syscall.Tgkill(os.Getpid(), syscall.Gettid(), s))
		require.Equal(t, s, <-received)
	}
}
