package rocblas

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft/weft/internal/dynlib/abitest"
)

func TestBindingsMatchHeader(t *testing.T) {
	abitest.Need(t, "rocblas/rocblas.h")
	abitest.Check(t, "#define __HIP_PLATFORM_AMD__\n#include <rocblas/rocblas.h>", functions, abitest.Facts{
		"rocblas_status_memory_error": statusMemoryError,
		"sizeof(rocblas_int)":         4,
		"sizeof(rocblas_stride)":      8,

		"rocblas_pointer_mode_host":                    0,
		"rocblas_pointer_mode_device":                  PointerDevice,
		"rocblas_atomics_not_allowed":                  0,
		"rocblas_atomics_allowed":                      AtomicsAllowed,
		"rocblas_default_math":                         0,
		"rocblas_xf32_xdl_math_op":                     MathXF32,
		"rocblas_default_performance_metric":           0,
		"rocblas_device_efficiency_performance_metric": MetricDevice,
		"rocblas_cu_efficiency_performance_metric":     MetricProcessor,

		"rocblas_datatype_f16_r":      uintptr(F16),
		"rocblas_datatype_f32_r":      uintptr(F32),
		"rocblas_datatype_f64_r":      uintptr(F64),
		"rocblas_datatype_bf16_r":     uintptr(BF16),
		"rocblas_operation_none":      operationNone,
		"rocblas_operation_transpose": operationTranspose,
		"rocblas_gemm_algo_standard":  standardAlgorithm,
	})
}

func TestACardWithNoKernelsIsRefused(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("ROCBLAS_TENSILE_LIBPATH", folder)
	require.NoError(t, os.WriteFile(filepath.Join(folder, "TensileLibrary_lazy_gfx90a.dat"), nil, 0o600))
	assert.NoError(t, Supports("gfx90a:sramecc+:xnack-"))
	assert.ErrorContains(t, Supports("gfx1103"), "no kernels for gfx1103")
}
