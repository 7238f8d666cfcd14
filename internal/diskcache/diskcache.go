package diskcache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

const (
	defaultLimit = 256 << 20
	// Keys spread evenly over this many folders, each bounded on its own, so that a Put lists only a
	// small part of the cache.
	shards    = 32
	blockSize = 4096 // the least that a file takes on disk
)

// Key names an entry.
type Key [sha256.Size]byte

// KeyOf hashes all that determines an entry: the source, the compiler's version, the target and the options.
func KeyOf(parts ...string) Key {
	hash := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(hash, "%d:%s", len(part), part) // a hash's Write cannot fail
	}
	return Key(hash.Sum(nil))
}

// Cache is a folder of entries. The zero Cache holds nothing.
type Cache struct {
	folder string
	limit  int64
}

// Default returns the cache in the folder that WEFT_CACHE names, or else in "weft" in the user's
// cache folder. WEFT_CACHE=off turns it off. It holds at most 256 MiB, in entries of under 8 MiB.
func Default() Cache {
	folder := os.Getenv("WEFT_CACHE")
	switch folder {
	case "off":
		return Cache{}
	case "":
		base, err := os.UserCacheDir()
		if err != nil {
			return Cache{}
		}
		folder = filepath.Join(base, "weft")
	}
	return Cache{filepath.Join(folder, "kernels"), defaultLimit}
}

func (c Cache) path(key Key) string {
	return filepath.Join(c.folder, fmt.Sprintf("%02x", key[0]%shards), hex.EncodeToString(key[:]))
}

// checksum covers the key too, so that an entry under the wrong name is a miss.
func checksum(key Key, data []byte) []byte {
	sum := sha256.Sum256(slices.Concat(key[:], data))
	return sum[:]
}

// Get returns the entry for key, if there is a whole one.
func (c Cache) Get(key Key) ([]byte, bool) {
	if c.folder == "" {
		return nil, false
	}
	path := c.path(key)
	file, err := os.ReadFile(path)
	if err != nil || len(file) < sha256.Size {
		return nil, false
	}
	sum, data := file[:sha256.Size], file[sha256.Size:]
	if !bytes.Equal(sum, checksum(key, data)) {
		return nil, false
	}
	_ = os.Chtimes(path, time.Time{}, time.Now()) // marks it as used, unless the cache is read-only
	return data, true
}

// Put stores data under key if it can, and evicts the entries unused for longest to make room.
func (c Cache) Put(key Key, data []byte) {
	room := c.limit/shards - onDisk(int64(sha256.Size+len(data)))
	if room < 0 {
		return
	}
	path := c.path(key)
	evict(filepath.Dir(path), room)
	_ = writeAtomically(path, append(checksum(key, data), data...))
}

func onDisk(size int64) int64 { return (size/blockSize + 1) * blockSize }

// writeAtomically does not sync: after a crash, the checksum finds a torn entry.
func writeAtomically(path string, data []byte) error {
	folder, name := filepath.Split(path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(folder, name+".*")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// ownName matches entries, and the temporary files that a killed writer leaves.
var ownName = regexp.MustCompile(`^[0-9a-f]{64}(\.\d+)?$`)

// evict keeps the most recently used entries of a shard that fit in room bytes.
func evict(shard string, room int64) {
	entries, _ := os.ReadDir(shard) // a missing shard has nothing to evict
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && ownName.MatchString(entry.Name()) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, file := range files {
		if room -= onDisk(file.Size()); room < 0 {
			_ = os.Remove(filepath.Join(shard, file.Name())) // another process may have been first
		}
	}
}
