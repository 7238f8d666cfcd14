package devices

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/exec/cpu"
	"github.com/weft/weft/exec/cuda"
	"github.com/weft/weft/exec/oracle"
	"github.com/weft/weft/exec/rocm"
	"github.com/weft/weft/exec/selfcheck"
	"github.com/weft/weft/exec/ze"
)

// backends opens each kind of device by its number.
var backends = map[string]func(number int) (exec.Backend, error){
	"cpu":       only(cpu.Open),
	"cuda":      cuda.Open,
	"nvrtc":     only(func() (exec.Backend, error) { return cuda.Dry(cpu.Open) }),
	"rocm":      rocm.Open,
	"hip":       only(func() (exec.Backend, error) { return rocm.Dry(cpu.Open) }),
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
	devices   map[string]*exec.Device
	wrong     map[string]error // the cards that have given a wrong answer
	unchecked bool
}{devices: map[string]*exec.Device{}, wrong: map[string]error{}}

// SkipSelfCheck lets the cards that are opened later be used without passing package selfcheck.
func SkipSelfCheck() {
	opened.Lock()
	defer opened.Unlock()
	opened.unchecked = true
}

// Open returns the device with that name: a kind, with or without a colon and a number.
func Open(name string) (*exec.Device, error) { return open(name, true) }

// open refuses an integrated GPU unless it was asked for.
func open(name string, askedFor bool) (*exec.Device, error) {
	kind, suffix, numbered := strings.Cut(strings.ToLower(strings.TrimSpace(name)), ":")
	number, err := strconv.ParseUint(cmp.Or(suffix, "0"), 10, 7)
	if backends[kind] == nil || err != nil || numbered && suffix == "" {
		return nil, fmt.Errorf("unknown device %q: use cpu, cuda, rocm or ze, or a GPU's with a number, as in cuda:1", name)
	}
	name = nameOf(kind, int(number))
	opened.Lock()
	defer opened.Unlock()
	d, err := opened.devices[name], opened.wrong[name]
	if d == nil && err == nil {
		if d, err = openNew(kind, int(number), askedFor); errors.Is(err, selfcheck.ErrWrong) {
			opened.wrong[name] = err
		}
	}
	if err == nil && !askedFor && integrated(d.Backend()) {
		err = errIntegrated
	}
	if err != nil {
		return nil, fmt.Errorf("device %s: %w", name, err)
	}
	opened.devices[name] = d
	return d, nil
}

func openNew(kind string, number int, askedFor bool) (*exec.Device, error) {
	backend, err := backends[kind](number)
	if err != nil {
		return nil, err
	}
	d := exec.NewDevice(nameOf(kind, number), backend)
	switch {
	case !askedFor && integrated(backend):
		err = errIntegrated
	case !opened.unchecked && slices.ContainsFunc(Vendors, func(v Vendor) bool { return v.Kind == kind && v.Untried }):
		err = selfcheck.Once(d)
	}
	if err != nil {
		_ = d.Close() // the reason for refusing it matters more
		return nil, err
	}
	return d, nil
}

func integrated(b exec.Backend) bool {
	c, ok := b.(*card.Device)
	return ok && c.Config().Integrated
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
	return best(Vendors, os.Stderr)
})
