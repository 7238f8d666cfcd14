//go:build !linux

package sysmem

// PreferHugePages does nothing on this system.
func PreferHugePages([]byte) {}
