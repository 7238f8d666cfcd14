package devices

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/cpu"
	"github.com/weft/weft/exec/cuda"
	"github.com/weft/weft/exec/oracle"
	"github.com/weft/weft/exec/ze"
)

// backends opens each kind of device by its number.
var backends = map[string]func(number int) (exec.Backend, error){
	"cpu":       only(cpu.Open),
	"cuda":      cuda.Open,
	"nvrtc":     only(func() (exec.Backend, error) { return cuda.Dry(cpu.Open) }),
	"ze":        ze.Open,
	"opencl":    only(func() (exec.Backend, error) { return ze.Dry(cpu.Open) }),
	"ze-shadow": only(func() (exec.Backend, error) { return ze.Shadow(cpu.Open) }),
	"oracle":    only(func() (exec.Backend, error) { return oracle.Backend{}, nil }),
}

func only(open func() (exec.Backend, error)) func(int) (exec.Backend, error) {
	return func(number int) (exec.Backend, error) {
		if number != 0 {
			return nil, fmt.Errorf("there is only one, number 0")
		}
		return open()
	}
}

var opened = struct {
	sync.Mutex
	devices map[string]*exec.Device
}{devices: map[string]*exec.Device{}}

// Open returns the device with that name: a kind, with or without a colon and a number.
func Open(name string) (*exec.Device, error) {
	kind, suffix, numbered := strings.Cut(strings.ToLower(strings.TrimSpace(name)), ":")
	number, err := strconv.ParseUint(cmp.Or(suffix, "0"), 10, 7)
	open, known := backends[kind]
	if !known || err != nil || numbered && suffix == "" {
		return nil, fmt.Errorf("unknown device %q: use cpu, cuda or cuda:N", name)
	}
	if name = kind; number > 0 {
		name = fmt.Sprintf("%s:%d", kind, number)
	}
	opened.Lock()
	defer opened.Unlock()
	if d, ok := opened.devices[name]; ok {
		return d, nil
	}
	backend, err := open(int(number))
	if err != nil {
		return nil, fmt.Errorf("device %s: %w", name, err)
	}
	d := exec.NewDevice(name, backend)
	opened.devices[name] = d
	return d, nil
}

// Default returns the device that the environment variable WEFT_DEVICE names, or else the best present.
func Default() (*exec.Device, error) {
	d, err := defaultDevice()
	if inUse.Load() == nil {
		inUse.Store(d)
	}
	return d, err
}

// InUse returns the default device if something has asked for it, and otherwise nil.
func InUse() *exec.Device { return inUse.Load() }

var inUse atomic.Pointer[exec.Device]

var defaultDevice = sync.OnceValues(func() (*exec.Device, error) {
	if name := os.Getenv("WEFT_DEVICE"); name != "" {
		d, err := Open(name)
		if err != nil {
			return nil, fmt.Errorf("WEFT_DEVICE: %w", err)
		}
		return d, nil
	}
	d, err := Open("cuda")
	if err == nil {
		return d, nil
	}
	if !errors.Is(err, card.ErrNoGPU) {
		fmt.Fprintf(os.Stderr, "weft: using the CPU, because the GPU is unusable: %v\n", err)
	}
	return Open("cpu")
})
