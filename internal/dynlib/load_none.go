//go:build nogpu || !(linux || darwin || windows) || android || ios || !(amd64 || arm64)

package dynlib

func open(string) (uintptr, error) { return 0, ErrUnsupported }

func lookup(uintptr, string) (uintptr, error) { return 0, ErrUnsupported }

func call(uintptr, []uintptr) uintptr { panic("dynlib: call of a function that was never bound") }

func newCallback(func(uintptr) uintptr) uintptr { return 0 }
