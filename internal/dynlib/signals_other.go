//go:build !linux || nogpu || android || !(amd64 || arm64)

package dynlib

// DenySignals does nothing on this system.
func DenySignals(...string) {}
