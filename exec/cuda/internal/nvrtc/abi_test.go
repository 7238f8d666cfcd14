package nvrtc

import (
	"testing"

	"github.com/weft/weft/internal/dynlib/abitest"
)

func TestBindingsMatchHeader(t *testing.T) {
	abitest.Check(t, "#include <nvrtc.h>", functions, abitest.Facts{"NVRTC_SUCCESS": 0, "sizeof(nvrtcResult)": 4})
}
