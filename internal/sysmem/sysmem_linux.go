package sysmem

import (
	"io/fs"
	"math"
	"os"
	"path"
	"runtime/metrics"
	"strconv"
	"strings"
	"syscall"
)

// system is the root of a file system with /proc and /sys.
type system struct{ fs.FS }

var linux = system{os.DirFS("/")}

func total() uint64 { return linux.total() }

func available() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	released := samples[1].Value.Uint64()
	room := linux.available(samples[0].Value.Uint64() - released)
	var space syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &space) == nil && space.Cur < math.MaxInt64 {
		room = min(room, less(space.Cur+released, linux.fields("proc/self/status")["VmSize"]))
	}
	return room
}

func (s system) total() uint64 {
	memory := s.fields("proc/meminfo")
	if memory["MemTotal"] == 0 {
		return unknown
	}
	bytes := memory["MemTotal"] + memory["SwapTotal"]
	for _, g := range s.groups() {
		bytes = min(bytes, g.limit)
	}
	return bytes
}

// available allows for the part of Go's heap that the system does not count yet, because it was never touched.
func (s system) available(heap uint64) uint64 {
	memory := s.fields("proc/meminfo")
	bytes, known := memory["MemAvailable"]
	if !known {
		return s.total()
	}
	bytes += memory["SwapFree"]
	for _, g := range s.groups() {
		bytes = min(bytes, less(g.limit, g.used))
	}
	status := s.fields("proc/self/status")
	return less(bytes, less(heap, status["VmRSS"]+status["VmSwap"]))
}

// group is a control group with a memory limit. What it has used leaves out the files that it merely caches.
type group struct{ limit, used uint64 }

// hierarchy names the files of one version of control groups.
type hierarchy struct{ mount, limit, used, cachePrefix string }

var hierarchies = map[string]hierarchy{
	"":       {"sys/fs/cgroup", "memory.max", "memory.current", ""},
	"memory": {"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"},
}

// groups returns those that the process is in, and their ancestors.
func (s system) groups() (groups []group) {
	for line := range strings.Lines(s.text("proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 {
			continue
		}
		h, limitsMemory := hierarchies[parts[1]]
		for folder := path.Join(h.mount, parts[2]); limitsMemory && strings.HasPrefix(folder, h.mount); folder = path.Dir(folder) {
			if limit, ok := s.number(path.Join(folder, h.limit)); ok {
				used, _ := s.number(path.Join(folder, h.used))
				kinds := s.fields(path.Join(folder, "memory.stat"))
				groups = append(groups, group{limit, less(used, kinds[h.cachePrefix+"inactive_file"]+kinds[h.cachePrefix+"active_file"])})
			}
		}
	}
	return groups
}

// text is empty for a file that is missing.
func (s system) text(name string) string {
	data, _ := fs.ReadFile(s, name)
	return string(data)
}

func (s system) number(name string) (uint64, bool) {
	n, err := strconv.ParseUint(strings.TrimSpace(s.text(name)), 10, 64)
	return n, err == nil
}

// fields reads lines such as "MemTotal: 16 kB" and "anon 4096" as bytes.
func (s system) fields(name string) map[string]uint64 {
	fields := map[string]uint64{}
	for line := range strings.Lines(s.text(name)) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		if n, err := strconv.ParseUint(words[1], 10, 64); err == nil {
			if words[len(words)-1] == "kB" {
				n <<= 10
			}
			fields[strings.TrimSuffix(words[0], ":")] = n
		}
	}
	return fields
}
