//go:build !linux && !darwin

package tensorio

import (
	"io/fs"
	"time"
)

func claim(string) (release func()) { return func() {} }

// abandoned goes by age, for want of locks. Windows also refuses to remove a file that is open.
func abandoned(_ string, info fs.FileInfo) bool { return time.Since(info.ModTime()) > 10*time.Minute }
