package hipcuda

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// digits returns functions that queue work which appends a 1 or a 2 to a number.
func digits(d driver) (number []int32, one, two func(stream uintptr)) {
	number = pinned[int32](d, 1)
	appending := func(digit string) func(uintptr) {
		function, _ := d.kernel("*p = *p * 10 + " + digit + ";")
		return func(stream uintptr) { d.launch(function, stream, 1, addressOf(number)) }
	}
	return number, appending("1"), appending("2")
}

var inOrder, eitherOrder = map[int32]bool{12: true}, map[int32]bool{12: true, 21: true}

func TestAWaitRunsOnlyWhatItMust(t *testing.T) {
	d := newDriver(t)
	number, one, two := digits(d)
	stream, other, event := d.stream(), d.stream(), d.event()
	two(other)
	one(stream)
	d.must("hipEventRecord", event, stream)
	one(stream)
	assert.Zero(t, number[0])
	d.must("hipEventSynchronize", event)
	assert.EqualValues(t, 1, number[0])
	assert.Equal(t, notReady, d.call("hipStreamQuery", stream))
	assert.Zero(t, d.call("hipStreamQuery", stream), "polling makes progress")
	assert.EqualValues(t, 11, number[0])
	d.must("hipDeviceSynchronize")
	assert.EqualValues(t, 112, number[0])
}

func TestWorkAlsoRunsEarlyAndUnasked(t *testing.T) {
	d := newDriver(t)
	number, one, _ := digits(d)
	stream := d.stream()
	hold()()
	assert.Equal(t, map[int32]bool{0: true, 1: true}, outcomes(func() int32 {
		d.must("hipStreamSynchronize", stream)
		number[0] = 0
		one(stream)
		return atomic.LoadInt32(&number[0])
	}))
	release := hold()
	d.must("hipStreamSynchronize", stream)
	number[0] = 0
	one(stream)
	release()
	assert.Eventually(t, func() bool { return atomic.LoadInt32(&number[0]) == 1 }, time.Minute, time.Millisecond)
}

func TestStreamsAreOrderedOnlyByEvents(t *testing.T) {
	d := newDriver(t)
	number, one, two := digits(d)
	first, second, event := d.stream(), d.stream(), d.event()
	race := func(waits bool) int32 {
		number[0] = 0
		one(first)
		if d.must("hipEventRecord", event, first); waits {
			d.must("hipStreamWaitEvent", second, event, 0)
		}
		two(second)
		d.must("hipDeviceSynchronize")
		return number[0]
	}
	assert.Equal(t, eitherOrder, outcomes(func() int32 { return race(false) }))
	assert.Equal(t, inOrder, outcomes(func() int32 { return race(true) }))
	for i := range 10 {
		seed(i)
		before := race(false)
		seed(i)
		assert.Equal(t, before, race(false), "one seed gives one order")
	}
}

func TestAGraphIsOrderedOnlyByItsEdges(t *testing.T) {
	d := newDriver(t)
	number, one, two := digits(d)
	stream := d.stream()
	orders := func(between func()) map[int32]bool {
		var graph uintptr
		d.must("hipStreamBeginCapture", stream, relaxedMode)
		one(stream)
		between()
		two(stream)
		d.must("hipStreamEndCapture", stream, &graph)
		executable := d.get("hipGraphInstantiateWithFlags", graph, 0)
		return outcomes(func() int32 {
			number[0] = 0
			d.must("hipGraphLaunch", executable, stream)
			d.must("hipStreamSynchronize", stream)
			return number[0]
		})
	}
	assert.Equal(t, inOrder, orders(func() {}))
	assert.Equal(t, eitherOrder, orders(func() { d.must("hipStreamUpdateCaptureDependencies", stream, 0, 0, 1) }))
}

func TestPinnedMemoryIsCopiedLateAndOtherMemoryAtOnce(t *testing.T) {
	d := newDriver(t)
	stream, device := d.stream(), d.get("hipMalloc", 4)
	arrives := func(from []int32) (got int32) {
		from[0] = 1
		d.must("hipMemcpyHtoDAsync", device, from, 4, stream)
		from[0] = 2
		d.must("hipMemcpyDtoHAsync", &got, device, 4, stream)
		return got
	}
	assert.EqualValues(t, 2, arrives(pinned[int32](d, 1)))
	assert.EqualValues(t, 1, arrives(make([]int32, 1)))
}

func TestThreadsAreOrderedOnlyByBarriers(t *testing.T) {
	d := newDriver(t)
	result, stream := pinned[int32](d, 1), d.stream()
	seen := func(reader, barrier string) map[int32]bool {
		function, _ := d.kernel("extern __shared__ int s[]; if (t == 0) s[0] = 7; " + barrier + "; if (t == " + reader + ") *p = s[0];")
		return outcomes(func() int32 {
			d.launch(function, stream, 128, addressOf(result))
			d.must("hipStreamSynchronize", stream)
			return result[0]
		})
	}
	written, writtenOrNot := map[int32]bool{7: true}, map[int32]bool{7: true, -1: true}
	assert.Equal(t, writtenOrNot, seen("1", ""))
	assert.Equal(t, written, seen("1", "__builtin_amdgcn_wave_barrier()"))
	assert.Equal(t, writtenOrNot, seen("64", "__builtin_amdgcn_wave_barrier()"))
	assert.Equal(t, written, seen("64", "__syncthreads()"))
}

func TestShufflesAndVotesSpanAWavefront(t *testing.T) {
	for device, width := range []int32{64, 32} {
		d := newDriver(t)
		d.must("hipSetDevice", device)
		results, stream := pinned[[4]int32](d, 128), d.stream()
		function, _ := d.kernel(`p += 4 * t; p[0] = __shfl_xor(t, 32); p[1] = __shfl_up(t, 3); p[2] = __shfl(t, 37); p[3] = __popcll(__ballot(t % 2));`)
		d.launch(function, stream, len(results), addressOf(results))
		d.must("hipStreamSynchronize", stream)
		for thread := range int32(len(results)) {
			want := [4]int32{thread ^ 32%width, thread - 3, thread/width*width + 37%width, width / 2}
			if thread%width < 3 {
				want[1] = thread
			}
			assert.Equal(t, want, results[thread], "thread %d of %d", thread, width)
		}
	}
}

func TestMultiplyAddsFuseUnlessThatIsTurnedOff(t *testing.T) {
	d := newDriver(t)
	x, stream := pinned[float32](d, 3), d.stream()
	x[0], x[1] = 1+0x1p-12, -(1 + 0x1p-11)
	remainder := func(options ...string) float32 {
		image := d.image(`extern "C" __global__ void test(float* x) { x[2] = x[0] * x[0] + x[1]; }`, "gfx90a", options...)
		d.launch(d.get("hipModuleGetFunction", d.get("hipModuleLoadData", image), "test"), stream, 1, addressOf(x))
		d.must("hipStreamSynchronize", stream)
		return x[2]
	}
	assert.Equal(t, float32(0x1p-24), remainder())
	assert.Zero(t, remainder("-ffp-contract=off"))
}
