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

	loads, runs, launches atomic.Int64
	spans                 atomic.Pointer[[]Span] // set during Timeline
}

// NewDevice wraps a back end. name is what WEFT_DEVICE calls it.
func NewDevice(name string, backend Backend) *Device {
	d := &Device{name: name, backend: backend, memory: newPool(backend.Alloc, backend.Free, collectMargin), plans: newPlanCache()}
	if queue, ok := backend.(Queue); ok {
		d.queue, d.timeline = queue, &timeline{queue: queue, mapped: newPool(queue.AllocMapped, nil, mappedMargin)}
	}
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
	from, class := d.memory, sizeClass(bytes)
	if mapped {
		from = d.timeline.mapped
	}
	m, err := from.get(class)
	if err != nil {
		return nil, err
	}
	return (&block{Memory: m, device: d, mapped: mapped, class: class}).hold(), nil
}
