package dynlib_test

import (
	"errors"
	"path/filepath"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/dynlib"
	"github.com/weft/weft/internal/dynlib/abitest"
)

func TestCalls(t *testing.T) {
	path := filepath.Join(t.TempDir(), "libsample.so")
	abitest.BuildLibrary(t, path, `
#include <string.h>
typedef long L;
L digits(L a, L b, L c, L d, L e, L f, L g, L h, L i, L j, L k, L l, L m, L n, L o, L p) {
  L all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p}, sum = 0;
  for (int x = 0; x < 16; x++) sum = sum * 16 + all[x];
  return sum;
}
int measure(const char* text, L* length) { *length = strlen(text); return -1; }
const char* greet(void) { return "hello"; }`)
	lib, err := dynlib.Open("libweft-absent.so", path)
	require.NoError(t, err)
	assert.Equal(t, path, lib.Name)

	var table dynlib.Table
	digits, measure, greet := table.Func("digits"), table.Func("measure"), table.Func("greet")
	require.NoError(t, table.Bind(lib))

	args := []uintptr{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}
	assert.Equal(t, uint64(0x0123456789abcdef), uint64(digits.Call(args...)))
	assert.Equal(t, uint64(0x0123456789abcdef), uint64(digits.CallPinned(args...)))
	assert.Zero(t, testing.AllocsPerRun(1000, func() { greet.CallPinned(1, 2, 3) }))

	var length int64
	result := measure.Call(uintptr(unsafe.Pointer(dynlib.CString("four"))), uintptr(unsafe.Pointer(&length)))
	assert.Equal(t, int32(-1), int32(result))
	assert.Equal(t, int64(4), length)
	assert.Equal(t, "hello", dynlib.GoString(greet.Call()))
	assert.Empty(t, dynlib.GoString(0))

	table.Func("absent")
	assert.EqualError(t, table.Bind(lib), path+" has no function absent")
}

func TestOpenNamesEveryCandidate(t *testing.T) {
	_, err := dynlib.Open("libweft-one.so", "libweft-two.so")
	if errors.Is(err, dynlib.ErrUnsupported) {
		t.Skip(err)
	}
	assert.ErrorContains(t, err, "libweft-one.so")
	assert.ErrorContains(t, err, "libweft-two.so")
}
