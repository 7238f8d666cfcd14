package card

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/kernels/gpu"
)

// textDriver is a card whose images are source, and whose functions are their definitions there. It runs nothing.
type textDriver struct {
	Driver
	compiles, loaded atomic.Int32
	failure          atomic.Pointer[error] // of the next load
}

type (
	idleStream struct{ Stream }
	idleEvent  struct{ Event }
	textModule struct {
		driver *textDriver
		text   string
	}
)

func (*textDriver) Enter() error                         { return nil }
func (*textDriver) Close() error                         { return nil }
func (*textDriver) NewStream() (Stream, error)           { return idleStream{}, nil }
func (*textDriver) NewEvent(EventOptions) (Event, error) { return idleEvent{}, nil }
func (idleStream) Record(Event) error                    { return nil }
func (idleStream) Destroy() error                        { return nil }
func (idleEvent) Synchronize() error                     { return nil }
func (idleEvent) Destroy() error                         { return nil }

func (d *textDriver) LoadModule(image []byte) (Module, error) {
	if failure := d.failure.Swap(nil); failure != nil {
		return nil, *failure
	}
	d.loaded.Add(1)
	return textModule{d, string(image)}, nil
}

func (m textModule) Function(name string, _ int) (Function, error) {
	if strings.Count(m.text, name+"=") != 1 {
		return nil, fmt.Errorf("no one %s in %q", name, m.text)
	}
	_, rest, _ := strings.Cut(m.text, name+"=")
	definition, _, _ := strings.Cut(rest, ";")
	return definition, nil
}

func (m textModule) Unload() error {
	m.driver.loaded.Add(-1)
	return nil
}

func newTextDevice(t *testing.T, batch int) (*Device, *textDriver) {
	driver := new(textDriver)
	compile := func(s Source) ([]byte, error) {
		if driver.compiles.Add(1); strings.Contains(s.Text, "bad") || strings.Count(s.Text, "prelude") != 1 {
			return nil, fmt.Errorf("cannot compile %q", s.Text)
		}
		return []byte(s.Text), nil
	}
	d, err := New(Config{Driver: driver, Toolchain: Toolchain{
		Target: gpu.Target{Dialect: &gpu.Dialect{Prelude: "prelude;"}}, Compiler: Compiler{Batch: batch, Serial: true, Compile: compile},
	}})
	require.NoError(t, err)
	return d.(*Device), driver
}

// defining returns a kernel that has the same name as every other.
func defining(definition any) Source {
	return Source{Name: "weft_k", Text: fmt.Sprintf("prelude;weft_k=%v;", definition), Generated: true}
}

func assertGets(t *testing.T, d *Device, from, to int) {
	var sources []Source
	for i := from; i < to; i++ {
		sources = append(sources, defining(i))
	}
	kernels, err := d.kernels.get(sources...)
	assert.NoError(t, err)
	for i, k := range kernels {
		assert.Equal(t, fmt.Sprint(from+i), k.function)
	}
}

func TestBatchesAreFoundAgainOnDisk(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("WEFT_CACHE", folder)
	d, driver := newTextDevice(t, 8)
	assertGets(t, d, 0, 20)
	assert.EqualValues(t, 3, driver.compiles.Load())

	d, driver = newTextDevice(t, 8)
	assertGets(t, d, 5, 12)
	assert.Zero(t, driver.compiles.Load())
	assert.EqualValues(t, 2, driver.loaded.Load(), "a program is loaded once for all its kernels")

	// Eviction, or a process that was killed, can leave any one entry missing.
	entries, err := filepath.Glob(filepath.Join(folder, "*", "*", "*"))
	require.NoError(t, err)
	require.Len(t, entries, 20+3)
	for _, entry := range entries {
		require.NoError(t, os.Remove(entry))
		d, _ = newTextDevice(t, 8)
		assertGets(t, d, 0, 20)
	}
}

func TestEachKernelIsCompiledOnce(t *testing.T) {
	t.Setenv("WEFT_CACHE", "off")
	d, driver := newTextDevice(t, 1)
	var all sync.WaitGroup
	for i := range 16 {
		all.Go(func() { assertGets(t, d, i, i+25) })
	}
	all.Wait()
	assert.EqualValues(t, 40, driver.compiles.Load())
}

func TestABadKernelSpoilsNoOther(t *testing.T) {
	t.Setenv("WEFT_CACHE", "off")
	d, driver := newTextDevice(t, 8)
	_, err := d.kernels.get(defining(0), defining("bad"), defining(1))
	assert.EqualError(t, err, `cannot compile "prelude;weft_k=bad;"`)
	before := driver.compiles.Load()
	assertGets(t, d, 0, 2)
	assert.Equal(t, before, driver.compiles.Load())
}

func TestOnlyAFatalErrorIsRemembered(t *testing.T) {
	t.Setenv("WEFT_CACHE", "off")
	d, driver := newTextDevice(t, 1)
	passing, fatal := errors.New("passing"), fmt.Errorf("%w: fault", ErrFatal)
	driver.failure.Store(&passing)
	_, err := d.kernels.get(defining(0))
	assert.ErrorIs(t, err, passing)
	assertGets(t, d, 0, 1)

	driver.failure.Store(&fatal)
	_, loadErr := d.kernels.get(defining(1))
	_, allocErr := d.Alloc(1)
	_, fenceErr := d.Fence()
	for _, err := range []error{loadErr, allocErr, fenceErr} {
		assert.ErrorIs(t, err, fatal)
	}
}

func TestLoadedModulesAreBounded(t *testing.T) {
	t.Setenv("WEFT_CACHE", "off")
	d, driver := newTextDevice(t, 1)
	for from := 0; from < maxLoadedKernels+1000; from += 100 {
		assertGets(t, d, from, from+100)
	}
	assert.Eventually(t, func() bool {
		runtime.GC()
		return driver.loaded.Load() == maxLoadedKernels
	}, 10*time.Second, 10*time.Millisecond)
	require.NoError(t, d.Close())
	assert.Zero(t, driver.loaded.Load())
}

func TestDisposalsTakeTurnsAndShareAWait(t *testing.T) {
	const count = 100
	d, _ := newTextDevice(t, 1)
	var inDriver, released atomic.Int32
	var all sync.WaitGroup
	for range count {
		all.Go(func() {
			d.dispose(func() error {
				defer inDriver.Add(-1)
				assert.EqualValues(t, 1, inDriver.Add(1))
				if released.Add(1) == 1 {
					time.Sleep(20 * time.Millisecond) // for the others to arrive
				}
				return nil
			})
		})
	}
	all.Wait()
	assert.EqualValues(t, count, released.Load())
	assert.Less(t, d.disposals.begun.Load(), uint64(count))
}
