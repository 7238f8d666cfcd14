package sysmem

import "syscall"

const hugePage = 2 << 20

// PreferHugePages spares a large allocation, which starts on a page, most of its page faults.
func PreferHugePages(memory []byte) {
	if len(memory) >= hugePage {
		_ = syscall.Madvise(memory, syscall.MADV_HUGEPAGE) // only a hint
	}
}
