// The HIP runtime. AMD's header declares these functions, so a wrong signature does not compile.
#include "hip.h"

#include <utility>

#include "../core/memory.h"
#include "../core/module.h"
#include "results.h"
#include "rocm6.h"

using namespace standin;

namespace {

constexpr Spelling<hipError_t> results[] = {
    SPELL(Success, hipSuccess),
    SPELL(InvalidValue, hipErrorInvalidValue),
    SPELL(InvalidHandle, hipErrorInvalidHandle),
    SPELL(InvalidDevice, hipErrorInvalidDevice),
    SPELL(InvalidContext, hipErrorInvalidContext),
    SPELL(InvalidImage, hipErrorInvalidImage),
    SPELL(InvalidConfiguration, hipErrorInvalidConfiguration),
    SPELL(OutOfMemory, hipErrorOutOfMemory),
    SPELL(NotFound, hipErrorNotFound),
    SPELL(NotReady, hipErrorNotReady),
    SPELL(IllegalState, hipErrorIllegalState),
    SPELL(CaptureUnsupported, hipErrorStreamCaptureUnsupported),
    SPELL(CaptureInvalidated, hipErrorStreamCaptureInvalidated),
    SPELL(CaptureUnmatched, hipErrorStreamCaptureUnmatched),
    SPELL(CaptureUnjoined, hipErrorStreamCaptureUnjoined),
    SPELL(CaptureIsolation, hipErrorStreamCaptureIsolation),
    SPELL(CapturedEvent, hipErrorCapturedEvent),
    SPELL(CaptureWrongThread, hipErrorStreamCaptureWrongThread),
    SPELL(GraphUpdate, hipErrorGraphExecUpdateFailure),
    SPELL(Lost, hipErrorIllegalAddress),
    SPELL(Unknown, hipErrorUnknown),
};
hipError_t answer(Status status) { return spell(results, remember(status)); }

static_assert(int(CaptureMode::Relaxed) == hipStreamCaptureModeRelaxed && int(CaptureMode::Global) == hipStreamCaptureModeGlobal);
static_assert(int(CaptureStatus::Active) == hipStreamCaptureStatusActive && Event::exportBytes == sizeof(hipIpcEventHandle_t));

constexpr int version = 6'04'00000;
thread_local int currentDevice;
thread_local Status lastError;

const Card& cardNumbered(int device) {
  if (size_t(device) >= std::size(amdCards)) fail(Status::InvalidDevice);
  return amdCards[device];
}

std::shared_ptr<Stream> on(hipStream_t stream) { return streamOf(stream, hipCard()); }

void describe(const Card& card, DeviceProperties& p) {
  p = {};
  copyText(p.name, sizeof p.name, card.name);
  copyText(p.gcnArchName, sizeof p.gcnArchName, card.architecture);
  p.totalGlobalMem = card.memoryBytes, p.warpSize = card.warp, p.multiProcessorCount = card.processors;
  p.sharedMemPerBlock = p.maxSharedMemoryPerMultiProcessor = card.sharedPerBlock;
  p.maxThreadsPerBlock = mostThreads, p.canMapHostMemory = 1;
}

Triple triple(dim3 size) { return {size.x, size.y, size.z}; }

}  // namespace

const Card& standin::hipCard() { return amdCards[currentDevice]; }

Status standin::remember(Status status) { return status == Status::Success ? status : lastError = status; }

extern "C" {

const char* hipGetErrorName(hipError_t error) { return nameOf(results, error); }
const char* hipGetErrorString(hipError_t) { return errorDescription; }
hipError_t hipGetLastError() { return spell(results, std::exchange(lastError, Status::Success)); }

hipError_t hipInit(unsigned flags) SERVE(require(flags == 0, "the flags are not 0"))
hipError_t hipDriverGetVersion(int* result) SERVE(out(result) = version)
hipError_t hipRuntimeGetVersion(int* result) SERVE(out(result) = version)
hipError_t hipGetDeviceCount(int* count) SERVE(out(count) = std::size(amdCards))
hipError_t hipSetDevice(int device) SERVE(cardNumbered(device); currentDevice = device)
hipError_t hipGetDevice(int* device) SERVE(out(device) = currentDevice)
hipError_t hipGetDevicePropertiesR0600(DeviceProperties* properties, int device) SERVE(describe(cardNumbered(device), out(properties)))
hipError_t hipDeviceSynchronize() SERVE(forbidAnyCapture(hipCard()); drain(hipCard()))

hipError_t hipMemGetInfo(size_t* free, size_t* total) SERVE(out(free) = freeBytes(hipCard()), out(total) = Card::memoryBytes)
hipError_t hipMalloc(void** address, size_t size) SERVE(out(address) = allocate(size, hipCard()))
hipError_t hipFree(void* address) SERVE_RELEASE(release(address, hipCard()))
hipError_t hipHostMalloc(void** address, size_t size, unsigned flags) SERVE(
  require(!(flags & ~(hipHostMallocPortable | hipHostMallocMapped | hipHostMallocCoherent)), "a flag is not served");
  out(address) = allocatePinned(size))
hipError_t hipHostFree(void* address) SERVE_RELEASE(releasePinned(address, hipCard()))
hipError_t hipHostGetDevicePointer(void** address, void* host, unsigned flags) SERVE(
  require(flags == 0, "the flags are not 0");
  out(address) = mappedAddress(host))
hipError_t hipMemGetAddressRange(hipDeviceptr_t* start, size_t* size, hipDeviceptr_t address) SERVE(rangeOf(address, start, size))

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, void* from, size_t size, hipStream_t stream) SERVE(copy(*on(stream), {to, Side::Device}, {from, Side::Host}, size))
hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t size, hipStream_t stream) SERVE(copy(*on(stream), {to, Side::Host}, {from, Side::Device}, size))
hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t size, hipStream_t stream) SERVE(copy(*on(stream), {to, Side::Device}, {from, Side::Device}, size))
hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char value, size_t size, hipStream_t stream) SERVE(fill(*on(stream), to, value, size))

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) SERVE(
  require(flags == hipStreamNonBlocking, "only streams that do not block are served");
  give(stream, std::make_shared<Stream>(hipCard()), "streams"))
hipError_t hipStreamDestroy(hipStream_t stream) SERVE_RELEASE(find<Stream>(stream)->destroy())
hipError_t hipStreamSynchronize(hipStream_t stream) SERVE(on(stream)->synchronize())
hipError_t hipStreamQuery(hipStream_t stream) SERVE(on(stream)->query())
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) SERVE(
  require(flags == 0, "the flags are not 0");
  find<Event>(event)->holdUp(*on(stream)))
hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void* data) SERVE(on(stream)->addHostFunction(function, data))

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) SERVE(
  require(!(flags & ~(hipEventBlockingSync | hipEventDisableTiming | hipEventInterprocess | hipEventReleaseToSystem)), "a flag is not served");
  give(event, std::make_shared<Event>(hipCard(), !(flags & hipEventDisableTiming), flags & hipEventInterprocess), "events"))
hipError_t hipEventDestroy(hipEvent_t event) SERVE_RELEASE(withdraw(*find<Event>(event)))
hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) SERVE(find<Event>(event)->record(*on(stream)))
hipError_t hipEventRecordWithFlags(hipEvent_t event, hipStream_t stream, unsigned flags) SERVE(
  require(flags <= hipEventRecordExternal, "there is no such flag");
  find<Event>(event)->record(*on(stream), flags))
hipError_t hipEventQuery(hipEvent_t event) SERVE(find<Event>(event)->query())
hipError_t hipEventSynchronize(hipEvent_t event) SERVE(find<Event>(event)->synchronize())
hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t end) SERVE(out(milliseconds) = find<Event>(end)->millisecondsSince(*find<Event>(start)))
hipError_t hipIpcGetEventHandle(hipIpcEventHandle_t* exported, hipEvent_t event) SERVE(find<Event>(event)->exportTo(out(exported).reserved))
hipError_t hipIpcOpenEventHandle(hipEvent_t* event, hipIpcEventHandle_t exported) SERVE(give(event, Event::import(exported.reserved, hipCard()), "events"))

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) SERVE(give(module, std::make_shared<Module>(image, hipCard()), "modules"))
hipError_t hipModuleUnload(hipModule_t module) SERVE_RELEASE(find<Module>(module)->unload())
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) SERVE(out(function) = static_cast<hipFunction_t>(find<Module>(module)->function(name)))
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY, unsigned blockZ,
                                 unsigned sharedBytes, hipStream_t stream, void** arguments, void** extra) SERVE(
  Geometry geometry{{gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes};
  on(stream)->add({Node::Kernel, launchOf(function, geometry, arguments, extra, *on(stream)->card)}))

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) SERVE(on(stream)->beginCapture(CaptureMode(mode)))
hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) SERVE_RELEASE(out(graph) = nullptr; *graph = static_cast<hipGraph_t>(on(stream)->endCapture()))
hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) SERVE(out(status) = hipStreamCaptureStatus(on(stream)->captureStatus()))
hipError_t hipStreamGetCaptureInfo_v2(hipStream_t stream, hipStreamCaptureStatus* status, unsigned long long* id, hipGraph_t* graph, const hipGraphNode_t** tail, size_t* count) SERVE(
  require(!id, "a capture's number is not served");
  out(status) = hipStreamCaptureStatus(on(stream)->captureStatus());
  on(stream)->describeCapture(graph, tail, count))
hipError_t hipStreamUpdateCaptureDependencies(hipStream_t stream, hipGraphNode_t* nodes, size_t count, unsigned flags) SERVE(
  require(flags <= hipStreamSetCaptureDependencies, "there is no such flag");
  on(stream)->updateCaptureTail(reinterpret_cast<void**>(nodes), count, flags))

hipError_t hipGraphDestroy(hipGraph_t graph) SERVE_RELEASE(find<Graph>(graph)->destroy())
hipError_t hipGraphDebugDotPrint(hipGraph_t graph, const char* path, unsigned) SERVE(find<Graph>(graph)->writeDot(&out(path)))
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph, unsigned long long flags) SERVE(
  require(flags == 0, "no flag is served");
  require(find<Graph>(graph)->card == &hipCard(), "the graph was captured on another card than the thread's");
  give(executable, std::make_shared<Executable>(find<Graph>(graph)), "executable graphs"))
hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) SERVE(find<Executable>(executable)->launch(*on(stream)))
hipError_t hipGraphExecDestroy(hipGraphExec_t executable) SERVE_RELEASE(withdraw(*find<Executable>(executable)))
hipError_t hipGraphExecUpdate(hipGraphExec_t executable, hipGraph_t graph, hipGraphNode_t* faultyNode, hipGraphExecUpdateResult* result) SERVE(
  out(faultyNode) = nullptr, out(result) = hipGraphExecUpdateErrorTopologyChanged;
  find<Executable>(executable)->update(*find<Graph>(graph));
  *result = hipGraphExecUpdateSuccess)
hipError_t hipGraphExecKernelNodeSetParams(hipGraphExec_t executable, hipGraphNode_t node, const hipKernelNodeParams* p) SERVE(
  Geometry geometry{triple(out(p).gridDim), triple(p->blockDim), p->sharedMemBytes};
  find<Executable>(executable)->setKernel(node, launchOf(p->func, geometry, p->kernelParams, p->extra, hipCard())))
}
