// Package sysmem tells how much memory the machine has, and asks for huge pages.
package sysmem

import "sync"

// unknown stands in where the system is not asked.
const unknown = 1 << 39

// Total returns the bytes of memory and swap on Linux, and 512 GiB elsewhere.
var Total = sync.OnceValue(total)
