//go:build !unix

package vector

import "testing"

// fenced has no faulting pages here, so only stray writes show.
func fenced(_ *testing.T, bytes int) []byte { return make([]byte, bytes) }
