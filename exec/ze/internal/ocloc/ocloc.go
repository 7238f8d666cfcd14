package ocloc

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"github.com/weft/weft/internal/dynlib"
)

var (
	functions dynlib.Table

	oclocInvoke     = functions.Func("oclocInvoke")
	oclocFreeOutput = functions.Func("oclocFreeOutput")
)

var load = sync.OnceValue(func() error {
	name := "libocloc.so"
	if runtime.GOOS == "windows" {
		name = "ocloc64.dll"
	}
	lib, err := dynlib.Open(name)
	if err != nil {
		return err
	}
	dynlib.DenySignals("libocloc")
	return functions.Bind(lib)
})

// turn keeps calls apart. ocloc does not promise that they can overlap.
var turn sync.Mutex

// ToSPIRV compiles OpenCL C for a device, which is a name such as dg2 or a PCI device ID such as 0x56a0.
// Its error carries the compiler's log.
func ToSPIRV(source, device, options string) ([]byte, error) {
	if err := load(); err != nil {
		return nil, err
	}
	const file = "weft.cl"
	var args []*byte
	for _, arg := range []string{"ocloc", "compile", "-q", "-spv_only", "-file", file, "-device", device, "-options", options} {
		args = append(args, dynlib.CString(arg))
	}
	text, length, name := dynlib.CString(source), uint64(len(source)+1), dynlib.CString(file)
	var out struct {
		count   uint32
		data    **byte
		lengths *uint64
		names   *uintptr
	}
	turn.Lock()
	defer turn.Unlock()
	status := int32(oclocInvoke.Call(uintptr(len(args)), uintptr(unsafe.Pointer(&args[0])),
		1, uintptr(unsafe.Pointer(&text)), uintptr(unsafe.Pointer(&length)), uintptr(unsafe.Pointer(&name)), 0, 0, 0, 0,
		uintptr(unsafe.Pointer(&out.count)), uintptr(unsafe.Pointer(&out.data)), uintptr(unsafe.Pointer(&out.lengths)), uintptr(unsafe.Pointer(&out.names))))
	var spirv, log []byte
	for i, name := range unsafe.Slice(out.names, out.count) {
		data := unsafe.Slice(unsafe.Slice(out.data, out.count)[i], unsafe.Slice(out.lengths, out.count)[i])
		switch name := dynlib.GoString(name); {
		case strings.HasSuffix(name, ".spv"):
			spirv = bytes.Clone(data)
		case name == "stdout.log":
			log = bytes.Clone(data)
		}
	}
	oclocFreeOutput.Call(uintptr(unsafe.Pointer(&out.count)), uintptr(unsafe.Pointer(&out.data)), uintptr(unsafe.Pointer(&out.lengths)), uintptr(unsafe.Pointer(&out.names)))
	if status != 0 || len(spirv) == 0 {
		return nil, fmt.Errorf("ocloc failed with status %d: %s", status, bytes.Trim(log, "\n\x00"))
	}
	return spirv, nil
}
