package conformance

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/tensor"
)

// The hard cases of large arrays, large graphs and many shapes.

// inParallel calls f for each number below count, on every core.
func inParallel(count int, f func(i int)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < count; i = int(next.Add(1)) - 1 {
				f(i)
			}
		})
	}
	workers.Wait()
}

func memory() runtime.MemStats {
	var stats runtime.MemStats
	// Cleanups run some time after their collection, and what they let go may have cleanups too.
	for range 3 {
		exec.Collect()
	}
	runtime.ReadMemStats(&stats)
	return stats
}

func TestTheLastElementPastTwoToThe31(t *testing.T) {
	skipIfTooHeavy(t)
	inTurn(t, func(t *testing.T, mode Mode) {
		const length = 1<<31 + 5
		long := mode.apply(t, func(in tensors) tensors {
			return tensors{tensor.Concat(0, in[0].BroadcastTo(length-1), in[0].AddScalar(2))}
		}, tensor.From([]uint8{7}))[0]
		defer long.Free()
		out := mode.apply(t, func(in tensors) tensors {
			return tensors{in[0].Slice(0, -2, tensor.End), in[0].Take(0, in[1]), in[0].Max()}
		}, long, tensor.From([]int64{4, length - 1}))
		assertHolds(t, out[0], 7, 9)
		assertHolds(t, out[1], 7, 9)
		assertHolds(t, out[2], 9)
	})
}

func TestSixtyDoublings(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode Mode) {
		out := mode.apply(t, func(in tensors) tensors {
			x := in[0]
			for range 60 {
				x = x.Add(x)
			}
			return append(tensors{x}, tensor.Grad(x, in[0])...)
		}, vector(3))
		assertHolds(t, out[0], 3<<60)
		assertHolds(t, out[1], 1<<60)
	})
}

// assertLinear counts the bytes allocated, which unlike time do not depend on the machine's load.
func assertLinear(t *testing.T, size int, work func(size int)) {
	cost := func(size int) float64 {
		before := memory().TotalAlloc
		work(size)
		return float64(memory().TotalAlloc - before)
	}
	small, large := cost(size/8), cost(size)
	assert.Less(t, large, 16*small, "8 times the nodes")
}

func TestALongChainOfIncrements(t *testing.T) {
	if testing.Short() {
		t.Skip("too heavy for -short")
	}
	inTurn(t, func(t *testing.T, mode Mode) {
		assertLinear(t, 100_000, func(count int) {
			out := mode.apply(t, func(in tensors) tensors {
				x := in[0]
				for range count {
					x = x.AddScalar(1)
				}
				return tensors{x}
			}, vector(0, 5))
			assertHolds(t, out[0], float64(count), float64(count+5))
		})
	})
}

func TestTheSumOfAThousandTensors(t *testing.T) {
	inTurn(t, func(t *testing.T, mode Mode) {
		assertLinear(t, 1000, func(count int) {
			terms := make(tensors, count)
			for i := range terms {
				terms[i] = vector(float32(i), 1)
			}
			out := mode.apply(t, func(in tensors) tensors {
				sum := in[0]
				for _, x := range in[1:] {
					sum = sum.Add(x)
				}
				return tensors{sum}
			}, terms...)
			assertHolds(t, out[0], float64(count*(count-1)/2), float64(count))
		})
	})
}

func TestThousandsOfShapesTakeBoundedMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("too heavy for -short")
	}
	inTurn(t, func(t *testing.T, mode Mode) {
		const half = 1100 // more than any cache holds
		step := mode.step(double)
		held := func(first int) (heap, device int) {
			inParallel(half, func(i int) {
				// The shapes differ but their sizes are few, so a device need not compile for each.
				shape := slices.Repeat([]int{1}, 13)
				size := 1
				for axis := range shape {
					shape[axis] += (first + i) >> axis & 1
					size *= shape[axis]
				}
				x := make([]float32, size)
				x[size-1] = float32(i)
				out, err := step(tensor.From(x, shape...))
				if assert.NoError(t, err) {
					y, err := tensor.Read[float32](out[0])
					assert.True(t, err == nil && y[size-1] == float32(2*i), "shape %v: %v", shape, err)
					out[0].Free()
				}
			})
			heap, stats := int(memory().HeapAlloc), defaultDevice(t).Stats()
			return heap, stats.BytesInUse
		}
		heap, device := held(0)
		laterHeap, laterDevice := held(half)
		// A leak grows in every round, but a GPU may open another of its few streams in any one.
		for round := 2; round < 5 && laterHeap-heap >= half*1024; round++ {
			heap = laterHeap
			laterHeap, laterDevice = held(round * half)
		}
		assert.Less(t, laterHeap-heap, half*1024, "bytes of Go's heap")
		assert.Less(t, laterDevice-device, half*256, "bytes on the device")
	})
}

func TestTwoShapesInTurnBothReplay(t *testing.T) {
	inTurn(t, func(t *testing.T, mode Mode) {
		step := mode.mustStep(t, double)
		round := func(v float32) {
			assertHolds(t, step(vector(v))[0], float64(2*v))
			assertHolds(t, step(vector(1, v))[0], 2, float64(2*v))
		}
		round(0)
		planned := defaultDevice(t).Stats().Plans
		for i := range 20 {
			round(float32(i))
		}
		assert.Equal(t, planned, defaultDevice(t).Stats().Plans)
	})
}
