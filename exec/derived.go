package exec

import (
	"sync"
	"sync/atomic"
)

// Derived holds what a back end has worked out from a buffer's contents, such as packed weights.
// The buffer lets go of it when it is overwritten, moved or freed, so nothing in it is ever stale.
type Derived struct {
	sync.Map
	// Version is never the same for two of these.
	Version uint64
}

var versions atomic.Uint64

// Derived returns that of an input, or nil if the launch overwrites the input.
func (b *Bindings) Derived(input int) *Derived {
	if input >= len(b.sources) || b.overwritten[input] {
		return nil
	}
	slot := &b.sources[input].derived
	if d := slot.Load(); d != nil {
		return d
	}
	d := &Derived{Version: versions.Add(1)}
	slot.Store(d)
	return d
}

func (b *Buffer) forgetDerived() {
	if b.derived.Load() != nil {
		b.derived.Store(nil)
	}
}
