package output

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNothingIsOverwrittenOrLeftBehind(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("text", nil, 0o600))
	require.NoError(t, os.Symlink("text", "link"))
	check := func(a, b string) error { return Check(File{"-data", "text"}, File{"-a", a}, File{"-b", b}) }
	assert.NoError(t, check("", ""))
	assert.NoError(t, check("new", "other"))
	assert.ErrorContains(t, check("", "link"), "-data and -b both name link")
	assert.ErrorContains(t, check("new", "./new"), "-a and -b both name")
	assert.ErrorContains(t, check("absent/new", ""), "-a absent/new: cannot create a file in absent")
	assert.ErrorContains(t, check(".", ""), "is a folder")
	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	assert.Len(t, entries, 2)
}
