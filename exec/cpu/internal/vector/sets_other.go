//go:build !amd64 && !arm64

package vector

func accelerated() []*Set { return nil }
