// The CUDA driver. NVIDIA's header declares these functions, so a wrong signature does not compile.
#include <cuda.h>

#include "../core/memory.h"
#include "../core/module.h"
#include "results.h"

using namespace standin;

namespace {

constexpr Spelling<CUresult> results[] = {
    SPELL(Success, CUDA_SUCCESS),
    SPELL(InvalidValue, CUDA_ERROR_INVALID_VALUE),
    SPELL(InvalidHandle, CUDA_ERROR_INVALID_HANDLE),
    SPELL(InvalidDevice, CUDA_ERROR_INVALID_DEVICE),
    SPELL(InvalidContext, CUDA_ERROR_INVALID_CONTEXT),
    SPELL(InvalidImage, CUDA_ERROR_INVALID_IMAGE),
    SPELL(OutOfMemory, CUDA_ERROR_OUT_OF_MEMORY),
    SPELL(NotFound, CUDA_ERROR_NOT_FOUND),
    SPELL(NotReady, CUDA_ERROR_NOT_READY),
    SPELL(NotPermitted, CUDA_ERROR_NOT_PERMITTED),
    SPELL(IllegalState, CUDA_ERROR_ILLEGAL_STATE),
    SPELL(CaptureUnsupported, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
    SPELL(CaptureInvalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED),
    SPELL(CaptureUnmatched, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED),
    SPELL(CaptureUnjoined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED),
    SPELL(CaptureIsolation, CUDA_ERROR_STREAM_CAPTURE_ISOLATION),
    SPELL(CapturedEvent, CUDA_ERROR_CAPTURED_EVENT),
    SPELL(CaptureWrongThread, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD),
    SPELL(GraphUpdate, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE),
    SPELL(Lost, CUDA_ERROR_ILLEGAL_ADDRESS),
    SPELL(Unknown, CUDA_ERROR_UNKNOWN),
};
CUresult answer(Status status) { return spell(results, status); }

static_assert(int(CaptureMode::Relaxed) == CU_STREAM_CAPTURE_MODE_RELAXED && int(CaptureMode::Global) == CU_STREAM_CAPTURE_MODE_GLOBAL);
static_assert(int(CaptureStatus::Active) == CU_STREAM_CAPTURE_STATUS_ACTIVE && Event::exportBytes == sizeof(CUipcEventHandle));

bool initialized;
int retained;
const CUcontext primary = reinterpret_cast<CUcontext>(uintptr_t{1} << 55);
thread_local CUcontext current;

const Card& cardOf(CUdevice device) {
  if (!initialized) reject(Status::IllegalState, "cuInit has not been called");
  if (device != 0) fail(Status::InvalidDevice);
  return nvidiaCard;
}

// card returns the card of the thread's context.
const Card& card() {
  if (current != primary || retained == 0) fail(Status::InvalidContext);
  return nvidiaCard;
}

std::shared_ptr<Stream> on(CUstream stream) { return streamOf(stream, card()); }
template <class T> std::shared_ptr<T> inContext(const void* handle) { return card(), find<T>(handle); }
void* pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

int attributeOf(const Card& card, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return 7;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return 5;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return card.warp;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return card.processors;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return mostThreads;
    case CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO: return 32;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 4 << 20;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return card.sharedPerBlock;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return card.sharedOptIn;
    default: reject(Status::InvalidValue, "attribute " + std::to_string(attribute) + " is not served");
  }
}

template <class Config> Geometry geometryOf(const Config& c) {
  return {{c.gridDimX, c.gridDimY, c.gridDimZ}, {c.blockDimX, c.blockDimY, c.blockDimZ}, c.sharedMemBytes};
}

}  // namespace

extern "C" {

CUresult cuGetErrorName(CUresult error, const char** name) { return *name = nameOf(results, error), CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char** text) { return *text = errorDescription, CUDA_SUCCESS; }

CUresult cuInit(unsigned flags) SERVE(require(flags == 0, "the flags are not 0"); initialized = true)
CUresult cuDriverGetVersion(int* version) SERVE(out(version) = CUDA_VERSION)
CUresult cuDeviceGetCount(int* count) SERVE(cardOf(0); out(count) = 1)
CUresult cuDeviceGet(CUdevice* device, int ordinal) SERVE(cardOf(ordinal); out(device) = ordinal)
CUresult cuDeviceGetName(char* name, int size, CUdevice device) SERVE(copyText(name, size, cardOf(device).name))
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) SERVE(out(bytes) = cardOf(device).memoryBytes)
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) SERVE(out(value) = attributeOf(cardOf(device), attribute))

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) SERVE(
  cardOf(device);
  out(context) = primary;
  retained++, countLive("contexts", 1))
CUresult cuDevicePrimaryCtxRelease(CUdevice device) SERVE_RELEASE(
  cardOf(device);
  require(retained > 0, "the context is not retained");
  retained--, countLive("contexts", -1))
CUresult cuCtxSetCurrent(CUcontext context) SERVE(require(!context || context == primary, "there is no such context"); current = context)
CUresult cuCtxSynchronize() SERVE(forbidAnyCapture(card()); drain(card()))

CUresult cuMemGetInfo(size_t* free, size_t* total) SERVE(out(free) = freeBytes(card()), out(total) = Card::memoryBytes)
CUresult cuMemAlloc(CUdeviceptr* address, size_t size) SERVE(out(address) = reinterpret_cast<CUdeviceptr>(allocate(size, card())))
CUresult cuMemFree(CUdeviceptr address) SERVE_RELEASE(release(pointer(address), card()))
CUresult cuMemHostAlloc(void** address, size_t size, unsigned flags) SERVE(
  card();
  require(!(flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)), "a flag is not served");
  out(address) = allocatePinned(size))
CUresult cuMemFreeHost(void* address) SERVE_RELEASE(releasePinned(address, card()))
CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned flags) SERVE(
  card();
  require(flags == 0, "the flags are not 0");
  out(address) = reinterpret_cast<CUdeviceptr>(mappedAddress(host)))
CUresult cuMemGetAddressRange(CUdeviceptr* start, size_t* size, CUdeviceptr address) SERVE(card(); rangeOf(pointer(address), start, size))

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) SERVE(copy(*on(stream), {pointer(to), Side::Device}, {from, Side::Host}, size))
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) SERVE(copy(*on(stream), {to, Side::Host}, {pointer(from), Side::Device}, size))
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) SERVE(copy(*on(stream), {pointer(to), Side::Device}, {pointer(from), Side::Device}, size))
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) SERVE(fill(*on(stream), pointer(to), value, size))

CUresult cuStreamCreate(CUstream* stream, unsigned flags) SERVE(
  require(flags == CU_STREAM_NON_BLOCKING, "only streams that do not block are served");
  give(stream, std::make_shared<Stream>(card()), "streams"))
CUresult cuStreamDestroy(CUstream stream) SERVE_RELEASE(inContext<Stream>(stream)->destroy())
CUresult cuStreamSynchronize(CUstream stream) SERVE(on(stream)->synchronize())
CUresult cuStreamQuery(CUstream stream) SERVE(on(stream)->query())
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) SERVE(
  require(flags <= CU_EVENT_WAIT_EXTERNAL, "there is no such flag");
  find<Event>(event)->holdUp(*on(stream), flags))
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) SERVE(on(stream)->addHostFunction(function, data))

CUresult cuEventCreate(CUevent* event, unsigned flags) SERVE(
  require(!(flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS)), "there is no such flag");
  give(event, std::make_shared<Event>(card(), !(flags & CU_EVENT_DISABLE_TIMING), flags & CU_EVENT_INTERPROCESS), "events"))
CUresult cuEventDestroy(CUevent event) SERVE_RELEASE(withdraw(*inContext<Event>(event)))
CUresult cuEventRecord(CUevent event, CUstream stream) SERVE(find<Event>(event)->record(*on(stream)))
CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) SERVE(
  require(flags <= CU_EVENT_RECORD_EXTERNAL, "there is no such flag");
  if (flags && !on(stream)->capture) reject(Status::IllegalState, "the flag is only for a capture");
  find<Event>(event)->record(*on(stream), flags))
CUresult cuEventQuery(CUevent event) SERVE(inContext<Event>(event)->query())
CUresult cuEventSynchronize(CUevent event) SERVE(inContext<Event>(event)->synchronize())
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) SERVE(out(milliseconds) = inContext<Event>(end)->millisecondsSince(*find<Event>(start)))
CUresult cuIpcGetEventHandle(CUipcEventHandle* exported, CUevent event) SERVE(inContext<Event>(event)->exportTo(out(exported).reserved))
CUresult cuIpcOpenEventHandle(CUevent* event, CUipcEventHandle exported) SERVE(give(event, Event::import(exported.reserved, card()), "events"))

CUresult cuModuleLoadData(CUmodule* module, const void* image) SERVE(give(module, std::make_shared<Module>(image, card()), "modules"))
CUresult cuModuleUnload(CUmodule module) SERVE_RELEASE(inContext<Module>(module)->unload())
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) SERVE(out(function) = static_cast<CUfunction>(inContext<Module>(module)->function(name)))
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) SERVE(
  require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, "the attribute is not served");
  if (size_t(value) > card().sharedOptIn) fail(Status::InvalidValue);
  find<Function>(function)->mostSharedBytes = value)
CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra) SERVE(
  require(out(config).numAttrs == 0, "the card is too old for clusters and dependent launches");
  on(config->hStream)->add({Node::Kernel, launchOf(function, geometryOf(*config), arguments, extra, card())}))
CUresult cuTensorMapEncodeTiled(CUtensorMap*, CUtensorMapDataType, cuuint32_t, void*, const cuuint64_t*, const cuuint64_t*, const cuuint32_t*, const cuuint32_t*,
                                CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion, CUtensorMapFloatOOBfill) SERVE(
  require(false, "the card is too old for tensor maps"))

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) SERVE(on(stream)->beginCapture(CaptureMode(mode)))
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) SERVE_RELEASE(out(graph) = nullptr; *graph = static_cast<CUgraph>(on(stream)->endCapture()))
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) SERVE(out(status) = CUstreamCaptureStatus(on(stream)->captureStatus()))
CUresult cuGraphDestroy(CUgraph graph) SERVE_RELEASE(inContext<Graph>(graph)->destroy())
CUresult cuGraphDebugDotPrint(CUgraph graph, const char* path, unsigned) SERVE(inContext<Graph>(graph)->writeDot(&out(path)))
CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long flags) SERVE(
  require(flags == 0, "no flag is served");
  give(executable, std::make_shared<Executable>(inContext<Graph>(graph)), "executable graphs"))
CUresult cuGraphUpload(CUgraphExec executable, CUstream stream) SERVE(find<Executable>(executable), on(stream))
CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) SERVE(find<Executable>(executable)->launch(*on(stream)))
CUresult cuGraphExecDestroy(CUgraphExec executable) SERVE_RELEASE(withdraw(*inContext<Executable>(executable)))
CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo* info) SERVE(
  out(info) = {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, nullptr, nullptr};
  inContext<Executable>(executable)->update(*find<Graph>(graph));
  info->result = CU_GRAPH_EXEC_UPDATE_SUCCESS)
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* p) SERVE(
  require(!out(p).kern && !p->ctx, "kernels of libraries are not served");
  find<Executable>(executable)->setKernel(node, launchOf(p->func, geometryOf(*p), p->kernelParams, p->extra, card())))

// CUDA 13's header gives these names to later versions. Its driver still exports the ones of CUDA 12.
#undef cuStreamUpdateCaptureDependencies
#undef cuEventElapsedTime

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) { return cuEventElapsedTime_v2(milliseconds, start, end); }
CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph, const CUgraphNode** tail, size_t* count) SERVE(
  require(!id, "a capture's number is not served");
  out(status) = CUstreamCaptureStatus(on(stream)->captureStatus());
  on(stream)->describeCapture(graph, tail, count))
CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* nodes, size_t count, unsigned flags) SERVE(
  require(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES, "there is no such flag");
  on(stream)->updateCaptureTail(reinterpret_cast<void**>(nodes), count, flags))
}
