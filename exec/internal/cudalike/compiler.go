package cudalike

import (
	"bytes"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/weft/weft/internal/dynlib"
)

// RTC is the functions that NVRTC and hipRTC have alike.
type RTC struct {
	errorString, create, destroy, compile *dynlib.Func
	log                                   Product
	denySignals                           func()
}

// Product is something that a compilation makes, read through a pair of functions.
type Product struct{ size, data *dynlib.Func }

// DeclareRTC adds to t the functions of the compiler whose names start with prefix.
// libraries are those of its files that would change signal handlers; see dynlib.DenySignals.
func DeclareRTC(t *dynlib.Table, prefix string, libraries ...string) *RTC {
	return &RTC{
		t.Func(prefix + "GetErrorString"), t.Func(prefix + "CreateProgram"), t.Func(prefix + "DestroyProgram"),
		t.Func(prefix + "CompileProgram"), DeclareProduct(t, prefix+"GetProgramLog"),
		sync.OnceFunc(func() { dynlib.DenySignals(libraries...) }),
	}
}

// DeclareProduct adds to t the function with that name, and the one that gives the size.
func DeclareProduct(t *dynlib.Table, name string) Product {
	return Product{t.Func(name + "Size"), t.Func(name)}
}

// Call calls f, as dynlib.Func.Call describes.
//
//go:uintptrescapes
func (c *RTC) Call(f *dynlib.Func, args ...uintptr) error {
	if result := int32(f.Call(args...)); result != 0 {
		return fmt.Errorf("%s: %s", f.Name, dynlib.GoString(c.errorString.Call(uintptr(result))))
	}
	return nil
}

// Compile returns a product of source. name stands for it in messages. An error carries the compiler's log.
func (c *RTC) Compile(source, name string, options []string, product Product) ([]byte, error) {
	var program uintptr
	err := c.Call(c.create, uintptr(unsafe.Pointer(&program)),
		uintptr(unsafe.Pointer(dynlib.CString(source))), uintptr(unsafe.Pointer(dynlib.CString(name))), 0, 0, 0)
	if err != nil {
		return nil, err
	}
	defer func() { c.destroy.Call(uintptr(unsafe.Pointer(&program))) }()
	c.denySignals() // not sooner, since hipRTC loads its libraries for the first program

	var pinner runtime.Pinner
	defer pinner.Unpin()
	argv := make([]*byte, len(options))
	for i, option := range options {
		argv[i] = dynlib.CString(option)
		pinner.Pin(argv[i])
	}
	if err := c.Call(c.compile, program, uintptr(len(argv)), uintptr(unsafe.Pointer(unsafe.SliceData(argv)))); err != nil {
		log, _ := c.read(c.log, program) // the first error matters more than a missing log
		return nil, fmt.Errorf("compiling %s with %v: %w\n%s", name, options, err, bytes.TrimRight(log, "\x00\n"))
	}
	return c.read(product, program)
}

func (c *RTC) read(p Product, program uintptr) ([]byte, error) {
	var size int
	if err := c.Call(p.size, program, uintptr(unsafe.Pointer(&size))); err != nil {
		return nil, err
	}
	data := make([]byte, size+1) // with room for a NUL that size may not count
	if err := c.Call(p.data, program, uintptr(unsafe.Pointer(unsafe.SliceData(data)))); err != nil {
		return nil, err
	}
	return data[:size], nil
}
