package hip

import (
	"testing"
	"unsafe"

	"github.com/weft/weft/exec/internal/cudalike"
	"github.com/weft/weft/internal/dynlib/abitest"
)

// What is newer than the header at hand is stood in for, and so goes unchecked.
const prelude = `#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#if HIP_VERSION_MAJOR < 6
void hipGetDevicePropertiesR0600(), hipGraphDebugDotPrint();
enum { hipGraphDebugDotFlagsVerbose = 1 };
#endif
#ifndef hipEventRecordExternal
void hipEventRecordWithFlags();
enum { hipEventRecordExternal = 1, hipEventWaitExternal = 1 };
#endif`

func TestBindingsMatchHeader(t *testing.T) {
	abitest.Need(t, "hip/hip_runtime_api.h")
	var node kernelNodeParams
	abitest.Check(t, prelude, functions, cudalike.Constants(cudalike.HIP))
	abitest.Check(t, prelude, nil, abitest.Facts{
		"hipErrorInvalidDevice": uintptr(invalidDevice),
		"hipHostMallocCoherent": hostCoherent,

		"sizeof(hipGraphExecUpdateResult) <= 8":         1,
		"sizeof(hipKernelNodeParams)":                   unsafe.Sizeof(node),
		"offsetof(hipKernelNodeParams, blockDim)":       unsafe.Offsetof(node.block),
		"offsetof(hipKernelNodeParams, func)":           unsafe.Offsetof(node.function),
		"offsetof(hipKernelNodeParams, gridDim)":        unsafe.Offsetof(node.grid),
		"offsetof(hipKernelNodeParams, kernelParams)":   unsafe.Offsetof(node.args),
		"offsetof(hipKernelNodeParams, sharedMemBytes)": unsafe.Offsetof(node.sharedBytes),
	})
}

func TestPropertiesMatchHeader(t *testing.T) {
	abitest.Need(t, "hip/hip_deprecated.h") // which came with ROCm 6 and its layout
	var p deviceProperties
	abitest.Check(t, prelude, nil, abitest.Facts{
		"sizeof(hipDeviceProp_t)":                        unsafe.Sizeof(p),
		"offsetof(hipDeviceProp_t, name)":                unsafe.Offsetof(p.name),
		"offsetof(hipDeviceProp_t, totalGlobalMem)":      unsafe.Offsetof(p.memoryBytes),
		"offsetof(hipDeviceProp_t, sharedMemPerBlock)":   unsafe.Offsetof(p.sharedPerBlock),
		"offsetof(hipDeviceProp_t, warpSize)":            unsafe.Offsetof(p.wavefront),
		"offsetof(hipDeviceProp_t, multiProcessorCount)": unsafe.Offsetof(p.processors),
		"offsetof(hipDeviceProp_t, integrated)":          unsafe.Offsetof(p.integrated),
		"offsetof(hipDeviceProp_t, gcnArchName)":         unsafe.Offsetof(p.architecture),
	})
}
