package exec

import (
	"errors"
	"fmt"
	"math/bits"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	slabBytes     = 1 << 20 // small blocks are cut from slabs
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
	limit  atomic.Int64 // of reserved

	mu        sync.Mutex
	idle      map[int]*shelf
	slab      *slab // that is being cut
	reserved  int   // from the back end
	inUse     int
	peak      int
	collectAt int
}

// shelf has the idle blocks of one class, by the stream that they were last lent for. A
// stream that gets its own back need not wait for another, and its graphs keep their addresses.
type shelf [MaxStreams][]*block

type slab struct {
	Memory
	uncut int // bytes
	lent  int // blocks
}

func newPool(d *Device, alloc func(int) (Memory, error), margin, limit int) *pool {
	p := &pool{device: d, alloc: alloc, margin: margin, idle: map[int]*shelf{}, collectAt: margin}
	p.limit.Store(int64(limit))
	return p
}

// sizeClass rounds up by at most an eighth.
func sizeClass(bytes int) int {
	step := max(Alignment, 1<<bits.Len(uint(bytes))>>4)
	return max(1, (bytes+step-1)/step) * step
}

// get returns a block that the caller holds. It tries the cheapest source first.
func (p *pool) get(class, stream int) (*block, error) {
	b, crowded := p.reuse(class, stream, false)
	if b == nil && crowded {
		// Go's pacer cannot see this memory, so look for dead tensors before asking for much more.
		p.collect(class)
		b, _ = p.reuse(class, stream, false)
	}
	if b != nil {
		return b, nil
	}
	b, err := p.grow(class, stream)
	if errors.Is(err, ErrOutOfMemory) {
		if b, _ = p.reuse(class, stream, true); b == nil {
			p.collect(class)
			b, _ = p.reuse(class, stream, true)
		}
		if b == nil {
			p.trim()
			b, err = p.grow(class, stream)
		}
	}
	if b == nil {
		return nil, p.refusal(class, p.withStranded(err))
	}
	return b, nil
}

// withStranded explains running out with much memory idle, which after a trim is all in slabs that are partly lent.
func (p *pool) withStranded(err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if idle := p.reserved - p.inUse; errors.Is(err, ErrOutOfMemory) && idle > max(2*slabBytes, p.reserved/8) {
		return fmt.Errorf("%w; %d more bytes lie unused between small tensors", err, idle)
	}
	return err
}

func (p *pool) refusal(bytes int, cause error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return fmt.Errorf("allocating %d bytes, with %d in use: %w", bytes, p.inUse, cause)
}

// reuse lends an idle block, even one that another stream is still using if queue is set.
// If there is none, it reports whether a collection is due.
func (p *pool) reuse(class, stream int, queue bool) (b *block, crowded bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if class > maxSlabBlock && int64(p.reserved) > p.limit.Load() {
		return nil, false // it was in use when the limit was lowered, and is to be given back
	}
	idle := p.idle[class]
	for i := 0; idle != nil && i < len(idle); i++ {
		own := &idle[(stream+i)%len(idle)]
		if last := len(*own) - 1; last >= 0 && (i == 0 || queue || (*own)[last].user() == nil) {
			b, (*own)[last], *own = (*own)[last], nil, (*own)[:last]
			return p.lend(b, stream), false
		}
	}
	return nil, p.inUse+class > p.collectAt
}

// lend is called with mu held.
func (p *pool) lend(b *block, stream int) *block {
	if b.slab != nil {
		b.slab.lent++
	}
	b.stream, p.inUse = stream, p.inUse+b.class
	p.peak = max(p.peak, p.inUse)
	return b.hold()
}

// grow lends a block of new memory.
func (p *pool) grow(class, stream int) (_ *block, err error) {
	b := &block{device: p.device, mapped: p.mapped, class: class}
	if class > maxSlabBlock && p.hoarding() {
		p.trim()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if class <= maxSlabBlock && (p.slab == nil || p.slab.uncut < class) {
		m, err := p.reserve(slabBytes)
		if p.slab = nil; err == nil {
			p.slab = &slab{Memory: m, uncut: slabBytes}
		} else if p.mapped || !errors.Is(err, ErrOutOfMemory) {
			return nil, err
		}
	}
	if class <= maxSlabBlock && p.slab != nil {
		p.slab.uncut -= class
		b.Memory, b.slab = p.slab.Slice(p.slab.uncut, class), p.slab
	} else if b.Memory, err = p.reserve(class); err != nil {
		return nil, err
	}
	return p.lend(b, stream), nil
}

func (p *pool) hoarding() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reserved-p.inUse > p.peak+p.margin
}

// reserve is called with mu held. It lets go of it for a large allocation, which can take long.
func (p *pool) reserve(bytes int) (m Memory, err error) {
	if limit := p.limit.Load(); int64(p.reserved+bytes) > limit {
		return m, limitError(limit)
	}
	p.reserved += bytes
	if bytes > slabBytes {
		p.mu.Unlock()
		m, err = p.alloc(bytes)
		p.mu.Lock()
	} else {
		m, err = p.alloc(bytes)
	}
	if err != nil {
		p.reserved -= bytes
	}
	return m, err
}

func (p *pool) put(b *block) {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle[b.class]
	if idle == nil {
		idle = new(shelf)
		p.idle[b.class] = idle
	}
	idle[b.stream] = append(idle[b.stream], b)
	p.inUse -= b.class
	if b.slab != nil {
		b.slab.lent--
	}
}

// trim gives the idle memory back to the back end.
func (p *pool) trim() {
	if p.mapped {
		return
	}
	spare, bytes := p.takeIdle()
	for _, m := range spare {
		p.device.backend.Free(m)
	}
	if p.device.queue == nil && bytes >= collectMargin {
		runtime.GC() // or else the heap holds both it and what takes its place
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reserved -= bytes
}

// takeIdle removes the allocations of which no part is lent.
func (p *pool) takeIdle() (spare []Memory, bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	slabs := map[*slab]bool{}
	take := func(b *block) bool {
		switch {
		case b.slab == nil:
			spare, bytes = append(spare, b.Memory), bytes+b.class
		case b.slab.lent > 0:
			return false
		case !slabs[b.slab]:
			slabs[b.slab], spare, bytes = true, append(spare, b.slab.Memory), bytes+slabBytes
		}
		return true
	}
	for _, idle := range p.idle {
		for i := range idle {
			idle[i] = slices.DeleteFunc(idle[i], take)
		}
	}
	if slabs[p.slab] {
		p.slab = nil
	}
	return spare, bytes
}

func (p *pool) collect(wanted int) {
	Collect()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.collectAt = p.inUse + max(p.margin, p.inUse/2, 8*wanted)
}
