package ze

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/test/intel"
)

const (
	outOfDeviceMemory = 0x70000003
	deviceLost        = 0x70000001
)

// failEachCall runs work, which checks its own results, with the driver's first call failing, then its
// second, and so on. It returns how many calls there were, how many failures work got round, and how many
// it called fatal. After any other, nothing may have leaked.
func failEachCall(t *testing.T, work func() error) (calls, survived, fatal int) {
	intel.Need(t)
	require.NoError(t, work())
	for ; ; calls++ {
		leaked := intel.Counter(t, "live")
		intel.Set(t, "seed", 1)
		intel.Set(t, "fail_call", int64(calls+1))
		err := work()
		if intel.Get(t, "fail_call") > 0 {
			intel.Set(t, "fail_call", 0)
			require.NoError(t, err)
			t.Logf("%d calls; %d failures were survived and %d were fatal", calls, survived, fatal)
			return calls, survived, fatal
		}
		require.False(t, t.Failed(), "with call %d failing", calls+1)
		if errors.Is(err, card.ErrFatal) {
			fatal++
			continue
		}
		require.Zero(t, leaked(), "objects leaked when call %d failed: %v", calls+1, err)
		if err == nil {
			survived++
		} else {
			require.ErrorContains(t, err, "ZE_RESULT_ERROR_")
		}
	}
}

func TestAFailureInEachCallOfTheDriver(t *testing.T) {
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			intel.Set(t, "api_minor", 13) // whose launches take more calls
			calls, survived, fatal := failEachCall(t, func() error { return withRig(func(r *rig) { scenario(t, r) }) })
			assert.Less(t, 10*survived, calls)
			assert.Zero(t, fatal)
		})
	}
}

func TestAFailureInEachCallOfAPlan(t *testing.T) {
	for name, result := range map[string]int64{"unknown": 0x7ffffffe, "out of memory": outOfDeviceMemory} {
		t.Run(name, func(t *testing.T) {
			intel.Set(t, "fail_result", result)
			// Freeing memory and closing a plan return no error, so only earlier failures must be reported.
			unreported := 0
			calls, _, fatal := failEachCall(t, func() error {
				armed, early := intel.Get(t, "fail_call") > 0, false
				err := runPlan(t, openRemembering, func() { early = armed && intel.Get(t, "fail_call") == 0 })
				if early && err == nil {
					unreported++
				}
				return err
			})
			assert.Less(t, 10*unreported, calls, "the host waits instead of a stream that cannot")
			assert.Zero(t, fatal)
		})
	}
}

func TestAFailureInEachCallOfACompilation(t *testing.T) {
	intel.Need(t)
	d, err := openDriver(0)
	require.NoError(t, err)
	defer func() { assert.NoError(t, d.Close()) }()
	_, survived, fatal := failEachCall(t, func() error {
		_, err := d.compiler(viaOcloc).Compile(mixSource)
		return err
	})
	assert.Zero(t, survived+fatal)
}

// A callback has nobody to return an error to, and later work cannot be allowed to run without it.
// So a failure in the goroutine that runs it stops the card, whose objects are then still in use.
func TestAFailureAroundACallback(t *testing.T) {
	intel.Set(t, "tolerant", 1)
	calls, _, fatal := failEachCall(t, func() error { return withRig(func(r *rig) { callback(t, r) }) })
	assert.Positive(t, fatal)
	assert.Less(t, 10*fatal, calls)
}

func TestResultsAreKnownByWhatTheyMean(t *testing.T) {
	noLeak(t)
	require.NoError(t, withRig(func(r *rig) {
		for result, want := range map[int64]error{outOfDeviceMemory: exec.ErrOutOfMemory, deviceLost: card.ErrFatal} {
			intel.Set(t, "fail_result", result)
			intel.Set(t, "fail_call", 1)
			_, err := r.Alloc(1)
			assert.ErrorIs(t, err, want)
			assert.ErrorContains(t, err, "zeMemAllocDevice: ZE_RESULT_ERROR_")
		}
	}))
}

func TestACardThatHangsTimesOutForGood(t *testing.T) {
	intel.Need(t)
	t.Setenv("WEFT_ZE_TIMEOUT", "150ms")
	d, err := openRemembering()
	require.NoError(t, err)
	m, err := d.Alloc(4)
	require.NoError(t, err)
	intel.Set(t, "stalled", 1)
	start := time.Now()
	err = d.Download(make([]byte, 4), m)
	assert.GreaterOrEqual(t, time.Since(start), 150*time.Millisecond)
	assert.ErrorIs(t, err, card.ErrFatal)
	assert.ErrorContains(t, err, "did not end within 150ms, which WEFT_ZE_TIMEOUT can raise")
	intel.Set(t, "stalled", 0)
	assert.ErrorIs(t, d.Upload(m, make([]byte, 4)), card.ErrFatal)

	for _, bad := range []string{"soon", "-1s", "5"} {
		t.Setenv("WEFT_ZE_TIMEOUT", bad)
		_, err = Open(0)
		assert.ErrorContains(t, err, "WEFT_ZE_TIMEOUT is")
	}
}
