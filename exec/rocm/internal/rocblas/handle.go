package rocblas

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/weft/weft/internal/dynlib"
)

var (
	createHandle       = functions.Func("rocblas_create_handle")
	destroyHandle      = functions.Func("rocblas_destroy_handle")
	setWorkspace       = functions.Func("rocblas_set_workspace")
	setStartStopEvents = functions.Func("rocblas_set_start_stop_events")

	// In the order of Modes.fields.
	settings = [...]setting{declare("stream"), declare("pointer_mode"), declare("atomics_mode"), declare("math_mode"), declare("performance_metric")}
)

type setting struct{ set, get *dynlib.Func }

func declare(name string) setting {
	return setting{functions.Func("rocblas_set_" + name), functions.Func("rocblas_get_" + name)}
}

// Modes are the settings of a Handle. Their zero values are its stream 0, scalars on the host, no
// atomics, full precision and the default metric.
type Modes struct{ Stream, Pointer, Atomics, Math, Metric uintptr }

// The other values of Modes.
const (
	PointerDevice = 1
	// AtomicsAllowed lets sums be made in an order that differs from run to run.
	AtomicsAllowed = 1
	// MathXF32 lets float32 operands be rounded as for TF32. A card without it keeps full precision.
	MathXF32 = 1
	// MetricDevice chooses the kernel that is fastest on the whole card.
	MetricDevice = 1
	// MetricProcessor chooses the one that does most for each processor that it takes.
	MetricProcessor = 2
)

func (m *Modes) fields() [len(settings)]*uintptr {
	return [...]*uintptr{&m.Stream, &m.Pointer, &m.Atomics, &m.Math, &m.Metric}
}

// Handle is rocBLAS's state for one card. Several goroutines may use it at once.
type Handle struct {
	mu     sync.Mutex
	handle uintptr
}

// Open makes a handle for the thread's card. It waits for the card, so it must not run during a capture.
func Open() (*Handle, error) {
	h := new(Handle)
	if err := call(createHandle, uintptr(unsafe.Pointer(&h.handle))); err != nil {
		return nil, err
	}
	// This frees the handle's own workspace, which would otherwise happen when it is first given one, in a capture.
	if err := call(setWorkspace, h.handle, 0, 0); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// Close releases h. It must not run during a capture.
func (h *Handle) Close() error { return call(destroyHandle, h.handle) }

// Configure sets h's modes, and returns those that it then has.
func (h *Handle) Configure(want Modes) (Modes, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.configure(want)
}

// configure reads each mode back, since rocBLAS ignores some requests, and the environment gives it defaults of its own.
func (h *Handle) configure(want Modes) (have Modes, err error) {
	for i, s := range settings {
		// An enum fills the low half of a field that is zero.
		err := cmp.Or(call(s.set, h.handle, *want.fields()[i]), call(s.get, h.handle, uintptr(unsafe.Pointer(have.fields()[i]))))
		if err != nil {
			return have, err
		}
	}
	if have.Math == 0 {
		want.Math = 0
	}
	if have != want {
		return have, fmt.Errorf("rocBLAS was given the modes %+v, but has %+v", want, have)
	}
	return have, nil
}
