package hiprtc

import (
	"testing"

	"github.com/weft/weft/internal/dynlib/abitest"
)

func TestBindingsMatchHeader(t *testing.T) {
	abitest.Need(t, "hip/hiprtc.h")
	abitest.Check(t, "#define __HIP_PLATFORM_AMD__\n#include <hip/hiprtc.h>", functions, abitest.Facts{"HIPRTC_SUCCESS": 0})
}
