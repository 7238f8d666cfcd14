// The worker builds and runs kernels with PoCL. A stray access kills it, which the driver reports as a lost device.
#define CL_TARGET_OPENCL_VERSION 300
#include "worker.h"

#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static char buildLog[1 << 16];

static void must(bool ok, const char* what) {
  if (!ok) fprintf(stderr, "stand-in's worker: cannot %s\n", what), exit(1);
}

static void start(void) {
  must(mmap(MEMORY_BASE, MEMORY_BYTES, PROT_NONE, MAP_SHARED | MAP_FIXED_NOREPLACE | MAP_NORESERVE, MEMORY_FD, 0) == MEMORY_BASE, "map memory");
  setenv("POCL_DEVICES", "basic", 1);
  // PoCL 7.1 aborts on some of these kernels with its other methods, and drops stores if told not to optimise.
  setenv("POCL_WORK_GROUP_METHOD", "cbs", 0);
  setenv("POCL_KERNEL_CACHE", "0", 0);
  setenv("POCL_LLVM_VERIFY", "0", 0);
  cl_platform_id platform;
  must(clGetPlatformIDs(1, &platform, NULL) == 0 && clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == 0, "find PoCL");
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  must((queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL)), "start PoCL");
}

static struct message build(enum verb verb, const char* text, size_t bytes) {
  cl_program program = verb == BUILD_SPIRV ? clCreateProgramWithIL(context, text, bytes, NULL) : clCreateProgramWithSource(context, 1, &text, NULL, NULL);
  // PoCL has the features of OpenCL C 2.0 only as options of 3.0.
  if (program && clBuildProgram(program, 1, &device, verb == BUILD_SPIRV ? "" : "-cl-std=CL3.0", NULL, NULL) == 0) {
    return (struct message){.values = {(uint64_t)program}};
  }
  strcpy(buildLog, "PoCL refused the module");
  if (program) clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof buildLog, buildLog, NULL);
  return (struct message){.textBytes = strlen(buildLog)};
}

static struct message find(cl_program program, const char* name) {
  cl_kernel kernel = clCreateKernel(program, name, NULL);
  cl_uint parameters = 0;
  size_t size[3] = {0};
  if (kernel) {
    clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof parameters, &parameters, NULL);
    clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof size, size, NULL);
  }
  return (struct message){.values = {(uint64_t)kernel, parameters, size[0]}};
}

static struct message run(cl_kernel kernel, void* argument, size_t groups, size_t size) {
  size_t threads = groups * size;
  cl_int status = clSetKernelArgSVMPointer(kernel, 0, argument);
  if (status == 0) status = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &threads, &size, 0, NULL, NULL);
  if (status == 0) status = clFinish(queue);
  return (struct message){.values = {status}};
}

int main(void) {
  start();
  for (struct message m; receive(SOCKET_FD, &m, sizeof m);) {
    char* text = calloc(m.textBytes + 1, 1);
    must(receive(SOCKET_FD, text, m.textBytes), "read a request");
    struct message answer = {0};
    const uint64_t* v = m.values;
    switch (m.verb) {
      case PROTECT: must(mprotect((void*)v[0], v[1], v[2]) == 0, "protect memory"); break;
      case BUILD_SPIRV:
      case BUILD_SOURCE: answer = build(m.verb, text, m.textBytes); break;
      case FIND: answer = find((cl_program)v[0], text); break;
      case RUN: answer = run((cl_kernel)v[0], (void*)v[1], v[2], v[3]); break;
    }
    free(text);
    if (!transmit(SOCKET_FD, &answer, sizeof answer) || !transmit(SOCKET_FD, buildLog, answer.textBytes)) break;
  }
  _Exit(0);
}
