package cudalike

import "github.com/weft/weft/internal/dynlib"

// Flavour is whose names the functions have.
type Flavour int

// The flavours.
const (
	CUDA Flavour = iota
	HIP
)

// API is the functions that have the same parameters and constants in both flavours.
type API struct {
	describe func(Result) string

	malloc, free, hostAlloc, hostDevicePointer, hostFree, addressRange *dynlib.Func
	copyToDevice, copyToHost, copyOnDevice                             *dynlib.Func

	streamCreate, streamDestroy, streamSynchronize, streamWaitEvent, isCapturing, launchHostFunc *dynlib.Func

	eventCreate, eventDestroy, eventRecord, eventQuery, eventSynchronize, elapsedTime *dynlib.Func
	exportEvent, importEvent                                                          *dynlib.Func
	eventRecordWithFlags                                                              *dynlib.Func // optional

	moduleLoad, moduleUnload, moduleFunction *dynlib.Func

	beginCapture, endCapture, captureInfo, setCaptureTail         *dynlib.Func
	graphDestroy, graphDot, instantiate, graphLaunch, execDestroy *dynlib.Func
	execUpdate                                                    *dynlib.Func
}

// Declare adds the functions to t. describe gives the vendor's name and description of a result.
func Declare(t *dynlib.Table, flavour Flavour, describe func(Result) string) *API {
	f := func(names ...string) *dynlib.Func { return t.Func(names[flavour]) }
	return &API{
		describe: describe,

		malloc:            f("cuMemAlloc_v2", "hipMalloc"),
		free:              f("cuMemFree_v2", "hipFree"),
		hostAlloc:         f("cuMemHostAlloc", "hipHostMalloc"),
		hostDevicePointer: f("cuMemHostGetDevicePointer_v2", "hipHostGetDevicePointer"),
		hostFree:          f("cuMemFreeHost", "hipHostFree"),
		addressRange:      f("cuMemGetAddressRange_v2", "hipMemGetAddressRange"),
		copyToDevice:      f("cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync"),
		copyToHost:        f("cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync"),
		copyOnDevice:      f("cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync"),

		streamCreate:      f("cuStreamCreate", "hipStreamCreateWithFlags"),
		streamDestroy:     f("cuStreamDestroy_v2", "hipStreamDestroy"),
		streamSynchronize: f("cuStreamSynchronize", "hipStreamSynchronize"),
		streamWaitEvent:   f("cuStreamWaitEvent", "hipStreamWaitEvent"),
		isCapturing:       f("cuStreamIsCapturing", "hipStreamIsCapturing"),
		launchHostFunc:    f("cuLaunchHostFunc", "hipLaunchHostFunc"),

		eventCreate:          f("cuEventCreate", "hipEventCreateWithFlags"),
		eventDestroy:         f("cuEventDestroy_v2", "hipEventDestroy"),
		eventRecord:          f("cuEventRecord", "hipEventRecord"),
		eventQuery:           f("cuEventQuery", "hipEventQuery"),
		eventSynchronize:     f("cuEventSynchronize", "hipEventSynchronize"),
		elapsedTime:          f("cuEventElapsedTime", "hipEventElapsedTime"),
		exportEvent:          f("cuIpcGetEventHandle", "hipIpcGetEventHandle"),
		importEvent:          f("cuIpcOpenEventHandle", "hipIpcOpenEventHandle"),
		eventRecordWithFlags: t.Optional([]string{"cuEventRecordWithFlags", "hipEventRecordWithFlags"}[flavour]),

		moduleLoad:     f("cuModuleLoadData", "hipModuleLoadData"),
		moduleUnload:   f("cuModuleUnload", "hipModuleUnload"),
		moduleFunction: f("cuModuleGetFunction", "hipModuleGetFunction"),

		beginCapture:   f("cuStreamBeginCapture_v2", "hipStreamBeginCapture"),
		endCapture:     f("cuStreamEndCapture", "hipStreamEndCapture"),
		captureInfo:    f("cuStreamGetCaptureInfo_v2", "hipStreamGetCaptureInfo_v2"),
		setCaptureTail: f("cuStreamUpdateCaptureDependencies", "hipStreamUpdateCaptureDependencies"),
		graphDestroy:   f("cuGraphDestroy", "hipGraphDestroy"),
		graphDot:       f("cuGraphDebugDotPrint", "hipGraphDebugDotPrint"),
		instantiate:    f("cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags"),
		graphLaunch:    f("cuGraphLaunch", "hipGraphLaunch"),
		execDestroy:    f("cuGraphExecDestroy", "hipGraphExecDestroy"),
		execUpdate:     f("cuGraphExecUpdate_v2", "hipGraphExecUpdate"),
	}
}

const (
	hostPortable = 1
	hostMapped   = 2

	streamNonBlocking = 1

	eventBlocking     = 1
	eventUntimed      = 2
	eventInterprocess = 4
	recordExternal    = 1
	waitExternal      = 1
	exportedBytes     = 64

	captureRelaxed  = 2
	captureActive   = 1
	setDependencies = 1
	dotVerbose      = 1
)

// Constants returns the value that this package gives each of a flavour's C expressions, to be checked against its header.
func Constants(flavour Flavour) map[string]uintptr {
	constants := map[string]uintptr{}
	for names, value := range map[[2]string]uintptr{
		{"CU_MEMHOSTALLOC_PORTABLE", "hipHostMallocPortable"}:                     hostPortable,
		{"CU_MEMHOSTALLOC_DEVICEMAP", "hipHostMallocMapped"}:                      hostMapped,
		{"CU_STREAM_NON_BLOCKING", "hipStreamNonBlocking"}:                        streamNonBlocking,
		{"CU_EVENT_BLOCKING_SYNC", "hipEventBlockingSync"}:                        eventBlocking,
		{"CU_EVENT_DISABLE_TIMING", "hipEventDisableTiming"}:                      eventUntimed,
		{"CU_EVENT_INTERPROCESS", "hipEventInterprocess"}:                         eventInterprocess,
		{"CU_EVENT_RECORD_EXTERNAL", "hipEventRecordExternal"}:                    recordExternal,
		{"CU_EVENT_WAIT_EXTERNAL", "hipEventWaitExternal"}:                        waitExternal,
		{"sizeof(CUipcEventHandle)", "sizeof(hipIpcEventHandle_t)"}:               exportedBytes,
		{"CU_STREAM_CAPTURE_MODE_RELAXED", "hipStreamCaptureModeRelaxed"}:         captureRelaxed,
		{"CU_STREAM_CAPTURE_STATUS_ACTIVE", "hipStreamCaptureStatusActive"}:       captureActive,
		{"CU_STREAM_SET_CAPTURE_DEPENDENCIES", "hipStreamSetCaptureDependencies"}: setDependencies,
		{"CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE", "hipGraphDebugDotFlagsVerbose"}:      dotVerbose,

		{"CUDA_ERROR_OUT_OF_MEMORY", "hipErrorOutOfMemory"}:                        uintptr(outOfMemory),
		{"CUDA_ERROR_DEINITIALIZED", "hipErrorDeinitialized"}:                      uintptr(deinitialized),
		{"CUDA_ERROR_NO_DEVICE", "hipErrorNoDevice"}:                               uintptr(NoDevice),
		{"CUDA_ERROR_ECC_UNCORRECTABLE", "hipErrorECCNotCorrectable"}:              uintptr(eccError),
		{"CUDA_ERROR_NOT_FOUND", "hipErrorNotFound"}:                               uintptr(notFound),
		{"CUDA_ERROR_NOT_READY", "hipErrorNotReady"}:                               uintptr(notReady),
		{"CUDA_ERROR_ILLEGAL_ADDRESS", "hipErrorIllegalAddress"}:                   uintptr(illegalAddress),
		{"CUDA_ERROR_LAUNCH_TIMEOUT", "hipErrorLaunchTimeOut"}:                     uintptr(launchTimeout),
		{"CUDA_ERROR_CONTEXT_IS_DESTROYED", "hipErrorContextIsDestroyed"}:          uintptr(contextDestroyed),
		{"CUDA_ERROR_ASSERT", "hipErrorAssert"}:                                    uintptr(assertFailed),
		{"CUDA_ERROR_LAUNCH_FAILED", "hipErrorLaunchFailure"}:                      uintptr(launchFailed),
		{"CUDA_ERROR_NOT_SUPPORTED", "hipErrorNotSupported"}:                       uintptr(notSupported),
		{"CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE", "hipErrorGraphExecUpdateFailure"}: uintptr(updateFailed),
	} {
		constants[names[flavour]] = value
	}
	return constants
}
