package soak

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/tensor"
)

const mebibyte = 1 << 20

func defaultDevice(t *testing.T) *tensor.Device {
	d, err := tensor.DefaultDevice()
	require.NoError(t, err)
	return d
}

// footprint is what the process holds once all garbage is collected, in bytes.
type footprint struct {
	tensor.Stats
	heap     int // less the pool, if that is in it
	resident int // likewise, and only on Linux
}

func measure(t *testing.T) footprint {
	d := defaultDevice(t)
	require.NoError(t, d.Synchronize())
	exec.Collect()
	exec.Collect() // for what the first one's cleanups let go
	debug.FreeOSMemory()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	f := footprint{Stats: d.Stats(), heap: int(memory.HeapAlloc)}
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, err := fmt.Sscan(string(statm), new(int), &f.resident)
		require.NoError(t, err)
		f.resident *= os.Getpagesize()
	}
	if f.Streams == 0 {
		f.heap, f.resident = f.heap-f.pool(), max(0, f.resident-f.pool())
	}
	t.Logf("%+v", f)
	return f
}

func (f footprint) pool() int { return f.BytesInUse + f.BytesCached }

// assertFlat allows for what varies with no leak: the pool's margin between collections,
// and a tenth of the rest, since the caches hold other things at each moment.
func assertFlat(t *testing.T, before, after footprint) {
	assert.LessOrEqual(t, after.BytesInUse, before.BytesInUse+mebibyte/4, "device memory in use")
	assert.LessOrEqual(t, after.pool(), before.pool()+margin(after.Stats), "device memory held")
	assert.LessOrEqual(t, after.heap, before.heap+before.heap/10+4*mebibyte, "Go's heap")
	assert.LessOrEqual(t, after.resident, before.resident+before.resident/10+128*mebibyte, "resident memory")
}

// margin is twice the growth at which the pool collects.
func margin(s tensor.Stats) int {
	if s.Streams == 0 {
		return 512 * mebibyte
	}
	return max(512*mebibyte, s.LimitBytes/16)
}
