package exec_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
)

const small, large = 64, 1 << 20

func filled(d *exec.Device, v byte, size int) *exec.Buffer {
	return exec.CopyToNew(bytes.Repeat([]byte{v}, size), d)
}

func run(t *testing.T, p *exec.Plan, input *exec.Buffer) *exec.Buffer {
	results, err := p.Run([]*exec.Buffer{input}, nil, nil)
	require.NoError(t, err)
	return results[0]
}

func assertFilled(t *testing.T, b *exec.Buffer, v byte, size int) {
	t.Helper()
	got := make([]byte, size)
	require.NoError(t, b.Read(got))
	assert.Equal(t, size, bytes.Count(got, []byte{v}), "it starts with %d, not %d", got[0], v)
}

func TestFreedMemoryIsReusedWhileTheDeviceIsBehind(t *testing.T) {
	q, d := newQueue(100 * large)
	p, x := planOf(t, d, nil, large), filled(d, 0, large)
	for range 20 {
		next := run(t, p, x)
		x.Free()
		x = next
	}
	assertFilled(t, x, 20, large)
	assert.Equal(t, 2, q.allocs)
	assert.Equal(t, exec.Stats{
		Plans: 1, PlansCached: 1, Runs: 20, Kernels: 20, Streams: 1,
		BytesInUse: large, BytesCached: large, PeakBytes: 2 * large, LimitBytes: 100 * large,
	}, d.Stats())
	x.Free()
	assert.ErrorIs(t, x.Read(make([]byte, large)), exec.ErrFreed)
}

func TestAFullDeviceReclaimsDroppedBuffersAndOtherSizes(t *testing.T) {
	_, d := newQueue(4 * large)
	x := filled(d, 0, large)
	for i := range 12 {
		x = run(t, planOf(t, d, nil, large+i/4*large/4), x)
	}
	assertFilled(t, x, 12, large+large/2)
}

func TestDroppedBuffersAreCollectedLongBeforeTheDeviceIsFull(t *testing.T) {
	const size = 8 * large
	q, d := newQueue(2000 * large)
	p, x := planOf(t, d, nil, size), filled(d, 0, small)
	for range 60 { // few enough that the device never starts
		run(t, p, x)
	}
	assert.Less(t, q.allocs, 40)
}

func TestTheHostRunsOnlySoFarAhead(t *testing.T) {
	q, d := newQueue(100 * large)
	p, x := planOf(t, d, nil, small), filled(d, 0, small)
	for range 1000 {
		x = run(t, p, x)
	}
	assert.Greater(t, q.mostPending, 32)
	assert.Less(t, q.mostPending, 100)
	assertFilled(t, x, 1000%256, small)
}

func TestMappedMemoryIsNotReusedBeforeTheDeviceIsDoneWithIt(t *testing.T) {
	_, d := newQueue(100 * large)
	p := planOf(t, d, nil, small)
	var results []*exec.Buffer
	for i := range byte(200) {
		run(t, p, filled(d, 250, small)).Free()
		results = append(results, run(t, p, filled(d, i, small)))
	}
	for i, y := range results {
		assertFilled(t, y, byte(i+1), small)
	}
}

func TestASmallInputMovesToTheDeviceOnItsSecondUse(t *testing.T) {
	q, d := newQueue(100 * large)
	p, x := planOf(t, d, nil, small), filled(d, 7, small)
	for range 3 {
		assertFilled(t, run(t, p, x), 8, small)
	}
	assert.NotNil(t, q.inputs[0].Host)
	assert.Nil(t, q.inputs[1].Host)
	assert.Equal(t, q.inputs[1], q.inputs[2])
	assertFilled(t, x, 7, small)
}

func TestRequestsInTurnShareAnAddressAndKeepTheirValues(t *testing.T) {
	q, d := newQueue(100 * large)
	p := planOf(t, d, nil, small)
	var requests, responses []*exec.Buffer
	for i := range byte(40) {
		requests = append(requests, filled(d, i, 1000+int(i/8)))
		responses = append(responses, run(t, p, requests[i]))
		assertFilled(t, responses[i], i+1, small)
		assert.Equal(t, q.inputs[0].Addr, q.inputs[i].Addr)
	}
	for i := range byte(40) {
		assertFilled(t, requests[i], i, 1000+int(i/8))
		assertFilled(t, responses[i], i+1, small)
	}
}

func TestRunningOutOfMemoryLeavesInputsUnchanged(t *testing.T) {
	_, d := newQueue(4 * large)
	x, inPlace := filled(d, 1, large), map[int]int{0: 0}
	_, err := planOf(t, d, inPlace, large, large, 3*large).Run([]*exec.Buffer{x}, nil, nil)
	require.ErrorIs(t, err, exec.ErrOutOfMemory)
	assertFilled(t, x, 1, large)
	assert.Equal(t, large, d.Stats().BytesInUse)

	assertFilled(t, run(t, planOf(t, d, inPlace, large, 3*large), x), 2, 3*large)
	assertFilled(t, x, 2, large)
}

func TestUninitialisedSlicesAreSeparateAndWhole(t *testing.T) {
	for _, count := range []int{0, 1, 512, 513, 100_001} {
		a, errA := exec.Uninitialised[uint64](count)
		b, errB := exec.Uninitialised[uint64](count)
		require.NoError(t, errors.Join(errA, errB))
		want := make([]uint64, count)
		for i := range want {
			want[i], a[i], b[i] = uint64(i), uint64(i), 0
		}
		exec.Collect()
		assert.Equal(t, want, a)
	}
}

func TestABufferIsReadyOnceWaitedFor(t *testing.T) {
	_, d := newQueue(100 * large)
	for _, size := range []int{small, large} {
		y := run(t, planOf(t, d, nil, size), filled(d, 1, small))
		assert.False(t, y.Ready())
		require.NoError(t, y.Wait())
		assert.True(t, y.Ready())
		assertFilled(t, y, 2, size)
	}
}
