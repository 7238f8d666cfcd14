package cudatest

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/cuda/internal/driver"
	"github.com/weft/weft/exec/cuda/internal/locate"
	"github.com/weft/weft/exec/cuda/internal/nvrtc"
)

// Card is the first GPU. What it hands out is released when the test ends.
type Card struct {
	driver.Properties
	Major  int // the newest CUDA that suits it
	Driver card.Driver
	Stream card.Stream
	t      testing.TB
}

// need skips the test if err is set, unless WEFT_DEVICE asks for CUDA: then it fails.
func need(t testing.TB, err error) {
	t.Helper()
	if err != nil && !strings.HasPrefix(os.Getenv("WEFT_DEVICE"), "cuda") {
		t.Skip(err)
	}
	require.NoError(t, err)
}

// Compiler returns NVRTC, with or without a GPU. If there is none, the test is skipped, unless
// WEFT_DEVICE asks for CUDA or WEFT_TEST_NVRTC is set.
func Compiler(t testing.TB) *nvrtc.Compiler {
	t.Helper()
	compiler, err := nvrtc.Open(locate.NewestMajor)
	if os.Getenv("WEFT_TEST_NVRTC") != "" {
		require.NoError(t, err)
	}
	need(t, err)
	return compiler
}

// Open makes the first card's context current for the rest of the test, but not for its subtests.
// If there is none, the test is skipped, unless WEFT_DEVICE asks for CUDA.
func Open(t testing.TB) *Card {
	t.Helper()
	need(t, driver.Init())
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	device, err := driver.GetDevice(0)
	require.NoError(t, err)
	c := &Card{t: t}
	c.Properties, err = device.Properties()
	require.NoError(t, err)
	c.Driver, err = device.Open(c.Properties) // not closed, since making its context again takes 0.2 s
	require.NoError(t, err)
	require.NoError(t, c.Driver.Enter())
	major, _, err := driver.Version()
	require.NoError(t, err)
	c.Major = locate.Major(major, c.Capability)
	c.Stream, err = c.Driver.NewStream()
	require.NoError(t, err)
	c.release(c.Stream.Destroy)
	return c
}

// Need treats err, from loading a library, as Open treats a missing card.
func (c *Card) Need(err error) { need(c.t, err) }

func (c *Card) release(f func() error) { c.t.Cleanup(func() { require.NoError(c.t, f()) }) }

// Kernel compiles source and returns its kernel called name.
func (c *Card) Kernel(source, name string, sharedBytes int) card.Function {
	compiler, err := nvrtc.Open(c.Major)
	c.Need(err)
	image, err := compiler.Compile(source, name+".cu", c.Capability)
	require.NoError(c.t, err)
	module, err := c.Driver.LoadModule(image)
	require.NoError(c.t, err)
	c.release(module.Unload)
	function, err := module.Function(name, sharedBytes)
	require.NoError(c.t, err)
	return function
}

// Upload returns new device memory that holds data.
func (c *Card) Upload(data []byte) uint64 {
	address, err := c.Driver.Alloc(len(data))
	require.NoError(c.t, err)
	c.release(func() error { return c.Driver.Free(address) })
	require.NoError(c.t, c.Stream.CopyToDevice(address, data))
	return address
}

// Download waits for the stream and returns size bytes of device memory.
func (c *Card) Download(address uint64, size int) []byte {
	data := make([]byte, size)
	require.NoError(c.t, c.Stream.CopyToHost(data, address))
	require.NoError(c.t, c.Stream.Synchronize())
	return data
}

// Record returns calls as a graph.
func (c *Card) Record(calls ...card.Call) (card.Recording, error) {
	recording, err := c.Driver.Record(calls)
	if err == nil {
		c.release(recording.Destroy)
	}
	return recording, err
}

// Capture returns the work that queue puts on a stream, as a graph.
func (c *Card) Capture(queue func(driver.Stream) error) (card.Recording, error) {
	return c.Record(card.Call{Library: &card.LibraryCall{Queue: func(s card.Stream, _ []uint64) error { return queue(driver.Stream(s.Handle())) }}})
}
