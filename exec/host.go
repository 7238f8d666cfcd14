package exec

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/weft/weft/internal/sysmem"
)

// HostMemory gives a Backend that computes on the host its Alloc and Free.
type HostMemory struct{}

// Alloc returns memory from Go's heap, aligned to a cache line.
func (HostMemory) Alloc(bytes int) (Memory, error) {
	// Go cannot recover from an allocation that the system refuses.
	if total := sysmem.Total(); uint64(bytes) > total {
		return Memory{}, fmt.Errorf("%w: the machine has %d bytes", ErrOutOfMemory, total)
	}
	const line = 64
	data := make([]byte, bytes+line)
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(data))) % line)
	return Memory{Host: data}.Slice(skip, bytes), nil
}

// Free leaves the memory to the garbage collector.
func (HostMemory) Free(Memory) {}

// Uninitialised is make for numbers that are about to be overwritten. Zeroing a
// large slice takes about as long as filling it from a device.
func Uninitialised[T any](count int) []T {
	bytes := count * int(unsafe.Sizeof(*new(T)))
	if bytes <= MappedBytes {
		return make([]T, count)
	}
	// Only a Builder gives out memory that is not zeroed. Its string is not used again.
	var b strings.Builder
	b.Grow(bytes)
	b.WriteByte(0)
	start := unsafe.StringData(b.String())
	sysmem.PreferHugePages(unsafe.Slice(start, bytes))
	return unsafe.Slice((*T)(unsafe.Pointer(start)), count)
}
