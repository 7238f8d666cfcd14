package exec

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"
)

// How long a collection waits for cleanups, since another package's may block for good.
const (
	usualPatience = 50 * time.Millisecond
	lastPatience  = time.Second
)

// SetLimit bounds the memory that d takes from its back end. 0 means all that there is.
func (d *Device) SetLimit(bytes int) {
	if bytes == 0 || bytes > d.capacity {
		bytes = d.capacity
	}
	d.memory.limit.Store(int64(bytes))
	if s := d.Stats(); s.BytesInUse+s.BytesCached > bytes {
		Collect()
		d.memory.trim()
	}
}

// limitError is the cause of running out of memory when that is not the back end's doing.
type limitError int64

func (e limitError) Error() string {
	return fmt.Sprintf("%v: the limit is %d bytes", ErrOutOfMemory, int64(e))
}

func (limitError) Unwrap() error { return ErrOutOfMemory }

// withMemory calls work, which needs at least that many bytes and has no effect if it runs out.
// In that case it gets another try alone, so that it does not fail for what other runs hold.
func (d *Device) withMemory(bytes int, work func() error) error {
	if limit := d.memory.limit.Load(); int64(bytes) > limit {
		return d.memory.refusal(bytes, limitError(limit))
	}
	err := d.alongside(work)
	if !errors.Is(err, ErrOutOfMemory) {
		return err
	}
	d.working.Lock()
	defer d.working.Unlock()
	collect(lastPatience)
	err = work()
	// Plans do not count towards the limit, and on the host they are small.
	if errors.Is(err, ErrOutOfMemory) && !errors.As(err, new(limitError)) && d.queue != nil {
		d.dropCaches()
		err = work()
	}
	return err
}

func (d *Device) alongside(work func() error) error {
	d.working.RLock()
	defer d.working.RUnlock()
	return work()
}

// dropCaches gives the back end all that no tensor or compiled function holds.
func (d *Device) dropCaches() {
	d.plans.Clear()
	collect(lastPatience)
	d.closing.Lock()
	defer d.closing.Unlock()
	d.memory.trim()
}

// Collect returns the memory of unreachable buffers to their pools.
func Collect() { collect(usualPatience) }

func collect(patience time.Duration) {
	runtime.GC()
	counts := []metrics.Sample{{Name: "/gc/cleanups/queued:cleanups"}, {Name: "/gc/cleanups/executed:cleanups"}}
	metrics.Read(counts)
	for deadline := time.Now().Add(patience); counts[1].Value.Uint64() < counts[0].Value.Uint64() && time.Now().Before(deadline); {
		runtime.Gosched()
		metrics.Read(counts[1:])
	}
}
