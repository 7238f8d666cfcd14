// Modules and kernels. A kernel's one parameter is a pointer.
#include "standin.h"

#define FORMAT_OPENCL_C 3

// The native format is this, followed by the SPIR-V or the source.
struct native {
  uint32_t magic, isSource, largeOffsets;
};
enum { NATIVE_MAGIC = 0x7374616e };

// A program is built once, however many modules hold it.
struct program {
  struct program* next;
  uint64_t workers; // its handle in the worker
  bool isSource;
  size_t bytes;
  char text[];
};
static struct program* programs;

struct log {
  struct object object;
  char* text;
};

static bool needs_float64(const uint32_t* words, size_t count) {
  enum { HEADER = 5, OP_CAPABILITY = 2 << 16 | 17, FLOAT64 = 10 };
  for (size_t i = HEADER; i + 1 < count && words[i] == OP_CAPABILITY; i += 2) {
    if (words[i + 1] == FLOAT64) return true;
  }
  return false;
}

static struct program* build(bool isSource, const void* text, size_t bytes, char** log) {
  if (!isSource && !state.float64 && needs_float64(text, bytes / 4)) return *log = strdup("the device has no double"), NULL;
  for (struct program* p = programs; p; p = p->next) {
    if (p->bytes == bytes && memcmp(p->text, text, bytes) == 0) return p;
  }
  uint64_t built = ask((struct message){isSource ? BUILD_SOURCE : BUILD_SPIRV, .textBytes = bytes}, text, log).values[0];
  if (!built) return NULL;
  struct program* p = malloc(sizeof *p + bytes);
  *p = (struct program){programs, built, isSource, bytes};
  memcpy(p->text, text, bytes);
  return programs = p;
}

static ze_result_t create_module(ze_context_handle_t context, ze_device_handle_t device, const ze_module_desc_t* desc, ze_module_handle_t* handle,
                                 ze_module_build_log_handle_t* logHandle) {
  CALL;
  LIVE(context, CONTEXT);
  const uint8_t* text = desc->pInputModule;
  size_t bytes = desc->inputSize;
  const char* flags = desc->pBuildFlags ?: "";
  struct native form = {NATIVE_MAGIC, desc->format == FORMAT_OPENCL_C, strstr(flags, "-ze-opt-greater-than-4GB-buffer-required") != NULL};
  if (desc->format == ZE_MODULE_FORMAT_NATIVE) {
    if (bytes < sizeof form || memcmp(text, &form.magic, sizeof form.magic) != 0) return ZE_RESULT_ERROR_INVALID_NATIVE_BINARY;
    memcpy(&form, text, sizeof form);
    text += sizeof form, bytes -= sizeof form;
  } else if (form.isSource && state.source_format) {
    REQUIRE(bytes > 0 && text[bytes - 1] == 0 && strstr(flags, "-cl-std=CL2.0"), "source must end in a NUL, and name its language");
    state.source_modules++;
  } else if (desc->format == ZE_MODULE_FORMAT_IL_SPIRV) {
    state.spirv_modules++;
  } else {
    return ZE_RESULT_ERROR_INVALID_ENUMERATION;
  }
  char* said = NULL;
  struct program* program = build(form.isSource, text, bytes, &said);
  if (lost) return ZE_RESULT_ERROR_DEVICE_LOST;
  if (logHandle) {
    struct log* log = create(LOG, sizeof *log, NULL);
    log->text = said ?: "", *logHandle = (void*)log;
  }
  if (!program) return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
  struct module* m = create(MODULE, sizeof *m, context);
  m->program = program, m->largeOffsets = form.largeOffsets, *handle = (void*)m;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t get_native(ze_module_handle_t module, size_t* bytes, uint8_t* into) {
  CALL;
  LIVE(module, MODULE);
  const struct module* m = (void*)module;
  const struct native form = {NATIVE_MAGIC, m->program->isSource, m->largeOffsets};
  REQUIRE(!into || *bytes >= sizeof form + m->program->bytes, "there must be room");
  *bytes = sizeof form + m->program->bytes;
  if (into) memcpy(mempcpy(into, &form, sizeof form), m->program->text, m->program->bytes);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_module(ze_module_handle_t module) {
  RELEASING_CALL;
  return RELEASE(module, MODULE);
}

static ze_result_t get_log(ze_module_build_log_handle_t log, size_t* bytes, char* into) {
  CALL;
  LIVE(log, LOG);
  const char* text = ((struct log*)log)->text;
  if (into) snprintf(into, *bytes, "%s", text);
  *bytes = strlen(text) + 1;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_log(ze_module_build_log_handle_t log) {
  RELEASING_CALL;
  return RELEASE(log, LOG);
}

static ze_result_t create_kernel(ze_module_handle_t module, const ze_kernel_desc_t* desc, ze_kernel_handle_t* handle) {
  CALL;
  LIVE(module, MODULE);
  struct message found = ask((struct message){FIND, {((struct module*)module)->program->workers}, strlen(desc->pKernelName)}, desc->pKernelName, NULL);
  if (!found.values[0]) return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
  if (found.values[1] != 1) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  struct kernel* k = create(KERNEL, sizeof *k, module);
  k->workers = found.values[0], k->neededSize = found.values[2], *handle = (void*)k;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_kernel(ze_kernel_handle_t kernel) {
  RELEASING_CALL;
  return RELEASE(kernel, KERNEL);
}

static ze_result_t set_indirect_access(ze_kernel_handle_t kernel, ze_kernel_indirect_access_flags_t flags) {
  CALL;
  LIVE(kernel, KERNEL);
  ((struct kernel*)kernel)->indirect = flags;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t set_group_size(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z) {
  CALL;
  LIVE(kernel, KERNEL);
  ((struct kernel*)kernel)->groupSize = y == 1 && z == 1 ? x : 0;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t set_argument(ze_kernel_handle_t kernel, uint32_t index, size_t bytes, const void* value) {
  CALL;
  LIVE(kernel, KERNEL);
  REQUIRE(index == 0 && bytes == sizeof(void*), "the argument must be the first, and a pointer");
  ((struct kernel*)kernel)->argument = *(void* const*)value;
  return ZE_RESULT_SUCCESS;
}

TABLE(Module, module) {
  table->pfnCreate = create_module, table->pfnDestroy = destroy_module, table->pfnGetNativeBinary = get_native;
  return ZE_RESULT_SUCCESS;
}

TABLE(ModuleBuildLog, module_build_log) {
  table->pfnGetString = get_log, table->pfnDestroy = destroy_log;
  return ZE_RESULT_SUCCESS;
}

TABLE(Kernel, kernel) {
  table->pfnCreate = create_kernel, table->pfnDestroy = destroy_kernel, table->pfnSetIndirectAccess = set_indirect_access;
  table->pfnSetGroupSize = set_group_size, table->pfnSetArgumentValue = set_argument;
  return ZE_RESULT_SUCCESS;
}
