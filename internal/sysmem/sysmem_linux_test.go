package sysmem

import (
	"maps"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFiguresOfMachinesAndContainers(t *testing.T) {
	const kB = 1 << 10
	for name, c := range map[string]struct {
		files                  map[string]string
		heap, total, available uint64
	}{
		"a machine":       {nil, 0, 1100 * kB, 650 * kB},
		"untouched heap":  {nil, 110 * kB, 1100 * kB, 550 * kB},
		"no figures":      {map[string]string{"proc/meminfo": ""}, 0, unknown, unknown},
		"a group outside": {map[string]string{"proc/self/cgroup": "0::/../..\nnonsense", "sys/memory.max": "1"}, 0, 1100 * kB, 650 * kB},
		"a limit on a parent group": {map[string]string{
			"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "max\n", "sys/fs/cgroup/a/memory.max": "9000\n",
			"sys/fs/cgroup/a/memory.current": "5000\n", "sys/fs/cgroup/a/memory.stat": "anon 2000\ninactive_file 2000\nactive_file 1000\n",
		}, 0, 9000, 7000},
		"a container with version 1": {map[string]string{
			"proc/self/cgroup": "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "9000\n",
			"sys/fs/cgroup/memory/memory.usage_in_bytes": "5000\n", "sys/fs/cgroup/memory/memory.stat": "total_inactive_file 2000\n",
		}, 0, 9000, 6000},
	} {
		files := map[string]string{
			"proc/meminfo":     "MemTotal: 1000 kB\nMemAvailable: 600 kB\nSwapTotal: 100 kB\nSwapFree: 50 kB\n",
			"proc/self/status": "Name:\tweft\nVmRSS:\t 10 kB\n",
		}
		maps.Copy(files, c.files)
		root := fstest.MapFS{}
		for path, text := range files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		assert.Equal(t, c.total, system{root}.total(), name)
		assert.Equal(t, c.available, system{root}.available(c.heap), name)
	}
}

func TestWhatTheMachineLacksIsNotAllocated(t *testing.T) {
	var info syscall.Sysinfo_t
	require.NoError(t, syscall.Sysinfo(&info))
	assert.LessOrEqual(t, float64(Total()), float64(info.Totalram+info.Totalswap)*float64(info.Unit))

	allocations := 0
	count := func() { allocations++ }
	assert.ErrorContains(t, IfRoom(int(Total()), count), "to spare")
	assert.ErrorContains(t, IfRoom(int(Total()+1), count), "the machine has")
	assert.NoError(t, IfRoom(leastChecked, count))
	assert.Equal(t, 1, allocations)
}
