package tensorio

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writing(text string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
}

func TestAWriteRemovesOnlyAbandonedFiles(t *testing.T) {
	folder := t.TempDir()
	stale, users := filepath.Join(folder, ".weft-"+strings.Repeat("A", 26)+".tmp"), filepath.Join(folder, ".weft-notes.tmp")
	for _, path := range []string{stale, users} {
		require.NoError(t, os.WriteFile(path, []byte("part"), 0o600))
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)))
	}
	// The inner write sweeps while the outer one's temporary file is in use.
	require.NoError(t, replaceFile(filepath.Join(folder, "outer"), func(w io.Writer) error {
		return errors.Join(writing(strings.Repeat("x", 1<<20))(w), replaceFile(filepath.Join(folder, "inner"), writing("y")))
	}))
	assert.NoFileExists(t, stale)
	assert.FileExists(t, users)
}

func TestConcurrentWritersLeaveOneWholeFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	var writers sync.WaitGroup
	for _, letter := range "abcd" {
		writers.Go(func() {
			for range 5 {
				assert.NoError(t, replaceFile(path, writing(strings.Repeat(string(letter), 1<<17))))
			}
		})
	}
	writers.Wait()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, 1<<17, strings.Count(string(content), string(content[0])))
}

func TestAReplacedFileKeepsItsMode(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no modes")
	}
	path := filepath.Join(t.TempDir(), "a")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, replaceFile(path, writing("new")))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
}
