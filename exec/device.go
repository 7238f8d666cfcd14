package exec

import "sync/atomic"

// mappedMargin is the growth of mapped memory that is allowed between collections.
const mappedMargin = 16 << 20

// Device is a Backend with its pools and caches. It is safe for concurrent use.
type Device struct {
	name     string
	backend  Backend
	queue    Queue // nil unless the back end is one
	timeline *timeline
	memory   *pool
	plans    *planCache
	spare    spare

	loads, runs, launches atomic.Int64
	spans                 atomic.Pointer[[]Span] // set during Timeline
}

// NewDevice wraps a back end. name is what WEFT_DEVICE calls it.
func NewDevice(name string, backend Backend) *Device {
	d := &Device{name: name, backend: backend, plans: newPlanCache()}
	margin := collectMargin
	if queue, ok := backend.(Queue); ok {
		d.queue, d.timeline = queue, &timeline{queue: queue, mapped: newPool(d, queue.AllocMapped, mappedMargin)}
		d.timeline.mapped.mapped, margin = true, max(margin, queue.Capacity()/queueMarginParts)
	}
	d.memory = newPool(d, backend.Alloc, margin)
	return d
}

// Name returns the name that the device was opened by.
func (d *Device) Name() string { return d.name }

// Backend returns what the device wraps.
func (d *Device) Backend() Backend { return d.backend }

// Synchronize waits for all the work given so far.
func (d *Device) Synchronize() error {
	if d.queue == nil {
		return nil
	}
	return d.timeline.waitAll()
}

// Stats are counts of what a device has done and holds.
type Stats struct {
	Plans       int // programs planned and compiled
	Runs        int // plans run; on a GPU, each is one graph launch
	Kernels     int // kernels and library calls in those runs
	BytesInUse  int // held by tensors, dead ones that are not yet collected included
	BytesCached int // kept for reuse
	PeakBytes   int // the most that was ever in use
}

// Stats returns the counts as they are now.
func (d *Device) Stats() Stats {
	p := d.memory
	p.mu.Lock()
	defer p.mu.Unlock()
	return Stats{int(d.loads.Load()), int(d.runs.Load()), int(d.launches.Load()), p.inUse, p.cached, p.peak}
}

// newBlock returns a block that the caller holds.
func (d *Device) newBlock(bytes int, mapped bool) (*block, error) {
	if mapped {
		return d.timeline.mapped.get(sizeClass(bytes))
	}
	return d.memory.get(sizeClass(bytes))
}
