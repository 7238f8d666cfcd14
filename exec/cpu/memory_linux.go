package cpu

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weft/weft/exec"
)

// leastHuge is the size from which arrays ask for huge pages, as NumPy's do.
const leastHuge = 4 << 20

// Alloc implements exec.Backend. Huge pages spare large arrays most page faults and misses in the TLB.
func (b *backend) Alloc(bytes int) (exec.Memory, error) {
	m, err := b.HostMemory.Alloc(bytes)
	if err == nil && bytes >= leastHuge {
		toPage := -uintptr(unsafe.Pointer(&m.Host[0])) % uintptr(os.Getpagesize())
		_ = unix.Madvise(m.Host[toPage:], unix.MADV_HUGEPAGE) // only a hint
	}
	return m, err
}
