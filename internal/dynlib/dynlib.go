package dynlib

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unsafe"
)

// ErrUnsupported means that this build cannot load shared libraries.
var ErrUnsupported = errors.New("this build cannot load GPU libraries (build tag nogpu, or an unsupported platform)")

// Library is a shared library, which stays loaded for the life of the process.
type Library struct {
	Name   string // the name or path that opened it
	handle uintptr
}

// Open loads the first of names that loads. Each is a path, or a file name for the loader to search.
func Open(names ...string) (*Library, error) {
	var reasons []string
	for _, name := range names {
		handle, err := open(name)
		if err == nil {
			return &Library{Name: name, handle: handle}, nil
		}
		if errors.Is(err, ErrUnsupported) {
			return nil, err
		}
		reasons = append(reasons, err.Error())
	}
	return nil, errors.New(cmp.Or(strings.Join(reasons, "; "), "no library named"))
}

// Lookup finds the function called name.
func (l *Library) Lookup(name string) (*Func, error) {
	addr, err := lookup(l.handle, name)
	if err != nil {
		return nil, fmt.Errorf("%s has no function %s", l.Name, name)
	}
	return &Func{Name: name, addr: addr}, nil
}

// Table lists the functions that a binding needs, so that they can be declared before the library
// is opened and looked up together.
type Table []*Func

// Func declares a function, which may be called once Bind has succeeded.
func (t *Table) Func(name string) *Func {
	f := &Func{Name: name}
	*t = append(*t, f)
	return f
}

// Optional declares a function that older libraries lack; see Func.Found.
func (t *Table) Optional(name string) *Func {
	f := t.Func(name)
	f.Optional = true
	return f
}

// Bind looks up every declared function in l.
func (t *Table) Bind(l *Library) error {
	for _, f := range *t {
		found, err := l.Lookup(f.Name)
		if err == nil {
			f.addr = found.addr
		} else if !f.Optional {
			return err
		}
	}
	return nil
}

// Func is a C function of at most 32 arguments.
type Func struct {
	Name     string
	Optional bool
	addr     uintptr
}

// Found reports whether f may be called.
func (f *Func) Found() bool { return f.addr != 0 }

// NewCallback returns a C function that calls f, on any thread. A process can make only about 2,000.
func NewCallback(f func(uintptr) uintptr) uintptr { return newCallback(f) }

// Call calls f. A Go pointer is safe as an argument only if it is converted in the call expression
// itself, as uintptr(unsafe.Pointer(p)); a function that passes such arguments on needs the
// directive below as well. The directive costs one small allocation, for args.
//
//go:uintptrescapes
func (f *Func) Call(args ...uintptr) uintptr {
	return call(f.addr, args)
}

var argumentPool = sync.Pool{New: func() any { return new([32]uintptr) }}

// CallPinned is Call with no allocation, for hot paths. It protects no pointer: each argument must
// be a number, a handle, C memory, or Go memory held by a runtime.Pinner.
func (f *Func) CallPinned(args ...uintptr) uintptr {
	// purego moves the slice that it is given to the heap, so it gets one that is there already.
	held := argumentPool.Get().(*[32]uintptr)
	result := call(f.addr, held[:copy(held[:], args)])
	argumentPool.Put(held)
	return result
}

// CString returns s with a terminating NUL, in Go memory.
func CString(s string) *byte {
	return &append([]byte(s), 0)[0]
}

// GoString copies the NUL-terminated string at address, which is in C memory.
func GoString(address uintptr) string {
	start := *(**byte)(unsafe.Pointer(&address))
	if start == nil {
		return ""
	}
	n := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(start), n)) != 0 {
		n++
	}
	return string(unsafe.Slice(start, n))
}
