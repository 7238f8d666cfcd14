package hipcuda

import (
	"path/filepath"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/devices"
	"github.com/weft/weft/tensor"
)

func TestStridedDataGoesThroughRocBLAS(t *testing.T) {
	needStandIn(t)
	if childTask == "" {
		libraries := filepath.Join(folder, "hip") + ":" + filepath.Join(folder, "rocblas")
		output, err := inChild(t, t.Name(), "copy", "WEFT_DEVICE=rocm", "WEFT_CACHE=off", "LD_LIBRARY_PATH="+libraries)
		require.NoError(t, err, output)
		return
	}
	d, err := devices.Default()
	require.NoError(t, err)
	const count = 1<<28 + 1<<20 // over 2 GiB, of which few pages are touched; make would clear them all
	mapped, err := syscall.Mmap(-1, 0, 8*count, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE|syscall.MAP_NORESERVE)
	require.NoError(t, err)
	values := unsafe.Slice((*int64)(unsafe.Pointer(&mapped[0])), count)
	for form, c := range map[string]struct{ rows, columns, stride int }{
		"matrix_async": {3, 400, 500}, "vector_async": {1024, 1, 7}, "matrix_async_64": {2, 400, 1 << 28}, "vector_async_64": {1025, 1, 1 << 18},
	} {
		want := make([]int64, c.rows*c.columns)
		at := func(i int) *int64 { return &values[i/c.columns*c.stride+i%c.columns] }
		for i := range want {
			want[i], *at(i) = int64(i+1), int64(i+1)
		}
		x := tensor.FromStrided(values, c.rows, c.columns, c.stride)
		got, err := tensor.Read[int64](x)
		require.NoError(t, err)
		assert.Equal(t, want, got, form)

		values[c.columns] = 99 // in the first gap
		require.NoError(t, tensor.ReadStrided(values, c.stride, x.Neg()))
		for i := range got {
			got[i] = -*at(i)
		}
		assert.Equal(t, want, got, form)
		assert.EqualValues(t, 99, values[c.columns], form)
		assert.Equal(t, []int{1, 1}, []int{calls()["rocblas_set_"+form], calls()["rocblas_get_"+form]}, form)
	}
	assert.NoError(t, audit(d))
}
