// NVRTC and hipRTC, as their vendors' headers declare them.
#include <hip/hiprtc.h>
#include <nvrtc.h>

#include "../core/compile.h"
#include "results.h"

using namespace standin;

// No real compiler has this minor version, so neither kind of image is taken from a cache for the other.
constexpr int minorVersion = 999;

namespace nvidia {

constexpr Spelling<nvrtcResult> results[] = {
    SPELL(Success, NVRTC_SUCCESS),
    SPELL(InvalidValue, NVRTC_ERROR_INVALID_INPUT),
    SPELL(InvalidHandle, NVRTC_ERROR_INVALID_PROGRAM),
    SPELL(InvalidOption, NVRTC_ERROR_INVALID_OPTION),
    SPELL(Compilation, NVRTC_ERROR_COMPILATION),
    SPELL(OutOfMemory, NVRTC_ERROR_OUT_OF_MEMORY),
    SPELL(Unknown, NVRTC_ERROR_INTERNAL_ERROR),
};
nvrtcResult answer(Status status) { return spell(results, status); }

extern "C" {
const char* nvrtcGetErrorString(nvrtcResult result) { return nameOf(results, result); }
nvrtcResult nvrtcVersion(int* major, int* minor) SERVE(out(major) = 13, out(minor) = minorVersion)
nvrtcResult nvrtcGetNumSupportedArchs(int* count) SERVE(out(count) = 1)
nvrtcResult nvrtcGetSupportedArchs(int* capabilities) SERVE(out(capabilities) = 75)
nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* name, int headers, const char* const*, const char* const*) SERVE(
  give(program, std::make_shared<Program>(source, name, headers), "programs"))
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) SERVE_RELEASE(destroyProgram(program))
nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) SERVE(
  find<Program>(program)->compile(count, options, "--gpu-architecture=", "--fmad=false"))
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t* size) SERVE(productSize(program, &Program::log, size))
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) SERVE(readProduct(program, &Program::log, log))
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t* size) SERVE(productSize(program, &Program::image, size))
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* image) SERVE(readProduct(program, &Program::image, image))
nvrtcResult nvrtcGetPTXSize(nvrtcProgram, size_t*) SERVE(reject(Status::InvalidValue, "there is no PTX"))
nvrtcResult nvrtcGetPTX(nvrtcProgram, char*) SERVE(reject(Status::InvalidValue, "there is no PTX"))
}

}  // namespace nvidia

namespace amd {

constexpr Spelling<hiprtcResult> results[] = {
    SPELL(Success, HIPRTC_SUCCESS),
    SPELL(InvalidValue, HIPRTC_ERROR_INVALID_INPUT),
    SPELL(InvalidHandle, HIPRTC_ERROR_INVALID_PROGRAM),
    SPELL(InvalidOption, HIPRTC_ERROR_INVALID_OPTION),
    SPELL(Compilation, HIPRTC_ERROR_COMPILATION),
    SPELL(OutOfMemory, HIPRTC_ERROR_OUT_OF_MEMORY),
    SPELL(Unknown, HIPRTC_ERROR_INTERNAL_ERROR),
};
hiprtcResult answer(Status status) { return spell(results, status); }

extern "C" {
const char* hiprtcGetErrorString(hiprtcResult result) { return nameOf(results, result); }
hiprtcResult hiprtcVersion(int* major, int* minor) SERVE(out(major) = 9, out(minor) = minorVersion)
hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* source, const char* name, int headers, const char**, const char**) SERVE(
  give(program, std::make_shared<Program>(source, name, headers), "programs"))
hiprtcResult hiprtcDestroyProgram(hiprtcProgram* program) SERVE_RELEASE(destroyProgram(program))
hiprtcResult hiprtcCompileProgram(hiprtcProgram program, int count, const char** options) SERVE(
  find<Program>(program)->compile(count, options, "--offload-arch=", "-ffp-contract=off"))
hiprtcResult hiprtcGetProgramLogSize(hiprtcProgram program, size_t* size) SERVE(productSize(program, &Program::log, size))
hiprtcResult hiprtcGetProgramLog(hiprtcProgram program, char* log) SERVE(readProduct(program, &Program::log, log))
hiprtcResult hiprtcGetCodeSize(hiprtcProgram program, size_t* size) SERVE(productSize(program, &Program::image, size))
hiprtcResult hiprtcGetCode(hiprtcProgram program, char* image) SERVE(readProduct(program, &Program::image, image))
}

}  // namespace amd
