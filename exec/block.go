package exec

import "sync/atomic"

// block is memory on loan from a pool. It returns when its last holder releases
// it, which on a Queue is often before the device is done with it. So it remembers
// the work that touches it from one loan to the next.
type block struct {
	Memory
	device  *Device
	slab    *slab // nil if it is an allocation of its own
	mapped  bool
	class   int
	stream  int // that it was lent for
	holders atomic.Int32
	// disown is set if the memory is not a pool's but someone else's, and tells them that it is no longer used.
	disown func()

	written atomicTicket
	used    [MaxStreams]atomicTicket // the latest read or write on each stream
}

func (b *block) hold() *block {
	b.holders.Add(1)
	return b
}

// holdIfLent is hold for a block that may be back in its pool.
func (b *block) holdIfLent() bool {
	for holders := b.holders.Load(); holders > 0; holders = b.holders.Load() {
		if b.holders.CompareAndSwap(holders, holders+1) {
			return true
		}
	}
	return false
}

func (b *block) release() {
	switch {
	case b.holders.Add(-1) > 0:
	case b.disown != nil:
		go b.giveBack()
	case b.mapped:
		b.recycle()
	default:
		b.device.memory.put(b)
	}
}

// recycle returns a mapped block to its pool once the device is done with it, since the host writes to it next.
func (b *block) recycle() {
	for t := b.user(); t != nil; t = b.user() {
		if t.keepUntilDone(b) {
			return
		}
	}
	if older := b.device.streams.all[b.stream].atHand(b.class).Swap(b); older != nil {
		b.device.mapped.put(older)
	}
}

// user returns a stream that may still be using b, or nil.
func (b *block) user() *timeline {
	open := b.device.streams.open()
	for i := range open {
		if !open[i].done(b.used[i].Load()) {
			return &open[i]
		}
	}
	return nil
}
