package rocm

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/card"
)

func TestUnknownModesAreRefused(t *testing.T) {
	_, err := parseModes("atomics,fast")
	assert.ErrorContains(t, err, `WEFT_ROCBLAS has "fast"`)
}

func TestModesAreSetAndRead(t *testing.T) {
	if !strings.HasPrefix(os.Getenv("WEFT_DEVICE"), "rocm") {
		t.Skip("WEFT_DEVICE does not name an AMD GPU")
	}
	for setting, want := range map[string]string{
		"":                       "atomics mode 0, math mode 0, performance metric 0",
		"device-efficiency":      "atomics mode 0, math mode 0, performance metric 1",
		"atomics, cu-efficiency": "atomics mode 1, math mode 0, performance metric 2",
	} {
		t.Setenv("WEFT_ROCBLAS", setting)
		backend, err := Open(0)
		require.NoError(t, err)
		d := backend.(*card.Device)
		status, err := d.LibraryStatus()
		require.NoError(t, d.Close())
		if err != nil && strings.Contains(err.Error(), "was not found") {
			t.Skip(err)
		}
		require.NoError(t, err)
		assert.Contains(t, status, "pointer mode 0, "+want)
	}
}
