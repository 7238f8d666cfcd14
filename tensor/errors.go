package tensor

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"

	"github.com/weft/weft/exec"
	"github.com/weft/weft/graph"
)

var (
	// ErrConflict is returned by Run and Do when another step wrote a Var that
	// this one had read. Nothing was written, so it can be tried again.
	ErrConflict = errors.New("another step wrote a Var that this step had read")
	// ErrOutOfMemory is wrapped by the error of a computation that did not fit its device.
	ErrOutOfMemory = exec.ErrOutOfMemory
	// ErrFreed is wrapped by the error for using a tensor after Free.
	ErrFreed = exec.ErrFreed
	// ErrIndex is wrapped by the error for an index or label, held in a tensor, that is out of range.
	ErrIndex = errors.New("index out of range")
)

// opError is a failure with its op, operands and the user's line.
type opError struct {
	op       string
	operands string
	where    *site
	cause    error
}

func (e *opError) Error() string {
	return fmt.Sprintf("%v: %s%s: %v", e.where, e.op, e.operands, e.cause)
}

func (e *opError) Unwrap() error { return e.cause }

func newError(op string, cause error, operands ...*Tensor) error {
	return here().newError(op, cause, operands...)
}

func (s *site) newError(op string, cause error, operands ...*Tensor) error {
	if located := new(opError); errors.As(cause, &located) {
		return cause
	}
	var described []string
	for _, t := range operands {
		if t.valid() {
			described = append(described, fmt.Sprint(t.DType(), t.shape()))
		}
	}
	e := &opError{op: op, where: s, cause: cause}
	if len(described) > 0 {
		const most = 4
		if len(described) > most {
			described = append(described[:most], "...")
		}
		e.operands = "(" + strings.Join(described, ", ") + ")"
	}
	return e
}

func fail(op string, cause error, operands ...*Tensor) *Tensor {
	return &Tensor{err: newError(op, cause, operands...)}
}

// Fail returns a tensor that carries an error, so that a layer or other function
// of tensors can refuse its arguments as a built-in op does. If an operand
// already carries an error, that one is passed on instead.
func Fail(op string, cause error, operands ...*Tensor) *Tensor {
	if _, err := inherit(op, operands...); err != nil {
		return &Tensor{err: err}
	}
	if cause == nil {
		cause = errors.New("failed")
	}
	return fail(op, cause, operands...)
}

// site is a call stack, resolved to the user's line only if it is printed.
type site struct{ stack [24]uintptr }

func here() *site {
	s := new(site)
	runtime.Callers(2, s.stack[:])
	return s
}

func (s *site) String() string {
	frames := runtime.CallersFrames(s.stack[:])
	for {
		frame, more := frames.Next()
		if !more || !graph.InLibrary(frame) && !prints(frame) {
			return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
		}
	}
}

// prints reports whether a frame is in a standard package that formats a tensor, and so reads it, for the user.
// It goes by the file, since a closure in an inlined function is named after the caller.
func prints(frame runtime.Frame) bool {
	pc := reflect.ValueOf(fmt.Sprint).Pointer()
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	pkg, _ := filepath.Rel(path.Dir(path.Dir(file)), path.Dir(frame.File))
	return pkg == "fmt" || pkg == "log" || pkg == filepath.Join("log", "slog") || pkg == "testing"
}
