// The one driver, its one device, and contexts.
#include "standin.h"

static struct object theDriver, theDevice;

// list begins a call that lists total things. It returns how many the caller has room for.
static uint32_t list(uint32_t total, uint32_t* count, const void* into) {
  if (*count == 0 || *count > total) *count = total;
  return into ? *count : 0;
}

static ze_result_t init(ze_init_flags_t flags) { return ZE_RESULT_SUCCESS; }

static ze_result_t get_drivers(uint32_t* count, ze_driver_handle_t* drivers) {
  if (list(1, count, drivers)) drivers[0] = (void*)&theDriver;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t get_version(ze_driver_handle_t driver, ze_api_version_t* version) {
  CALL;
  *version = ZE_MAKE_VERSION(1, state.api_minor);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t get_driver_properties(ze_driver_handle_t driver, ze_driver_properties_t* p) {
  CALL;
  p->driverVersion = 1;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t get_extensions(ze_driver_handle_t driver, uint32_t* count, ze_driver_extension_properties_t* p) {
  CALL;
  const ze_driver_extension_properties_t all[] = {{ZE_SUBGROUPS_EXT_NAME, 1}, {ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME, 1}};
  for (uint32_t i = list(1 + state.relaxed_limits, count, p); i-- > 0;) p[i] = all[i];
  return ZE_RESULT_SUCCESS;
}

static ze_result_t get_devices(ze_driver_handle_t driver, uint32_t* count, ze_device_handle_t* devices) {
  CALL;
  if (list(1, count, devices)) devices[0] = (void*)&theDevice;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t get_properties(ze_device_handle_t device, ze_device_properties_t* p) {
  CALL;
  *p = (ze_device_properties_t){
      p->stype, p->pNext, .type = ZE_DEVICE_TYPE_GPU, .vendorId = 0x8086, .deviceId = state.device_id, .maxMemAllocSize = state.max_alloc_bytes,
      .flags = state.integrated ? ZE_DEVICE_PROPERTY_FLAG_INTEGRATED : 0,
      .numSubslicesPerSlice = 4, .numSlices = 8, .timerResolution = p->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 ? 19200000 : 52,
      .timestampValidBits = 36, .kernelTimestampValidBits = 32, .name = "Stand-in for an Intel GPU"};
  return ZE_RESULT_SUCCESS;
}

static ze_result_t get_compute(ze_device_handle_t device, ze_device_compute_properties_t* p) {
  CALL;
  *p = (ze_device_compute_properties_t){p->stype, p->pNext, 1024, 1024, 1024, 1024, UINT32_MAX, UINT32_MAX, UINT32_MAX, 64 << 10, 2, {16, 32}};
  return ZE_RESULT_SUCCESS;
}

static ze_result_t get_module(ze_device_handle_t device, ze_device_module_properties_t* p) {
  CALL;
  *p = (ze_device_module_properties_t){p->stype, p->pNext, ZE_MAKE_VERSION(1, 2), ZE_DEVICE_MODULE_FLAG_FP16 | (state.float64 ? ZE_DEVICE_MODULE_FLAG_FP64 : 0)};
  return ZE_RESULT_SUCCESS;
}

static ze_result_t get_image(ze_device_handle_t device, ze_device_image_properties_t* p) {
  CALL;
  *p = (ze_device_image_properties_t){p->stype, p->pNext, .maxImageDims2D = 16384};
  return ZE_RESULT_SUCCESS;
}

static ze_result_t get_memories(ze_device_handle_t device, uint32_t* count, ze_device_memory_properties_t* p) {
  CALL;
  if (list(1, count, p)) *p = (ze_device_memory_properties_t){p->stype, p->pNext, .totalSize = state.memory_bytes};
  return ZE_RESULT_SUCCESS;
}

// The first group of queues only copies, and none can be made in it.
static ze_result_t get_queue_groups(ze_device_handle_t device, uint32_t* count, ze_command_queue_group_properties_t* p) {
  CALL;
  for (uint32_t i = list(2, count, p); i-- > 0;) {
    p[i].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY | (i == 1 ? ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE : 0), p[i].numQueues = 1;
  }
  return ZE_RESULT_SUCCESS;
}

static ze_result_t create_context(ze_driver_handle_t driver, const ze_context_desc_t* desc, ze_context_handle_t* context) {
  CALL;
  *context = create(CONTEXT, sizeof(struct object), NULL);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_context(ze_context_handle_t context) {
  RELEASING_CALL;
  return RELEASE(context, CONTEXT);
}

TABLE(Global, global) {
  table->pfnInit = init;
  return ZE_RESULT_SUCCESS;
}

TABLE(Driver, driver) {
  table->pfnGet = get_drivers, table->pfnGetApiVersion = get_version;
  table->pfnGetProperties = get_driver_properties, table->pfnGetExtensionProperties = get_extensions;
  return ZE_RESULT_SUCCESS;
}

TABLE(Device, device) {
  table->pfnGet = get_devices, table->pfnGetProperties = get_properties, table->pfnGetComputeProperties = get_compute;
  table->pfnGetModuleProperties = get_module, table->pfnGetImageProperties = get_image, table->pfnGetMemoryProperties = get_memories;
  table->pfnGetCommandQueueGroupProperties = get_queue_groups;
  return ZE_RESULT_SUCCESS;
}

TABLE(Context, context) {
  table->pfnCreate = create_context, table->pfnDestroy = destroy_context;
  return ZE_RESULT_SUCCESS;
}
