package driver_test

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/cuda/internal/cudatest"
	"github.com/weft/weft/exec/cuda/internal/driver"
	"github.com/weft/weft/exec/internal/cudalike"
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
	c := cudatest.Open(t)
	t.Logf("%+v", c.Properties)
	count, err := driver.DeviceCount()
	require.NoError(t, err)
	_, err = driver.GetDevice(count)
	assert.ErrorContains(t, err, "CUDA_ERROR_INVALID_DEVICE")
	assert.Equal(t, 48<<10, c.SharedPerBlock)
	assert.NotEmpty(t, c.Name)
}

func TestOutOfMemory(t *testing.T) {
	c := cudatest.Open(t)
	_, err := c.Driver.Alloc(2 * c.MemoryBytes)
	assert.ErrorIs(t, err, exec.ErrOutOfMemory)
	assert.ErrorContains(t, err, "CUDA_ERROR_OUT_OF_MEMORY")
}

func TestLaunchShape(t *testing.T) {
	c := cudatest.Open(t)
	launch := card.Launch{
		Function: c.Kernel(`extern "C" __global__ void shape(unsigned char* out) {
  unsigned shared, cluster = 1;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared));
#if __CUDA_ARCH__ >= 900
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(cluster));
#endif
  out[0] = gridDim.x; out[1] = gridDim.y; out[2] = gridDim.z;
  out[3] = blockDim.x; out[4] = blockDim.y; out[5] = blockDim.z;
  out[6] = shared >> 10; out[7] = cluster;
}`, "shape", c.SharedPerBlockOptIn),
		Grid: [3]uint32{4, 3, 1}, Block: [3]uint32{5, 6, 7}, SharedBytes: uint32(c.SharedPerBlockOptIn), Early: true,
	}
	want := []byte{4, 3, 1, 5, 6, 7, byte(c.SharedPerBlockOptIn >> 10), 1}
	if c.Capability >= 90 {
		launch.Cluster, want[7] = [3]uint32{2, 1, 1}, 2
	}
	out := c.Upload(word(0))
	require.NoError(t, c.Stream.Synchronize())
	require.NoError(t, c.Stream.Launch(&launch, []uint64{out}))
	assert.Equal(t, want, c.Download(out, 8))
	assert.ErrorContains(t, c.Stream.Launch(&launch, make([]uint64, cudalike.MaxArgs+1)), "at most 512")
}

func TestGraphWithBranches(t *testing.T) {
	c := cudatest.Open(t)
	single := [3]uint32{1, 1, 1}
	launch := card.Launch{Function: c.Kernel(affine, "affine", 0), Grid: single, Block: single, Early: true}
	// As a library's call, a kernel is updated by capturing the graph again.
	launches := 1
	library := &card.LibraryCall{Queue: func(s card.Stream, args []uint64) (err error) {
		for i := 0; i < launches && err == nil; i++ {
			err = s.Launch(&launch, args)
		}
		return err
	}}
	one, root, left, right, out := c.Upload(word(1)), c.Upload(word(0)), c.Upload(word(0)), c.Upload(word(0)), c.Upload(word(0))
	diamond := []card.Call{
		{Library: library, Args: []uint64{root, one, 1, one}},
		{Launch: launch, Args: []uint64{left, root, 10, one}, After: []int{0}},
		{Launch: launch, Args: []uint64{right, root, 100, one}, After: []int{0}},
		{Launch: launch, Args: []uint64{out, left, 1000, right}, After: []int{1, 2}},
	}
	graph, err := c.Record(diamond...)
	require.NoError(t, err)
	replay := func() uint64 {
		require.NoError(t, graph.Launch(c.Stream))
		return binary.LittleEndian.Uint64(c.Download(out, 8))
	}
	assert.EqualValues(t, 21_201, replay())

	diamond[3].Args[2] = 10_000
	last := []int{3}
	require.NoError(t, graph.Update(diamond, last))
	assert.EqualValues(t, 210_201, replay())
	if !testing.Short() { // the short run is the one under -race, where sync.Pool drops items
		assert.Zero(t, testing.AllocsPerRun(100, func() {
			if graph.Update(diamond, last) != nil || graph.Launch(c.Stream) != nil {
				t.Fail()
			}
		}))
	}

	diamond[0].Args[2] = 2
	require.NoError(t, graph.Update(diamond, []int{0}))
	assert.EqualValues(t, 310_301, replay())
	launches = 2
	assert.ErrorIs(t, graph.Update(diamond, []int{0}), card.ErrRecordAgain)

	path := filepath.Join(t.TempDir(), "graph.dot")
	require.NoError(t, graph.(interface{ WriteDot(string) error }).WriteDot(path))
	dot, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, 4, bytes.Count(dot, []byte(" -> ")), "%s", dot)
}
