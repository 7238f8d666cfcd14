package hiprtc

import (
	"sync"

	"github.com/weft/weft/exec/internal/cudalike"
	"github.com/weft/weft/exec/rocm/internal/locate"
	"github.com/weft/weft/internal/dynlib"
)

var (
	functions dynlib.Table
	rtc       = cudalike.DeclareRTC(&functions, "hiprtc", "libamd_comgr", "libLLVM")
	code      = cudalike.DeclareProduct(&functions, "hiprtcGetCode")
)

// Load loads hipRTC, once.
func Load() error { return load() }

var load = sync.OnceValue(func() error {
	lib, err := locate.HIPRTC()
	if err != nil {
		return err
	}
	return functions.Bind(lib)
})

// Compile returns a code object for an architecture, such as gfx90a. Call Load first.
func Compile(source, name, architecture string, options ...string) ([]byte, error) {
	return rtc.Compile(source, name, append([]string{"--offload-arch=" + architecture}, options...), code)
}
