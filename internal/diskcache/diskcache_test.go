package diskcache

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var key = KeyOf("source", "sm_90a")

func open(t *testing.T, folder string) Cache {
	t.Setenv("WEFT_CACHE", folder)
	return Default()
}

func has(c Cache, key Key) bool {
	_, ok := c.Get(key)
	return ok
}

func filesUnder(t *testing.T, folder string) (paths []string) {
	require.NoError(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestKeySeparatesParts(t *testing.T) {
	assert.NotEqual(t, KeyOf("ab", "c"), KeyOf("a", "bc"))
	assert.NotEqual(t, KeyOf("a"), KeyOf("a", ""))
}

func TestDefaultFolder(t *testing.T) {
	if base, err := os.UserCacheDir(); err == nil {
		assert.Equal(t, filepath.Join(base, "weft", "kernels"), open(t, "").folder)
	}
	folder := t.TempDir()
	t.Chdir(folder)
	off := open(t, "off")
	off.Put(key, []byte("code"))
	assert.False(t, has(off, key))
	assert.Empty(t, filesUnder(t, folder))
}

func TestDamagedEntryIsAMissAndIsReplaced(t *testing.T) {
	c := open(t, t.TempDir())
	c.Put(key, []byte("code"))
	whole, err := os.ReadFile(c.path(key))
	require.NoError(t, err)
	for i := range whole {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{whole[:i], flipped} {
			require.NoError(t, os.WriteFile(c.path(key), damaged, 0o600))
			assert.False(t, has(c, key))
		}
	}
	c.Put(key, []byte("code"))
	data, _ := c.Get(key)
	assert.Equal(t, "code", string(data))

	other := key
	other[1]++
	require.NoError(t, os.Rename(c.path(key), c.path(other)))
	assert.False(t, has(c, other))
}

func TestTwoProcessesWriteOneKey(t *testing.T) {
	const size = 1 << 18
	checkWhole := func(c Cache) {
		data, ok := c.Get(key)
		require.True(t, ok)
		require.Equal(t, size, bytes.Count(data, data[:1]))
	}
	if letter := os.Getenv("WEFT_TEST_WRITER"); letter != "" {
		for range 50 {
			Default().Put(key, bytes.Repeat([]byte(letter), size))
			checkWhole(Default())
		}
		return
	}
	c := open(t, t.TempDir())
	var writers []*exec.Cmd
	for _, letter := range []string{"a", "b"} {
		writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		writer.Env = append(os.Environ(), "WEFT_TEST_WRITER="+letter)
		writer.Stdout = new(bytes.Buffer)
		require.NoError(t, writer.Start())
		writers = append(writers, writer)
	}
	for _, writer := range writers {
		assert.NoError(t, writer.Wait(), "%s", writer.Stdout)
	}
	checkWhole(c)
	assert.Equal(t, []string{c.path(key)}, filesUnder(t, c.folder))
}

func TestMissingFolderIsMade(t *testing.T) {
	c := open(t, filepath.Join(t.TempDir(), "not", "there"))
	assert.False(t, has(c, key))
	c.Put(key, []byte("code"))
	assert.True(t, has(c, key))
}

func TestFolderThatCannotBeMade(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	c := open(t, file)
	c.Put(key, []byte("code"))
	assert.False(t, has(c, key))
}

func TestReadOnlyFolderStillServes(t *testing.T) {
	if os.Geteuid() <= 0 {
		t.Skip("a folder's mode binds neither root nor Windows")
	}
	c := open(t, t.TempDir())
	c.Put(key, []byte("old"))
	shard := filepath.Dir(c.path(key))
	require.NoError(t, os.Chmod(shard, 0o500))
	c.Put(key, []byte("new"))
	data, _ := c.Get(key)
	assert.Equal(t, "old", string(data))
	require.NoError(t, os.Chmod(shard, 0o700))
}

func TestEvictsTheLongestUnused(t *testing.T) {
	c := Cache{t.TempDir(), 3 * blockSize * shards}
	keys := []Key{{0, 0}, {0, 1}, {0, 2}, {0, 3}} // of one shard
	for i, key := range keys[:3] {
		c.Put(key, nil)
		require.NoError(t, os.Chtimes(c.path(key), time.Time{}, time.Unix(int64(1000+i), 0)))
	}
	foreign := filepath.Join(filepath.Dir(c.path(keys[0])), "notes.txt")
	require.NoError(t, os.WriteFile(foreign, make([]byte, 10*blockSize), 0o600))
	require.True(t, has(c, keys[0]))
	c.Put(keys[3], nil)
	assert.ElementsMatch(t, []string{c.path(keys[0]), c.path(keys[2]), c.path(keys[3]), foreign}, filesUnder(t, c.folder))
}

func TestStaysWithinItsLimit(t *testing.T) {
	c := Cache{t.TempDir(), 2 * blockSize * shards}
	for i := range 500 {
		c.Put(KeyOf(strconv.Itoa(i)), make([]byte, blockSize/2))
	}
	c.Put(key, make([]byte, c.limit))
	assert.False(t, has(c, key))
	assert.Len(t, filesUnder(t, c.folder), 2*shards)
}
