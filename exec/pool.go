package exec

import (
	"errors"
	"fmt"
	"math/bits"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
)

const (
	slabBytes     = 1 << 20 // small blocks are cut from slabs, which are kept for good
	maxSlabBlock  = slabBytes / 16
	collectMargin = 256 << 20 // growth that is always allowed between collections
	// A Queue's work is often quicker than a collection, so it may instead grow by this part of its capacity.
	queueMarginParts = 32
)

// pool recycles a back end's memory by size class.
type pool struct {
	device *Device
	mapped bool
	alloc  func(int) (Memory, error)
	// margin is how far the memory in use may grow, at least, before a collection.
	margin int

	mu        sync.Mutex
	idle      map[int][]*block
	slab      Memory
	slabLeft  int
	inUse     int
	cached    int // idle bytes that can go back to the back end
	peak      int
	collectAt int
}

// block is memory on loan from a pool. It returns when its last holder releases it.
type block struct {
	Memory
	device  *Device
	mapped  bool
	class   int
	holders atomic.Int32
	lastUse atomic.Uint64 // the ticket after which the host may write to it
}

func newPool(d *Device, alloc func(int) (Memory, error), margin int) *pool {
	return &pool{device: d, alloc: alloc, margin: margin, idle: map[int][]*block{}, collectAt: margin}
}

// sizeClass rounds up by at most an eighth.
func sizeClass(bytes int) int {
	step := max(Alignment, 1<<bits.Len(uint(bytes))>>4)
	return max(1, (bytes+step-1)/step) * step
}

func (p *pool) get(class int) (*block, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// Go's pacer cannot see this memory, so look for dead tensors before asking for much more.
	if len(p.idle[class]) == 0 && p.inUse+class > p.collectAt {
		p.collect(class)
	}
	b, err := p.take(class)
	if errors.Is(err, ErrOutOfMemory) {
		p.collect(class)
		if len(p.idle[class]) == 0 {
			p.trim()
		}
		b, err = p.take(class)
	}
	if err != nil {
		return nil, fmt.Errorf("allocating %d bytes, with %d in use: %w", class, p.inUse, err)
	}
	p.inUse += class
	p.peak = max(p.peak, p.inUse)
	return b.hold(), nil
}

func (p *pool) take(class int) (*block, error) {
	if idle := p.idle[class]; len(idle) > 0 {
		b := idle[len(idle)-1]
		idle[len(idle)-1], p.idle[class] = nil, idle[:len(idle)-1]
		if class > maxSlabBlock {
			p.cached -= class
		}
		return b, nil
	}
	m, err := p.grow(class)
	return &block{Memory: m, device: p.device, mapped: p.mapped, class: class}, err
}

func (p *pool) grow(class int) (Memory, error) {
	if class > maxSlabBlock {
		if p.cached > p.peak+p.margin {
			p.trim()
		}
		return p.alloc(class)
	}
	if p.slabLeft < class {
		slab, err := p.alloc(slabBytes)
		if err != nil {
			return slab, err
		}
		p.slab, p.slabLeft = slab, slabBytes
	}
	p.slabLeft -= class
	return p.slab.Slice(p.slabLeft, class), nil
}

func (p *pool) put(b *block) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle[b.class] = append(p.idle[b.class], b)
	p.inUse -= b.class
	if b.class > maxSlabBlock {
		p.cached += b.class
	}
}

func (p *pool) trim() {
	for class, idle := range p.idle {
		if class > maxSlabBlock {
			for _, b := range idle {
				p.device.backend.Free(b.Memory)
			}
			delete(p.idle, class)
		}
	}
	p.cached = 0
}

// collect lets go of the lock while it runs the garbage collector.
func (p *pool) collect(wanted int) {
	p.mu.Unlock()
	Collect()
	p.mu.Lock()
	p.collectAt = p.inUse + max(p.margin, p.inUse/2, 8*wanted)
}

// Collect returns the memory of unreachable buffers to their pools.
func Collect() {
	runtime.GC()
	counts := []metrics.Sample{{Name: "/gc/cleanups/queued:cleanups"}, {Name: "/gc/cleanups/executed:cleanups"}}
	metrics.Read(counts)
	// Another package's cleanup may block for good, hence the deadline.
	for deadline := time.Now().Add(50 * time.Millisecond); counts[1].Value.Uint64() < counts[0].Value.Uint64() && time.Now().Before(deadline); {
		runtime.Gosched()
		metrics.Read(counts[1:])
	}
}

func (b *block) hold() *block {
	b.holders.Add(1)
	return b
}

// holdIfLent is hold for a block that may be back in its pool.
func (b *block) holdIfLent() bool {
	holders := b.holders.Load()
	return holders > 0 && b.holders.CompareAndSwap(holders, holders+1)
}

func (b *block) release() {
	switch {
	case b.holders.Add(-1) > 0:
	case b.mapped:
		b.device.timeline.recycle(b)
	default:
		b.device.memory.put(b)
	}
}
