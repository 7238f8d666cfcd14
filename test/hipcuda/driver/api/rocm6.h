// What ROCm 6 has and the packaged headers, those of ROCm 5.2, lack.
#pragma once

#include <hip/hip_runtime_api.h>

#include <cstddef>

// DeviceProperties is hipDeviceProp_tR0600. Members that are not served are counted, in the header's order.
struct DeviceProperties {
  char name[256], uuid[16], luid[8];
  unsigned luidDeviceNodeMask;
  size_t totalGlobalMem, sharedMemPerBlock;
  int regsPerBlock, warpSize;
  size_t memPitch;
  int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], clockRate;
  size_t totalConstMem;
  int major, minor;
  size_t textureAlignments[2];
  int deviceOverlap, multiProcessorCount, kernelExecTimeoutEnabled, integrated, canMapHostMemory, computeMode;
  int textureLimits[26], surfaceLimits[14];
  size_t surfaceAlignment;
  int concurrentKernelsToMemoryBusWidth[10];
  int l2CacheSize, persistingL2CacheMaxSize, maxThreadsPerMultiProcessor, prioritiesAndCaches[3];
  size_t sharedMemPerMultiprocessor;
  int regsPerMultiprocessorToCooperativeMultiDeviceLaunch[12];
  size_t sharedMemPerBlockOptin;
  int pageTablesToAccessPolicy[4];
  size_t reservedSharedMemPerBlock;
  int hostRegisterSupportedToUnifiedFunctionPointers[13], reserved[63], hipReserved[32];
  char gcnArchName[256];
  size_t maxSharedMemoryPerMultiProcessor;
  int clockInstructionRate;
  hipDeviceArch_t arch;
  unsigned* flushRegisters[2];
  int cooperativeMultiDeviceUnmatched[4], isLargeBar, asicRevision;
};
static_assert(sizeof(DeviceProperties) == 1472 && offsetof(DeviceProperties, gcnArchName) == 1160);

constexpr unsigned hipEventRecordExternal = 1;
