package exec

import (
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/weft/weft/internal/sysmem"
)

// mappedMargin is the growth of mapped memory that is allowed between collections.
const mappedMargin = 16 << 20

// Go would share the processors among any number of runs on the host, each with
// its memory. So those that need much take turns, a few for each processor.
const (
	largeRunBytes    = 1 << 20
	largeRunsPerCore = 4
)

// Device is a Backend with its pools and caches. It is safe for concurrent use.
type Device struct {
	name     string
	backend  Backend
	capacity int
	memory   *pool
	plans    *planCache
	spare    spare
	// largeRuns is nil if the back end is a Queue, whose runs share memory in order.
	largeRuns turns
	// These are nil unless the back end is a Queue.
	queue   Queue
	streams *streams
	mapped  *pool

	working sync.RWMutex // shared by all that takes memory; see withMemory
	closing sync.RWMutex // shared by the executables that are being closed

	loads, runs, launches atomic.Int64
	spans                 atomic.Pointer[[]Span] // set during Timeline
}

// NewDevice wraps a back end. name is what WEFT_DEVICE calls it.
func NewDevice(name string, backend Backend) *Device {
	d := &Device{name: name, backend: backend, capacity: int(min(sysmem.Total(), math.MaxInt)), plans: newPlanCache()}
	margin := collectMargin
	if queue, ok := backend.(Queue); ok {
		d.queue, d.streams, d.capacity = queue, newStreams(queue), queue.Capacity()
		d.mapped = newPool(d, queue.AllocMapped, mappedMargin, math.MaxInt)
		d.mapped.mapped, margin = true, max(margin, d.capacity/queueMarginParts)
	} else {
		d.largeRuns = make(turns, largeRunsPerCore*runtime.GOMAXPROCS(0))
	}
	d.memory = newPool(d, backend.Alloc, margin, d.capacity)
	return d
}

// Name returns the name that the device was opened by.
func (d *Device) Name() string { return d.name }

// Compiles reports whether loading a program runs a compiler, and so takes far longer than planning it.
func (d *Device) Compiles() bool { return d.queue != nil }

// Backend returns what the device wraps.
func (d *Device) Backend() Backend { return d.backend }

// Synchronize waits for all the work given so far.
func (d *Device) Synchronize() error {
	if d.queue == nil {
		return nil
	}
	return d.streams.waitAll()
}

// Stats are counts of what a device has done and holds.
type Stats struct {
	Plans       int // programs planned and compiled
	PlansCached int // of those, how many are kept to be found again
	Runs        int // plans run; on a GPU, each is one graph launch
	Kernels     int // kernels and library calls in those runs
	Streams     int // lines of work that a GPU has opened, for runs to overlap
	BytesInUse  int // held by tensors, dead ones that are not yet collected included
	BytesCached int // kept for reuse
	PeakBytes   int // the most that was ever in use
	LimitBytes  int // the most that may be in use and cached together
}

// Stats returns the counts as they are now.
func (d *Device) Stats() Stats {
	s := Stats{Plans: int(d.loads.Load()), PlansCached: d.plans.Len(), Runs: int(d.runs.Load()), Kernels: int(d.launches.Load())}
	if d.queue != nil {
		s.Streams = len(d.streams.open())
	}
	p := d.memory
	p.mu.Lock()
	defer p.mu.Unlock()
	s.BytesInUse, s.BytesCached, s.PeakBytes, s.LimitBytes = p.inUse, p.reserved-p.inUse, p.peak, int(p.limit.Load())
	return s
}

// newBlock returns a block that the caller holds, for work on t if d is a Queue.
func (d *Device) newBlock(bytes int, mapped bool, t *timeline) (*block, error) {
	class := sizeClass(bytes)
	switch {
	case t == nil:
		return d.memory.get(class, 0)
	case !mapped:
		return d.memory.get(class, t.number)
	}
	if b := t.atHand(class).Swap(nil); b != nil {
		return b.hold(), nil
	}
	return d.mapped.get(class, t.number)
}
