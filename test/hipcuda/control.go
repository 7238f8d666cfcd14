package hipcuda

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unsafe"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/devices"
	"github.com/weft/weft/internal/dynlib"
	"github.com/weft/weft/tensor"
)

var (
	folder = os.Getenv("WEFT_TEST_HIPCUDA")

	controls dynlib.Table

	standinLive       = controls.Func("standin_live")
	standinCalls      = controls.Func("standin_calls")
	standinRejections = controls.Func("standin_rejections")
	standinSeed       = controls.Func("standin_seed")
	standinHold       = controls.Func("standin_hold")
	standinInject     = controls.Func("standin_inject")
)

// load returns the same copy of the stand-in that a back end loads under a vendor's name.
func load() (*dynlib.Library, error) {
	lib, err := dynlib.Open(filepath.Join(folder, "libstandin.so"))
	if err != nil {
		return nil, err
	}
	return lib, controls.Bind(lib)
}

// live counts, by kind, what has been made and not released.
func live() map[string]int { return counts(standinLive) }

// calls counts the calls so far, by function.
func calls() map[string]int { return counts(standinCalls) }

func counts(listing *dynlib.Func) map[string]int {
	found := map[string]int{}
	for line := range strings.Lines(dynlib.GoString(listing.Call())) {
		name, count, _ := strings.Cut(strings.TrimSpace(line), "=")
		found[name], _ = strconv.Atoi(count)
	}
	return found
}

// rejections counts the calls that no correct program makes.
func rejections() int { return int(standinRejections.Call()) }

// seed restarts the choices of what runs when. At first the seed is WEFT_TEST_SEED, or 0.
func seed(value int) { standinSeed.Call(uintptr(value)) }

// hold stops work from running until it is waited for or polled, and release undoes that.
func hold() (release func()) {
	standinHold.Call(1)
	return func() { standinHold.Call(0) }
}

type failure int

const (
	once failure = iota
	onceOutOfMemory
	forGood // every later call fails too, and queued work never runs
)

// inject makes a function fail after so many more calls of it.
func inject(function string, after int, how failure) {
	standinInject.Call(uintptr(unsafe.Pointer(dynlib.CString(function))), uintptr(after), uintptr(how))
}

// audit closes d, if it is not nil, and reports what is left and any call that was rejected.
func audit(d *exec.Device) (err error) {
	if d != nil {
		tensor.Seed(0) // lets go of the default generator's state
		_ = d.Close()  // what it fails to release is counted
	}
	if left := live(); len(left) > 0 {
		err = fmt.Errorf("leaked: %v", left)
	}
	if count := rejections(); count > 0 {
		err = errors.Join(err, fmt.Errorf("the stand-in rejected %d calls", count))
	}
	return err
}

// Main is for a TestMain, and returns its exit code. If the tests ran on the stand-in, it
// closes the default device, and fails them if they leaked or made a call that was rejected.
func Main(m interface{ Run() int }) int {
	if code := m.Run(); code != 0 || folder == "" {
		return code
	}
	_, err := load()
	if err == nil && len(calls()) > 0 {
		err = audit(devices.InUse())
	}
	if err != nil {
		fmt.Println("FAIL:", err)
		return 1
	}
	return 0
}
