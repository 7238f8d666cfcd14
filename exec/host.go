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
	const line = 64
	var data []byte
	if err := onHost(bytes, func() { data = make([]byte, bytes+line) }); err != nil {
		return Memory{}, err
	}
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(data))) % line)
	return Memory{Host: data}.Slice(skip, bytes), nil
}

// Free leaves the memory to the garbage collector.
func (HostMemory) Free(Memory) {}

// onHost calls allocate unless the machine lacks that many bytes.
func onHost(bytes int, allocate func()) error {
	if err := sysmem.IfRoom(bytes, allocate); err != nil {
		return fmt.Errorf("%w: %w", ErrOutOfMemory, err)
	}
	return nil
}

// Uninitialised is make for numbers that are about to be overwritten. Zeroing a
// large slice takes about as long as filling it from a device.
func Uninitialised[T any](count int) ([]T, error) {
	bytes := count * int(unsafe.Sizeof(*new(T)))
	if bytes <= MappedBytes {
		return make([]T, count), nil
	}
	// Only a Builder gives out memory that is not zeroed. Its string is not used again.
	var b strings.Builder
	if err := onHost(bytes, func() { b.Grow(bytes) }); err != nil {
		return nil, err
	}
	b.WriteByte(0)
	start := unsafe.StringData(b.String())
	sysmem.PreferHugePages(unsafe.Slice(start, bytes))
	return unsafe.Slice((*T)(unsafe.Pointer(start)), count), nil
}
