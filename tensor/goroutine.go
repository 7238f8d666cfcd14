package tensor

import (
	"bytes"
	"runtime"
)

// goroutineName returns the start of a stack dump, such as "goroutine 7". Go has no other way to tell.
func goroutineName() string {
	var dump [32]byte
	name, _, _ := bytes.Cut(dump[:runtime.Stack(dump[:], false)], []byte(" ["))
	return string(name)
}
