// Package sysmem tells how much memory the process may have, and asks for huge pages.
package sysmem

import (
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

const (
	// unknown stands in where the system is not asked.
	unknown = 1 << 39
	// leastChecked is the size from which an allocation is checked.
	leastChecked = 16 << 20
	// cushion is left for the rest of the program.
	cushion = 64 << 20
	// creditParts is the part of the free memory that is counted on to stay free for a moment.
	creditParts = 8
)

// Total returns the bytes of memory and swap on Linux, or the control group's limit if that is less, and 512 GiB elsewhere.
var Total = sync.OnceValue(total)

// credit is what may be allocated before the system's figures are read again, which takes as long as copying a few megabytes.
var credit struct {
	sync.Mutex
	bytes uint64
	until time.Time
}

// IfRoom calls allocate, which takes that many bytes of Go's heap, unless the system
// would refuse them or end the process for using them. Go recovers from neither.
func IfRoom(bytes int, allocate func()) error {
	wanted := uint64(bytes)
	if wanted < leastChecked || spend(wanted) {
		allocate()
		return nil
	}
	if wanted > Total() {
		return fmt.Errorf("%d bytes are needed, and the machine has %d", wanted, Total())
	}
	credit.Lock()
	defer credit.Unlock()
	left := less(available(), cushion)
	if left < wanted {
		debug.FreeOSMemory()
		left = less(available(), cushion)
	}
	credit.bytes, credit.until = less(left, wanted)/creditParts, time.Now().Add(time.Second)
	if left < wanted {
		return fmt.Errorf("%d bytes are needed, and the machine has %d to spare", wanted, left)
	}
	allocate()
	return nil
}

func spend(bytes uint64) bool {
	credit.Lock()
	defer credit.Unlock()
	if bytes > credit.bytes || time.Now().After(credit.until) {
		return false
	}
	credit.bytes -= bytes
	return true
}

func less(a, b uint64) uint64 { return a - min(a, b) }
