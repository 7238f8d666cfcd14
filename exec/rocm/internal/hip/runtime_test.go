package hip

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/rocm/internal/locate"
)

// The real library needs no card to show that it has every function.
func TestLibraryHasTheFunctions(t *testing.T) {
	if _, err := locate.HIP(); err != nil {
		t.Skip(err)
	}
	require.NoError(t, bind())
	if err := Init(); err != nil {
		assert.ErrorIs(t, err, card.ErrNoGPU)
	}
	assert.Contains(t, describe(2), "hipErrorOutOfMemory")
}
