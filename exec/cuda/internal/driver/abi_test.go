package driver

import (
	"testing"
	"unsafe"

	"github.com/weft/weft/exec/internal/cudalike"
	"github.com/weft/weft/internal/dynlib/abitest"
)

func TestBindingsMatchHeader(t *testing.T) {
	var (
		config    launchConfig
		attribute launchAttribute
		node      kernelNodeParams
	)
	// CUDA 13's header shows this older version, which its driver still exports, only to NVIDIA's own builds.
	const prelude = "#include <cuda.h>\nCUresult cuStreamGetCaptureInfo_v2();"
	abitest.Check(t, prelude, functions, cudalike.Constants(cudalike.CUDA))
	abitest.Check(t, prelude, nil, abitest.Facts{
		"CUDA_ERROR_STUB_LIBRARY": uintptr(stubLibrary),

		"CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK":           attributeSharedPerBlock,
		"CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT":                  attributeMultiprocessors,
		"CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE":                         attributeL2Bytes,
		"CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR":        attributeThreadsPerProcessor,
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR":              attributeCapabilityMajor,
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR":              attributeCapabilityMinor,
		"CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR":  attributeSharedPerProcessor,
		"CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO": attributeSinglesPerDouble,
		"CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN":     attributeSharedPerBlockOptIn,

		"CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES":       maxDynamicShared,
		"CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION":                 launchAttributeCluster,
		"CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION": launchAttributeProgrammatic,

		"sizeof(CUtensorMap)":                8 * tensorMapWords,
		"128 % __alignof__(CUtensorMap)":     0,
		"CU_TENSOR_MAP_DATA_TYPE_UINT16":     tensorMapUint16,
		"CU_TENSOR_MAP_SWIZZLE_128B":         tensorMapSwizzle128,
		"CU_TENSOR_MAP_L2_PROMOTION_L2_128B": tensorMapPromote128,
		"CU_TENSOR_MAP_INTERLEAVE_NONE":      0,
		"CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE":  0,

		"sizeof(CUdevice)":                          unsafe.Sizeof(Device(0)),
		"sizeof(CUgraphExecUpdateResultInfo) <= 32": 1,
		"sizeof(CUlaunchConfig)":                    unsafe.Sizeof(config),
		"offsetof(CUlaunchConfig, gridDimX)":        unsafe.Offsetof(config.grid),
		"offsetof(CUlaunchConfig, blockDimX)":       unsafe.Offsetof(config.block),
		"offsetof(CUlaunchConfig, sharedMemBytes)":  unsafe.Offsetof(config.sharedBytes),
		"offsetof(CUlaunchConfig, hStream)":         unsafe.Offsetof(config.stream),
		"offsetof(CUlaunchConfig, attrs)":           unsafe.Offsetof(config.attributes),
		"offsetof(CUlaunchConfig, numAttrs)":        unsafe.Offsetof(config.numAttributes),

		"sizeof(CUlaunchAttribute)":                       unsafe.Sizeof(attribute),
		"offsetof(CUlaunchAttribute, value.clusterDim.x)": unsafe.Offsetof(attribute.value),

		"sizeof(CUDA_KERNEL_NODE_PARAMS_v2)":                   unsafe.Sizeof(node),
		"offsetof(CUDA_KERNEL_NODE_PARAMS_v2, gridDimX)":       unsafe.Offsetof(node.grid),
		"offsetof(CUDA_KERNEL_NODE_PARAMS_v2, blockDimX)":      unsafe.Offsetof(node.block),
		"offsetof(CUDA_KERNEL_NODE_PARAMS_v2, sharedMemBytes)": unsafe.Offsetof(node.sharedBytes),
		"offsetof(CUDA_KERNEL_NODE_PARAMS_v2, kernelParams)":   unsafe.Offsetof(node.args),
	})
}
