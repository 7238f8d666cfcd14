package driver_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec/cuda/internal/cudatest"
	"github.com/weft/weft/exec/cuda/internal/driver"
)

// affine sets *out to *a * scale + *b.
const affine = `
typedef unsigned long long u64;
extern "C" __global__ void affine(u64* out, const u64* a, u64 scale, const u64* b) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  *out = *a * scale + *b;
}`

func word(v uint64) []byte { return binary.LittleEndian.AppendUint64(nil, v) }

func TestProperties(t *testing.T) {
	card := cudatest.Open(t)
	t.Logf("%+v", card.Properties)
	count, err := driver.DeviceCount()
	require.NoError(t, err)
	_, err = driver.GetDevice(count)
	assert.ErrorContains(t, err, "CUDA_ERROR_INVALID_DEVICE")
	free, total, err := driver.MemInfo()
	require.NoError(t, err)
	assert.Equal(t, card.MemoryBytes, total)
	assert.Less(t, free, total)
	assert.Equal(t, 48<<10, card.SharedPerBlock)
	assert.NotEmpty(t, card.Name)
}

func TestOutOfMemory(t *testing.T) {
	card := cudatest.Open(t)
	_, err := driver.MemAlloc(2 * card.MemoryBytes)
	assert.ErrorIs(t, err, driver.ErrOutOfMemory)
	assert.ErrorContains(t, err, "CUDA_ERROR_OUT_OF_MEMORY")
}

func TestCopiesAndEvents(t *testing.T) {
	card := cudatest.Open(t)
	other, err := driver.NewStream()
	require.NoError(t, err)
	start, err := driver.NewEvent(0)
	require.NoError(t, err)
	end, err := driver.NewEvent(driver.EventBlockingSync)
	require.NoError(t, err)
	host, mapped, err := driver.MemHostAlloc(4)
	require.NoError(t, err)

	require.NoError(t, start.Record(card.Stream))
	data := card.Upload([]byte{1, 2, 3, 4})
	require.NoError(t, card.Stream.Memset(data+1, 9, 2))
	require.NoError(t, end.Record(card.Stream))
	require.NoError(t, other.WaitEvent(end))
	require.NoError(t, other.CopyOnDevice(mapped, data, 4))
	require.NoError(t, other.Synchronize())
	assert.Equal(t, []byte{1, 9, 9, 4}, host)

	require.NoError(t, end.Synchronize())
	for _, query := range []func() (bool, error){end.Query, other.Query} {
		done, err := query()
		require.NoError(t, err)
		assert.True(t, done)
	}
	elapsed, err := end.Since(start)
	require.NoError(t, err)
	assert.Positive(t, elapsed)
	for _, err := range []error{start.Destroy(), end.Destroy(), other.Destroy(), driver.MemFreeHost(host)} {
		assert.NoError(t, err)
	}
}

func TestLaunchShape(t *testing.T) {
	card := cudatest.Open(t)
	launch := driver.Launch{
		Function: card.Kernel(`extern "C" __global__ void shape(unsigned char* out) {
  unsigned shared, cluster = 1;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared));
#if __CUDA_ARCH__ >= 900
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(cluster));
#endif
  out[0] = gridDim.x; out[1] = gridDim.y; out[2] = gridDim.z;
  out[3] = blockDim.x; out[4] = blockDim.y; out[5] = blockDim.z;
  out[6] = shared >> 10; out[7] = cluster;
}`, "shape"),
		Grid: [3]uint32{4, 3}, Block: [3]uint32{5, 6, 7}, SharedBytes: uint32(card.SharedPerBlockOptIn),
	}
	want := []byte{4, 3, 1, 5, 6, 7, byte(card.SharedPerBlockOptIn >> 10), 1}
	if card.Capability >= 90 {
		launch.Cluster, launch.Programmatic, want[7] = [3]uint32{2}, true, 2
	}
	require.NoError(t, launch.Function.SetAttribute(driver.FuncMaxDynamicShared, card.SharedPerBlockOptIn))
	out := card.Upload(word(0))
	require.NoError(t, card.Stream.Synchronize())
	require.NoError(t, card.Stream.Launch(&launch, []uint64{out}))
	assert.Equal(t, want, card.Download(out, 8))
	assert.ErrorContains(t, card.Stream.Launch(&launch, make([]uint64, driver.MaxArgs+1)), "at most 512")
}

func TestGraphWithBranches(t *testing.T) {
	card := cudatest.Open(t)
	launch := driver.Launch{Function: card.Kernel(affine, "affine"), Programmatic: card.Capability >= 90}
	one, root, left, right, out := card.Upload(word(1)), card.Upload(word(0)), card.Upload(word(0)), card.Upload(word(0)), card.Upload(word(0))
	add := func(after []driver.Node, args ...uint64) []driver.Node {
		require.NoError(t, card.Stream.SetCaptureTail(after))
		require.NoError(t, card.Stream.Launch(&launch, args))
		tail, err := card.Stream.CaptureTail()
		require.NoError(t, err)
		require.Len(t, tail, 1)
		return tail
	}
	var last driver.Node
	diamond := func(scale uint64) func() {
		return func() {
			top := add(nil, root, one, scale, one)
			sides := append(add(top, left, root, 10, one), add(top, right, root, 100, one)...)
			last = add(sides, out, left, 1000, right)[0]
		}
	}
	graph, exec := card.Capture(diamond(1))
	replay := func() uint64 {
		require.NoError(t, exec.Launch(card.Stream))
		return binary.LittleEndian.Uint64(card.Download(out, 8))
	}
	assert.EqualValues(t, 21_201, replay())

	args := []uint64{out, left, 10_000, right}
	require.NoError(t, exec.SetKernelParams(last, &launch, args))
	assert.EqualValues(t, 210_201, replay())
	if !testing.Short() { // the short run is the one under -race, where sync.Pool drops items
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			if exec.SetKernelParams(last, &launch, args) != nil || exec.Launch(card.Stream) != nil {
				t.Fail()
			}
		}))
	}

	similar, _ := card.Capture(diamond(2))
	require.NoError(t, exec.Update(similar))
	assert.EqualValues(t, 31_301, replay())
	different, _ := card.Capture(func() { add(nil, root, one, 1, one) })
	assert.ErrorIs(t, exec.Update(different), driver.ErrGraphUpdate)

	path := filepath.Join(t.TempDir(), "graph.dot")
	require.NoError(t, graph.WriteDot(path))
	dot, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, 4, bytes.Count(dot, []byte(" -> ")), "%s", dot)

	_, err = card.Stream.CaptureTail()
	assert.ErrorContains(t, err, "not capturing")
}
