//go:build !nogpu && (amd64 || arm64)

package dynlib

import (
	"fmt"
	"syscall"
)

func open(name string) (uintptr, error) {
	handle, err := syscall.LoadLibrary(name)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	return uintptr(handle), nil
}

func lookup(handle uintptr, name string) (uintptr, error) {
	return syscall.GetProcAddress(syscall.Handle(handle), name)
}

func call(addr uintptr, args []uintptr) uintptr {
	result, _, _ := syscall.SyscallN(addr, args...)
	return result
}

func newCallback(f func(uintptr) uintptr) uintptr { return syscall.NewCallback(f) }
