package nvrtc

import (
	"fmt"
	"slices"
	"sync"
	"unsafe"

	"github.com/weft/weft/exec/cuda/internal/locate"
	"github.com/weft/weft/exec/internal/cudalike"
	"github.com/weft/weft/internal/dynlib"
)

var (
	functions dynlib.Table

	rtc        = cudalike.DeclareRTC(&functions, "nvrtc", "libnvrtc")
	cubin, ptx = cudalike.DeclareProduct(&functions, "nvrtcGetCUBIN"), cudalike.DeclareProduct(&functions, "nvrtcGetPTX")

	nvrtcVersion              = functions.Func("nvrtcVersion")
	nvrtcGetNumSupportedArchs = functions.Func("nvrtcGetNumSupportedArchs")
	nvrtcGetSupportedArchs    = functions.Func("nvrtcGetSupportedArchs")
)

// Compiler is the loaded NVRTC. Several goroutines may use it at once.
type Compiler struct {
	major, minor int32
	capabilities []int32 // ascending
}

var loaded struct {
	sync.Once
	compiler *Compiler
	err      error
}

// Open loads NVRTC, of CUDA major version newest or older (see locate.Major). A process has one:
// later calls return what the first did.
func Open(newest int) (*Compiler, error) {
	loaded.Do(func() { loaded.compiler, loaded.err = load(newest) })
	return loaded.compiler, loaded.err
}

func load(newest int) (*Compiler, error) {
	lib, err := locate.NVRTC(newest)
	if err != nil {
		return nil, err
	}
	if err := functions.Bind(lib); err != nil {
		return nil, err
	}
	c := new(Compiler)
	if err := rtc.Call(nvrtcVersion, uintptr(unsafe.Pointer(&c.major)), uintptr(unsafe.Pointer(&c.minor))); err != nil {
		return nil, err
	}
	var count int32
	if err := rtc.Call(nvrtcGetNumSupportedArchs, uintptr(unsafe.Pointer(&count))); err != nil {
		return nil, err
	}
	c.capabilities = make([]int32, count)
	if err := rtc.Call(nvrtcGetSupportedArchs, uintptr(unsafe.Pointer(unsafe.SliceData(c.capabilities)))); err != nil {
		return nil, err
	}
	return c, nil
}

// Version returns NVRTC's version.
func (c *Compiler) Version() (major, minor int) { return int(c.major), int(c.minor) }

// Target is what Compile generates for a card.
type Target struct {
	Capability int  // the instruction set: the card's own, or an older one if PTX is set
	PTX        bool // the card is unknown to this NVRTC, so the driver finishes the compilation
}

// String returns NVRTC's name for t.
func (t Target) String() string {
	switch {
	case t.PTX:
		return fmt.Sprintf("compute_%d", t.Capability)
	case t.Capability >= 90: // the code is for this very card, so it may use what is particular to it
		return fmt.Sprintf("sm_%da", t.Capability)
	default:
		return fmt.Sprintf("sm_%d", t.Capability)
	}
}

// Target chooses what to generate for a card of the given compute capability (90 for 9.0).
func (c *Compiler) Target(capability int) (Target, error) {
	i, known := slices.BinarySearch(c.capabilities, int32(capability))
	switch {
	case known:
		return Target{Capability: capability}, nil
	case i > 0:
		return Target{Capability: int(c.capabilities[i-1]), PTX: true}, nil
	default:
		return Target{}, fmt.Errorf("this GPU (compute capability %d.%d) is too old for NVRTC %d.%d; CUDA 12 supports 5.0 and later",
			capability/10, capability%10, c.major, c.minor)
	}
}

// Compile returns an image that the driver can load on a card of the given compute
// capability. name stands for the source in messages. An error carries the compiler's log.
func (c *Compiler) Compile(source, name string, capability int, options ...string) ([]byte, error) {
	target, err := c.Target(capability)
	if err != nil {
		return nil, err
	}
	product := cubin
	if target.PTX {
		product = ptx
	}
	return rtc.Compile(source, name, append([]string{"--gpu-architecture=" + target.String()}, options...), product)
}
