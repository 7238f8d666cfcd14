package levelzero

import (
	"errors"
	"os"
	"os/exec"
	"runtime/debug"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/ze/internal/ocloc"
	"github.com/weft/weft/test/intel"
)

// These tests are of the stand-in driver: what passes on it means something only if it is strict.

// bench is one of each kind of object.
type bench struct {
	Context
	queue           Queue
	immediate, list List
	pool            EventPool
	event           Event
	host            []byte
	device          uint64
}

func newBench(t *testing.T) (b bench) {
	intel.Need(t)
	require.NoError(t, Init())
	gpus, err := Devices()
	require.NoError(t, err)
	b.Context, err = gpus[0].NewContext()
	require.NoError(t, err)
	var errs [7]error
	b.queue, errs[0] = b.NewQueue()
	b.immediate, errs[1] = b.NewImmediateList()
	b.list, errs[2] = b.NewList()
	b.pool, errs[3] = b.NewEventPool(1, HostVisible)
	b.event, errs[4] = b.pool.NewEvent(0, HostScope)
	b.host, errs[5] = b.AllocHost(256)
	b.device, errs[6] = b.AllocDevice(256)
	require.NoError(t, errors.Join(errs[:]...))
	return b
}

func (b bench) finish() error {
	if err := b.immediate.Barrier(b.event); err != nil {
		return err
	}
	_, err := b.event.Await(time.Minute)
	return err
}

func TestTheStandInRejectsIllegalCalls(t *testing.T) {
	intel.Set(t, "tolerant", 1)
	// Of the calls in each list, only the last is illegal.
	for name, calls := range map[string]func(b bench) []error{
		"executing an open list":    func(b bench) []error { return []error{b.queue.Execute(b.list, 0)} },
		"appending to a closed one": func(b bench) []error { return []error{b.list.Close(), b.list.Barrier(0)} },
		"executing one in flight": func(b bench) []error {
			return []error{b.list.Close(), b.queue.Execute(b.list, 0), b.queue.Execute(b.list, 0)}
		},
		"destroying one in flight": func(b bench) []error { return []error{b.immediate.Barrier(0), b.immediate.Destroy()} },
		"executing with a dead event": func(b bench) []error {
			return []error{b.list.Barrier(b.event), b.list.Close(), b.event.Destroy(), b.queue.Execute(b.list, 0)}
		},
		"resetting an awaited event": func(b bench) []error { return []error{b.immediate.Barrier(0, b.event), b.event.Reset()} },
		"signalling twice":           func(b bench) []error { return []error{b.event.Signal(), b.event.Signal()} },
		"destroying a pool first":    func(b bench) []error { return []error{b.pool.Destroy()} },
		"freeing twice":              func(b bench) []error { return []error{b.Free(b.device), b.Free(b.device)} },
		"freeing during a copy": func(b bench) []error {
			return []error{b.immediate.Copy(b.device, Address(b.host), 1), b.Free(b.device)}
		},
		"copying past the end": func(b bench) []error { return []error{b.immediate.Copy(b.device+1, Address(b.host), 256)} },
	} {
		violations := intel.Counter(t, "violations")
		errs := calls(newBench(t))
		assert.NoError(t, errors.Join(errs[:len(errs)-1]...), name)
		assert.Error(t, errs[len(errs)-1], name)
		assert.EqualValues(t, 1, violations(), name)
	}
}

func TestTheStandInDefersAndReordersWhatNoBarrierOrders(t *testing.T) {
	for barrier, want := range map[bool]map[byte]bool{true: {1: true}, false: {1: true, 2: true}} {
		seen := map[byte]bool{}
		for seed := range int64(16) {
			intel.Set(t, "seed", seed)
			b := newBench(t)
			copy(b.host, []byte{1, 2, 3})
			require.NoError(t, b.immediate.Copy(Address(b.host[1:]), Address(b.host), 1))
			if barrier {
				require.NoError(t, b.immediate.Barrier(0))
			}
			require.NoError(t, b.immediate.Copy(Address(b.host[2:]), Address(b.host[1:]), 1))
			assert.Equal(t, []byte{1, 2, 3}, b.host[:3])
			require.NoError(t, b.finish())
			seen[b.host[2]] = true
		}
		assert.Equal(t, want, seen)
	}
}

func TestTheStandInsDeviceMemoryIsUnreadable(t *testing.T) {
	b := newBench(t)
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	assert.Panics(t, func() { t.Log(**(**byte)(unsafe.Pointer(&b.device))) })
}

// The device stays lost, so the test runs in a process of its own.
func TestTheStandInIsLostWhenAKernelStrays(t *testing.T) {
	intel.Need(t)
	if os.Getenv("ZE_TEST_STRAY") == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
		child.Env = append(os.Environ(), "ZE_TEST_STRAY=1")
		out, err := child.CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Contains(t, string(out), "the worker died")
		return
	}
	b := newBench(t)
	spirv, err := ocloc.ToSPIRV("kernel void stray(global char* p) { p[256] = 1; }", "pvc", "")
	require.NoError(t, err)
	module, err := b.NewModule(SPIRV, spirv, "")
	require.NoError(t, err)
	kernel, err := module.NewKernel("stray")
	require.NoError(t, err)
	one := [3]uint32{1, 1, 1}
	require.NoError(t, b.immediate.Launch(Launch{Kernel: kernel, Groups: one, Group: one, Argument: b.device}))
	assert.ErrorIs(t, b.finish(), card.ErrFatal)
}
