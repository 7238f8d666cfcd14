package cudalike

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/exec/card"
	"github.com/weft/weft/internal/dynlib"
)

// Result is a CUresult or a hipError_t. Every error from a call wraps one, for errors.Is.
type Result int32

// The results that are told apart.
const (
	NoDevice Result = 100

	outOfMemory      Result = 2
	deinitialized    Result = 4
	eccError         Result = 214
	notFound         Result = 500
	notReady         Result = 600
	illegalAddress   Result = 700
	launchTimeout    Result = 702
	contextDestroyed Result = 709
	assertFailed     Result = 710
	stackError       Result = 714 // the first of CUDA's faults of a kernel, which end with launchFailed
	launchFailed     Result = 719
	notSupported     Result = 801
	updateFailed     Result = 910
)

func (r Result) Error() string { return fmt.Sprintf("error %d", int32(r)) }

// meaning returns the error that the rest of Weft knows r by, if there is one.
func (r Result) meaning() error {
	switch r {
	case outOfMemory:
		return exec.ErrOutOfMemory
	case notSupported:
		return errors.ErrUnsupported
	case updateFailed:
		return card.ErrRecordAgain
	case deinitialized, eccError, illegalAddress, launchTimeout, contextDestroyed, assertFailed:
		return card.ErrFatal
	}
	if stackError <= r && r <= launchFailed {
		return card.ErrFatal
	}
	return nil
}

func (a *API) check(f *dynlib.Func, result uintptr) error {
	r := Result(result)
	if r == 0 {
		return nil
	}
	err := fmt.Errorf("%s: %w, %s", f.Name, r, a.describe(r))
	if meaning := r.meaning(); meaning != nil {
		return fmt.Errorf("%w: %w", meaning, err)
	}
	return err
}

// Call calls f with arguments that may point to Go memory, as dynlib.Func.Call describes.
//
//go:uintptrescapes
func (a *API) Call(f *dynlib.Func, args ...uintptr) error { return a.check(f, f.Call(args...)) }

// CallPinned calls f without allocating, as dynlib.Func.CallPinned describes.
func (a *API) CallPinned(f *dynlib.Func, args ...uintptr) error {
	return a.check(f, f.CallPinned(args...))
}

// Get calls a function whose first parameter receives its result. No other argument may point to Go memory.
func Get[T any](a *API, f *dynlib.Func, args ...uintptr) (T, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	out := new(T)
	pinner.Pin(out)
	if err := a.CallPinned(f, append([]uintptr{uintptr(unsafe.Pointer(out))}, args...)...); err != nil {
		return *new(T), err
	}
	return *out, nil
}

// MaxArgs is the most arguments that a kernel can take on every card and driver: 4 KiB of them.
const MaxArgs = 512

// Frame holds all that a driver reads through pointers during one launch or update, so that one pin
// covers it and nothing is allocated.
type Frame[Params any] struct {
	Params Params
	Args   [MaxArgs]*uint64 // to values
	values [MaxArgs]uint64
}

// Frames is a pool of them.
type Frames[Params any] struct{ pool sync.Pool }

// With calls use with a pinned frame that holds args.
func (p *Frames[Params]) With(args []uint64, use func(*Frame[Params]) error) error {
	if len(args) > MaxArgs {
		return fmt.Errorf("a kernel takes at most %d arguments, not %d", MaxArgs, len(args))
	}
	f, ok := p.pool.Get().(*Frame[Params])
	if !ok {
		f = new(Frame[Params])
		for i := range f.Args {
			f.Args[i] = &f.values[i]
		}
	}
	defer p.pool.Put(f)
	var pinner runtime.Pinner
	pinner.Pin(f)
	defer pinner.Unpin()
	copy(f.values[:], args)
	return use(f)
}
