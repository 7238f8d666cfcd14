package intel

import (
	"os"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/dynlib"
)

// Present reports whether the tests are run with Intel's tools, and with the stand-in as the loader's driver.
func Present() bool { return os.Getenv("WEFT_TEST_INTEL") != "" }

// Need skips the test unless the stand-in is Present.
func Need(t testing.TB) {
	t.Helper()
	if !Present() {
		t.Skip("it needs Level Zero's loader and headers, ocloc and the stand-in driver, which .ci/intel installs")
	}
}

var exchange = sync.OnceValues(func() (*dynlib.Func, error) {
	lib, err := dynlib.Open(os.Getenv("ZE_ENABLE_ALT_DRIVERS"))
	if err != nil {
		return nil, err
	}
	return lib.Lookup("standin_exchange")
})

func call(name string, value *int64) (int64, error) {
	f, err := exchange()
	if err != nil {
		return 0, err
	}
	return int64(f.Call(uintptr(unsafe.Pointer(dynlib.CString(name))), uintptr(unsafe.Pointer(value)))), nil
}

// Live returns how many objects have been made and not released.
func Live() (int64, error) { return call("live", nil) }

func swap(t testing.TB, name string, value *int64) int64 {
	t.Helper()
	Need(t)
	old, err := call(name, value)
	require.NoError(t, err)
	return old
}

// Get returns one of the stand-in's settings or counts.
func Get(t testing.TB, name string) int64 {
	t.Helper()
	return swap(t, name, nil)
}

// Set changes one of the stand-in's settings until the test ends.
func Set(t testing.TB, name string, value int64) {
	t.Helper()
	old := swap(t, name, &value)
	t.Cleanup(func() { swap(t, name, &old) })
}

// Counter returns a function that says how much one of the stand-in's counts has grown since now.
func Counter(t testing.TB, name string) func() int64 {
	t.Helper()
	start := Get(t, name)
	return func() int64 { return Get(t, name) - start }
}
