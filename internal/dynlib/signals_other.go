//go:build !linux || !(amd64 || arm64)

package dynlib

// KeepSignals does nothing here.
func KeepSignals() (restore func()) { return func() {} }
