package driver

import (
	"testing"
	"unsafe"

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
	abitest.Check(t, prelude, functions, abitest.Facts{
		"CUDA_ERROR_OUT_OF_MEMORY":             uintptr(ErrOutOfMemory),
		"CUDA_ERROR_NOT_READY":                 uintptr(ErrNotReady),
		"CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE": uintptr(ErrGraphUpdate),
		"CUDA_ERROR_STUB_LIBRARY":              uintptr(errStubLibrary),
		"CUDA_ERROR_NO_DEVICE":                 uintptr(errNoDevice),

		"CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK":          attributeSharedPerBlock,
		"CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT":                 attributeMultiprocessors,
		"CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE":                        attributeL2Bytes,
		"CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR":       attributeThreadsPerProcessor,
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR":             attributeCapabilityMajor,
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR":             attributeCapabilityMinor,
		"CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR": attributeSharedPerProcessor,
		"CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN":    attributeSharedPerBlockOptIn,

		"CU_MEMHOSTALLOC_PORTABLE":  hostAllocPortable,
		"CU_MEMHOSTALLOC_DEVICEMAP": hostAllocDeviceMap,
		"CU_STREAM_NON_BLOCKING":    streamNonBlocking,
		"CU_EVENT_BLOCKING_SYNC":    uintptr(EventBlockingSync),
		"CU_EVENT_DISABLE_TIMING":   uintptr(EventDisableTiming),

		"CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES":       uintptr(FuncMaxDynamicShared),
		"CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT":    uintptr(FuncSharedCarveout),
		"CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED":   uintptr(FuncNonPortableCluster),
		"CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION":                 launchAttributeCluster,
		"CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION": launchAttributeProgrammatic,

		"CU_STREAM_CAPTURE_MODE_THREAD_LOCAL": uintptr(CaptureThreadLocal),
		"CU_STREAM_CAPTURE_MODE_RELAXED":      uintptr(CaptureRelaxed),
		"CU_STREAM_CAPTURE_STATUS_ACTIVE":     captureStatusActive,
		"CU_STREAM_SET_CAPTURE_DEPENDENCIES":  setCaptureDependencies,
		"CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE":    dotVerbose,

		"sizeof(CUdevice)":                         unsafe.Sizeof(Device(0)),
		"sizeof(CUgraphExecUpdateResultInfo)":      unsafe.Sizeof(updateResult{}),
		"sizeof(CUlaunchConfig)":                   unsafe.Sizeof(config),
		"offsetof(CUlaunchConfig, gridDimX)":       unsafe.Offsetof(config.grid),
		"offsetof(CUlaunchConfig, blockDimX)":      unsafe.Offsetof(config.block),
		"offsetof(CUlaunchConfig, sharedMemBytes)": unsafe.Offsetof(config.sharedBytes),
		"offsetof(CUlaunchConfig, hStream)":        unsafe.Offsetof(config.stream),
		"offsetof(CUlaunchConfig, attrs)":          unsafe.Offsetof(config.attributes),
		"offsetof(CUlaunchConfig, numAttrs)":       unsafe.Offsetof(config.numAttributes),

		"sizeof(CUlaunchAttribute)":                       unsafe.Sizeof(attribute),
		"offsetof(CUlaunchAttribute, value.clusterDim.x)": unsafe.Offsetof(attribute.value),

		"sizeof(CUDA_KERNEL_NODE_PARAMS_v2)":                   unsafe.Sizeof(node),
		"offsetof(CUDA_KERNEL_NODE_PARAMS_v2, gridDimX)":       unsafe.Offsetof(node.grid),
		"offsetof(CUDA_KERNEL_NODE_PARAMS_v2, blockDimX)":      unsafe.Offsetof(node.block),
		"offsetof(CUDA_KERNEL_NODE_PARAMS_v2, sharedMemBytes)": unsafe.Offsetof(node.sharedBytes),
		"offsetof(CUDA_KERNEL_NODE_PARAMS_v2, kernelParams)":   unsafe.Offsetof(node.args),
	})
}
