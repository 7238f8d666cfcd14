//go:build linux || darwin

package tensorio

import (
	"io/fs"
	"os"
	"syscall"
	"time"
)

// claim marks a temporary file as in use until release is called or the process dies.
func claim(path string) (release func()) {
	release, _ = tryLock(path) // where there are no locks, nothing is abandoned either
	return release
}

func abandoned(path string, info fs.FileInfo) bool {
	if info.Size() == 0 && time.Since(info.ModTime()) < time.Minute {
		return false // its writer may be about to claim it
	}
	release, locked := tryLock(path)
	release()
	return locked
}

func tryLock(path string) (release func(), locked bool) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return func() {}, false
	}
	return func() { closeInput(file) }, syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
}
