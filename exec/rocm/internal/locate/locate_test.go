package locate

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/dynlib/abitest"
)

// Names that no installed library has.
var fakes = []release{{hip: "libweftfakehip.so.7"}, {hip: "libweftfakehip.so.6"}}

func TestFind(t *testing.T) {
	root, conda := t.TempDir(), t.TempDir()
	t.Setenv("ROCM_PATH", root)
	t.Setenv("CONDA_PREFIX", conda)
	abitest.BuildLibrary(t, filepath.Join(root, "lib", "libweftother.so"), "")
	_, err := find(fakes)
	assert.ErrorContains(t, err, "was not found: install the package rocm-hip-runtime")

	require.NoError(t, os.WriteFile(filepath.Join(root, "lib", fakes[0].hip), []byte("damaged"), 0o600))
	_, err = find(fakes)
	assert.ErrorContains(t, err, "did not load ("+root)

	abitest.BuildLibrary(t, filepath.Join(conda, "lib", fakes[0].hip), "")
	abitest.BuildLibrary(t, filepath.Join(root, "lib", fakes[1].hip), "")
	found, err := find(fakes)
	require.NoError(t, err)
	assert.Equal(t, fakes[1], found.release, "ROCM_PATH comes before a newer release elsewhere")
	assert.Equal(t, filepath.Join(root, "lib"), found.folder)
}
