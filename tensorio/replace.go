package tensorio

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"

	"github.com/weft/weft/internal/lru"
)

var temporaryName = regexp.MustCompile(`^\.weft-[A-Z2-7]{26,}\.tmp$`)

// replaceFile makes what write produces the content of path. If it fails, or the
// process or the machine dies, path keeps its old content.
func replaceFile(path string, write func(io.Writer) error) error {
	old, _ := os.Stat(path) // nil for a new file
	if path == "" || old != nil && !old.Mode().IsRegular() {
		return about(path, errNotAFile)
	}
	folder := filepath.Dir(path)
	sweep(folder)
	temporary := filepath.Join(folder, ".weft-"+rand.Text()+".tmp")
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return about(path, about("cannot create a file in "+folder, errors.Unwrap(err)))
	}
	defer claim(temporary)()
	if old != nil {
		_ = file.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	if err = errors.Join(fill(file, write), file.Close()); err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		_ = os.Remove(temporary) // or else a later sweep does
		return about(path, err)
	}
	syncFolder(folder)
	return nil
}

func fill(file *os.File, write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(file, 64<<10)
	if err := write(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	return file.Sync()
}

// syncFolder makes a rename last through a power cut, on the systems that can.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		closeInput(folder)
	}
}

// writesUntilSweep spaces out the sweeps of a large folder, so that filling one takes linear time.
var writesUntilSweep = lru.New[atomic.Int64](64)

const entriesSweptPerWrite = 256

// sweep removes the temporary files that dead writers left in a folder, whatever they were writing.
func sweep(folder string) {
	countdown := writesUntilSweep.Slot([]byte(folder))
	if countdown.Add(-1) > 0 {
		return
	}
	entries, _ := os.ReadDir(folder) // the write reports a bad folder
	countdown.Store(int64(len(entries) / entriesSweptPerWrite))
	for _, entry := range entries {
		if !temporaryName.MatchString(entry.Name()) || !entry.Type().IsRegular() {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		if info, err := entry.Info(); err == nil && abandoned(path, info) {
			_ = os.Remove(path) // another process may have been first
		}
	}
}
