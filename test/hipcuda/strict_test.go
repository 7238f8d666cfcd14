package hipcuda

import (
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDeviceMemoryIsUnreadableAndStartsAsNaN(t *testing.T) {
	d := newDriver(t)
	device := d.get("hipMalloc", 4)
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	assert.Panics(t, func() { t.Log(*asPointer[int32](device)) })
	var value float32
	d.must("hipMemcpyDtoHAsync", &value, device, 4, d.stream())
	assert.NotEqual(t, value, value)
}

func TestMistakesAreRejectedAndCounted(t *testing.T) {
	d := newDriver(t)
	stream, gone, device, host := d.stream(), d.stream(), d.get("hipMalloc", 8), make([]byte, 16)
	d.must("hipStreamDestroy", gone)
	before := rejections()
	assert.Equal(t, invalidHandle, d.call("hipStreamSynchronize", gone))
	assert.Equal(t, invalidHandle, d.call("hipEventDestroy", stream))
	assert.Equal(t, invalidValue, d.call("hipMemcpyHtoDAsync", device, host, 9, stream))
	assert.Equal(t, invalidValue, d.call("hipMemcpyHtoDAsync", host, device, 8, stream))
	assert.Equal(t, invalidValue, d.call("hipFree", device+4))
	assert.Equal(t, invalidImage, d.call("hipModuleLoadData", new(uintptr), d.image("", "gfx1100")))
	assert.Equal(t, before+6, rejections())
	assert.ErrorContains(t, audit(nil), "rejected")

	d.must("cuInit", 0)
	assert.Equal(t, invalidContext, d.call("cuMemAlloc_v2", new(uintptr), 8))
}

func TestIllegalCallsEndACapture(t *testing.T) {
	d := newDriver(t)
	stream, other, device, event, earlier := d.stream(), d.stream(), d.get("hipMalloc", 8), d.event(), d.event()
	d.must("hipEventRecord", earlier, other)
	allocate := func() int { return d.call("hipMalloc", new(uintptr), 8) }
	elsewhere := func() int {
		result := make(chan int)
		go func() { result <- allocate() }()
		return <-result
	}
	for name, c := range map[string]struct {
		mode          int
		call          func() int
		result, atEnd int
	}{
		"a wait":                   {relaxedMode, func() int { return d.call("hipStreamSynchronize", stream) }, captureUnsupported, captureInvalidated},
		"a query":                  {relaxedMode, func() int { return d.call("hipStreamQuery", stream) }, captureUnsupported, captureInvalidated},
		"a wait for the card":      {relaxedMode, func() int { return d.call("hipDeviceSynchronize") }, captureUnsupported, captureInvalidated},
		"a pageable copy":          {relaxedMode, func() int { return d.call("hipMemcpyHtoDAsync", device, new(int), 8, stream) }, captureUnsupported, captureInvalidated},
		"an event from outside":    {relaxedMode, func() int { return d.call("hipStreamWaitEvent", stream, earlier, 0) }, captureIsolation, captureInvalidated},
		"allocating, relaxed":      {relaxedMode, allocate, 0, 0},
		"allocating, thread-local": {threadLocalMode, allocate, captureUnsupported, captureInvalidated},
		"elsewhere, thread-local":  {threadLocalMode, elsewhere, 0, 0},
		"elsewhere, global":        {globalMode, elsewhere, captureUnsupported, captureInvalidated},
		"a fork with no join": {relaxedMode, func() int {
			d.must("hipEventRecord", event, stream)
			d.must("hipStreamWaitEvent", other, event, 0)
			return d.call("hipMemsetD8Async", device, 0, 8, other)
		}, 0, captureUnjoined},
	} {
		d.must("hipStreamBeginCapture", stream, c.mode)
		assert.Equal(t, c.result, c.call(), name)
		assert.Equal(t, c.atEnd, d.call("hipStreamEndCapture", stream, new(uintptr)), name)
	}
}

func TestEveryKindOfLeakIsCounted(t *testing.T) {
	d := newDriver(t)
	stream := d.stream()
	graph := func() (graph uintptr) {
		d.must("hipStreamBeginCapture", stream, relaxedMode)
		d.must("hipStreamEndCapture", stream, &graph)
		return graph
	}
	for kind, c := range map[string]struct {
		create  func() uintptr
		release string
	}{
		"device allocations": {func() uintptr { return d.get("hipMalloc", 8) }, "hipFree"},
		"pinned allocations": {func() uintptr { return d.get("hipHostMalloc", 8, 0) }, "hipHostFree"},
		"streams":            {d.stream, "hipStreamDestroy"},
		"events":             {d.event, "hipEventDestroy"},
		"modules":            {func() uintptr { return d.get("hipModuleLoadData", d.image("", "gfx90a")) }, "hipModuleUnload"},
		"graphs":             {graph, "hipGraphDestroy"},
		"executable graphs":  {func() uintptr { return d.get("hipGraphInstantiateWithFlags", graph(), 0) }, "hipGraphExecDestroy"},
		"rocBLAS handles":    {func() uintptr { return d.get("rocblas_create_handle") }, "rocblas_destroy_handle"},
	} {
		before := live()[kind]
		handle := c.create()
		assert.Equal(t, before+1, live()[kind], kind)
		assert.ErrorContains(t, audit(nil), kind)
		d.must(c.release, handle)
		assert.Equal(t, before, live()[kind], kind)
	}
}

func TestAFailureIsInjectedWhereAsked(t *testing.T) {
	d := newDriver(t)
	allocate := func() int { return d.call("hipMalloc", new(uintptr), 8) }
	inject("hipMalloc", 1, once)
	assert.Equal(t, []int{0, unknown, 0}, []int{allocate(), allocate(), allocate()})
	inject("hipMalloc", 0, onceOutOfMemory)
	assert.Equal(t, []int{outOfMemory, 0}, []int{allocate(), allocate()})
	if childTask == "" {
		output, err := inChild(t, t.Name(), "lose the card")
		require.NoError(t, err, output)
		return
	}
	inject("hipMalloc", 0, forGood)
	assert.Equal(t, []int{illegalAddress, illegalAddress}, []int{allocate(), d.call("hipDeviceSynchronize")})
}

// The stand-in ends the process at a fault in queued work, so each is made in a process of its own.
func TestFaultsAreFatal(t *testing.T) {
	d := newDriver(t)
	running := func(body string) func() {
		return func() {
			function, _ := d.kernel(body)
			d.launch(function, 0, 64, d.get("hipMalloc", 256))
		}
	}
	faults := map[string]func(){
		"Segmentation fault, in block 0, thread 63": running("p[t + 1] = 0;"),
		"misaligned access":                         running("*(long*)(p + 1) = 0;"),
		"wrote past its shared memory":              running("extern __shared__ int s[]; s[256] = 0;"),
		"wait in different places":                  running("if (t < 9) __syncthreads(); else p[t] = __shfl(t, 0);"),
		"uses memory that is not allocated": func() {
			function, _ := d.kernel("")
			freed := d.get("hipMalloc", 8)
			d.must("hipFree", freed)
			d.launch(function, 0, 1, freed)
		},
		"uses another card's memory": func() {
			function, _ := d.kernel("")
			stream := d.stream()
			d.must("hipSetDevice", 1)
			d.launch(function, stream, 1, d.get("hipMalloc", 8))
			d.must("hipSetDevice", 0)
		},
		"was unloaded before it ran": func() {
			function, module := d.kernel("")
			d.launch(function, 0, 1, 0)
			d.must("hipModuleUnload", module)
		},
		"workspace was used by other work": func() {
			handle, x := d.get("rocblas_create_handle"), d.get("hipMalloc", 256)
			for range 20 {
				d.must("rocblas_set_stream", handle, d.stream())
				d.gemm(handle, plain, 1, 1, 1, x, 1, x, 1, x+4, 1)
			}
		},
	}
	if childTask != "" {
		faults[childTask]()
		d.must("hipDeviceSynchronize")
		return
	}
	for message := range faults {
		output, err := inChild(t, t.Name(), message)
		assert.Error(t, err, message)
		assert.Regexp(t, "stand-in: fault: .*"+message, output)
	}
}
