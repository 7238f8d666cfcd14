package exec

import (
	"sync/atomic"
	"time"
	"unsafe"
)

// A mapped output is filled with a marker before its launch. Watching the marker
// disappear is quicker than asking the driver, and costs no call when all one
// wants to know is whether the result is there. A true result that holds the
// marker is only slower: the wait falls back on a fence.
const (
	marker   = 0xfff5a5c3
	pollTime = 100 * time.Microsecond
)

// arrival is how to tell that a mapped output has been written.
type arrival struct {
	ticket ticket
	// watchable is whether elements are whole words, so that none is half written.
	watchable bool
	// sole is whether the output is its launch's only effect, so that nothing of the launch is left once it is there.
	sole bool
}

func words(b *block, size int) []uint32 {
	return unsafe.Slice((*uint32)(unsafe.Pointer(unsafe.SliceData(b.Host))), size/4)
}

func mark(b *block, size int) {
	w := words(b, size)
	for i := range w {
		w[i] = marker
	}
}

func (a arrival) arrived(b *block, size int) bool {
	t := b.device.streams.of(a.ticket)
	if t.done(a.ticket) {
		return true
	}
	if !a.watchable {
		return false
	}
	w := words(b, size)
	for i := range w {
		if atomic.LoadUint32(&w[i]) == marker {
			return false
		}
	}
	if a.sole {
		t.advance(a.ticket)
	}
	return true
}

func (a arrival) wait(b *block, size int) error {
	for start := time.Now(); a.watchable && time.Since(start) < pollTime; {
		if a.arrived(b, size) {
			return nil
		}
	}
	return b.device.streams.of(a.ticket).wait(a.ticket)
}
