// Package sysmem tells how much memory the process may have, and asks for huge pages.
package sysmem

import (
	"fmt"
	"runtime/debug"
	"sync"
)

const (
	// unknown stands in where the system is not asked.
	unknown = 1 << 39
	// leastChecked is the size from which an allocation is worth reading the system's figures for.
	leastChecked = 16 << 20
	// cushion is left for the rest of the program.
	cushion = 64 << 20
)

// Total returns the bytes of memory and swap on Linux, or the control group's limit if that is less, and 512 GiB elsewhere.
var Total = sync.OnceValue(total)

var allocating sync.Mutex

// IfRoom calls allocate, which takes that many bytes of Go's heap, unless the system
// would refuse them or end the process for using them. Go recovers from neither.
func IfRoom(bytes int, allocate func()) error {
	if bytes < leastChecked {
		allocate()
		return nil
	}
	wanted := uint64(bytes)
	if wanted > Total() {
		return fmt.Errorf("%d bytes are needed, and the machine has %d", wanted, Total())
	}
	allocating.Lock()
	defer allocating.Unlock()
	if available() < wanted+cushion {
		debug.FreeOSMemory()
		if left := available(); left < wanted+cushion {
			return fmt.Errorf("%d bytes are needed, and the machine has %d to spare", wanted, left-min(left, cushion))
		}
	}
	allocate()
	return nil
}
