package hipcuda

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/dynlib"
)

func needStandIn(t *testing.T) *dynlib.Library {
	if folder == "" {
		t.Skip("WEFT_TEST_HIPCUDA does not name a folder with the stand-in driver, which .ci/amd builds")
	}
	lib, err := load()
	require.NoError(t, err)
	return lib
}

// childTask is what a process that inChild started is to do.
var childTask = os.Getenv("HIPCUDA_TEST_CHILD")

// inChild runs one test in a process of its own, and returns its output. A hang is an error.
func inChild(t *testing.T, test, task string, env ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	child := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+regexp.QuoteMeta(test)+"$")
	child.Env = append(append(os.Environ(), "HIPCUDA_TEST_CHILD="+task), env...)
	output, err := child.CombinedOutput()
	return string(output), err
}

// using returns the environment in which a back end finds those of the stand-in's libraries.
func using(device string, libraries ...string) []string {
	var path []string
	for _, name := range libraries {
		path = append(path, filepath.Join(folder, name))
	}
	return []string{"WEFT_DEVICE=" + device, "WEFT_CACHE=off", "LD_LIBRARY_PATH=" + strings.Join(path, ":")}
}

// HIP's and CUDA's numbers for these agree.
const (
	invalidValue       = 1
	outOfMemory        = 2
	invalidImage       = 200
	invalidContext     = 201
	invalidHandle      = 400
	notReady           = 600
	illegalAddress     = 700
	captureUnsupported = 900
	captureInvalidated = 901
	captureUnjoined    = 904
	captureIsolation   = 905
	unknown            = 999

	globalMode, threadLocalMode, relaxedMode = 0, 1, 2
)

// driver calls the stand-in with no back end in between, from one thread, and with work held back.
type driver struct {
	*testing.T
	libraries []*dynlib.Library
}

func newDriver(t *testing.T) driver {
	lib := needStandIn(t)
	blas, err := dynlib.Open(filepath.Join(folder, "rocblas", "librocblas.so.4"))
	require.NoError(t, err)
	d := driver{t, []*dynlib.Library{lib, blas}}
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	t.Cleanup(hold())
	d.must("hipSetDevice", 0)
	return d
}

// call takes integers, strings, pointers and slices, and returns the result code.
func (d driver) call(name string, args ...any) int {
	f, err := d.libraries[0].Lookup(name)
	if err != nil {
		f, err = d.libraries[1].Lookup(name)
	}
	require.NoError(d, err)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	words := make([]uintptr, len(args))
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			arg = dynlib.CString(text)
		}
		switch v := reflect.ValueOf(arg); {
		case v.CanInt():
			words[i] = uintptr(v.Int())
		case v.CanUint():
			words[i] = uintptr(v.Uint())
		default:
			pinner.Pin(v.UnsafePointer())
			words[i] = v.Pointer()
		}
	}
	return int(int32(f.CallPinned(words...)))
}

func (d driver) must(name string, args ...any) {
	d.Helper()
	require.Zero(d, d.call(name, args...), name)
}

// get calls a function whose first parameter receives a handle.
func (d driver) get(name string, args ...any) (handle uintptr) {
	d.Helper()
	d.must(name, append([]any{&handle}, args...)...)
	return handle
}

func (d driver) stream() uintptr { return d.get("hipStreamCreateWithFlags", 1) }
func (d driver) event() uintptr  { return d.get("hipEventCreateWithFlags", 0) }

func asPointer[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }

// pinned returns zeros that the host and kernels can both reach.
func pinned[T any](d driver, count int) []T {
	all := unsafe.Slice(asPointer[T](d.get("hipHostMalloc", count*int(unsafe.Sizeof(*new(T))), 0)), count)
	clear(all)
	return all
}

func (d driver) image(source, architecture string, options ...string) []byte {
	program := d.get("hiprtcCreateProgram", source, "test", 0, 0, 0)
	argv := []*byte{dynlib.CString("--offload-arch=" + architecture)}
	for _, option := range options {
		argv = append(argv, dynlib.CString(option))
	}
	d.must("hiprtcCompileProgram", program, len(argv), argv)
	var size int
	d.must("hiprtcGetCodeSize", program, &size)
	image := make([]byte, size)
	d.must("hiprtcGetCode", program, image)
	d.must("hiprtcDestroyProgram", &program)
	return image
}

// kernel returns a kernel with that body, in which p is the argument and t the thread.
func (d driver) kernel(body string) (function, module uintptr) {
	var device int32
	d.must("hipGetDevice", &device)
	source := `extern "C" __global__ void test(int* p) { int t = threadIdx.x; ` + body + "}"
	module = d.get("hipModuleLoadData", d.image(source, []string{"gfx90a", "gfx1100"}[device], "-ffp-contract=off"))
	return d.get("hipModuleGetFunction", module, "test"), module
}

const sharedBytes = 1024

// launch queues one block.
func (d driver) launch(function, stream uintptr, threads int, argument uintptr) {
	d.must("hipModuleLaunchKernel", function, 1, 1, 1, threads, 1, 1, sharedBytes, stream, []*uintptr{&argument}, 0)
}

func addressOf[T any](all []T) uintptr { return uintptr(unsafe.Pointer(&all[0])) }

// outcomes returns the different results of an experiment under many seeds.
func outcomes(experiment func() int32) map[int32]bool {
	found := map[int32]bool{}
	for i := range 40 {
		seed(i)
		found[experiment()] = true
	}
	return found
}
