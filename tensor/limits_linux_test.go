//go:build !race

// The race detector reserves more address space than any limit allows.

package tensor_test

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/tensor"
)

// With no limit of Weft's, the system refuses memory that the machine has, which Go would not survive.
func TestWhatTheSystemWouldRefuseIsAnError(t *testing.T) {
	if os.Getenv("WEFT_TEST_CONFINED") == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "WEFT_TEST_CONFINED=1", "WEFT_DEVICE=cpu", "GOMAXPROCS=2", "MALLOC_ARENA_MAX=1")
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return
	}
	const room = 512 << 20
	statm, err := os.ReadFile("/proc/self/statm")
	require.NoError(t, err)
	var pages uint64
	_, err = fmt.Sscan(string(statm), &pages)
	require.NoError(t, err)
	space := pages*uint64(os.Getpagesize()) + room
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: space, Max: space}))

	bytes := evaluated(t, tensor.Full(tensor.Uint8, 1, room/8))
	err = tensor.Eval(tensor.Ones(room / 2).Neg())
	assert.ErrorIs(t, err, tensor.ErrOutOfMemory)
	assert.ErrorContains(t, err, "to spare")
	_, err = tensor.Read[float64](bytes.BroadcastTo(2, room/8))
	assert.ErrorIs(t, err, tensor.ErrOutOfMemory)
	assertHolds(t, bytes.Max(), 1)
}
