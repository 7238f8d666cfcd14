//go:build !linux

package sysmem

func total() uint64     { return unknown }
func available() uint64 { return unknown }
