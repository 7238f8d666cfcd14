//go:build unix

package vector

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// fenced returns at least that many bytes, between pages that fault when touched.
func fenced(t *testing.T, bytes int) []byte {
	page := os.Getpagesize()
	bytes = (bytes + page - 1) / page * page
	all, err := unix.Mmap(-1, 0, bytes+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(all)) })
	require.NoError(t, unix.Mprotect(all[page:page+bytes], unix.PROT_READ|unix.PROT_WRITE))
	return all[page : page+bytes]
}
