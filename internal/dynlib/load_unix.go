//go:build !nogpu && (linux || darwin) && !android && !ios && (amd64 || arm64)

package dynlib

import "github.com/ebitengine/purego"

func open(name string) (uintptr, error) {
	return purego.Dlopen(name, purego.RTLD_LAZY|purego.RTLD_LOCAL)
}

func lookup(handle uintptr, name string) (uintptr, error) {
	return purego.Dlsym(handle, name)
}

func call(addr uintptr, args []uintptr) uintptr {
	result, _, _ := purego.SyscallN(addr, args...)
	return result
}

func newCallback(f func(uintptr) uintptr) uintptr { return purego.NewCallback(f) }
