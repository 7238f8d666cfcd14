// Command lists and queues.
#include "standin.h"

enum { COMPUTE_GROUP = 1 };

struct list {
  struct object object;
  struct sequence* immediate;
  struct command* commands;
  size_t count;
  bool closed;
};

static ze_result_t create_queue(ze_context_handle_t context, ze_device_handle_t device, const ze_command_queue_desc_t* desc, ze_command_queue_handle_t* handle) {
  CALL;
  REQUIRE(is(context, CONTEXT) && desc->ordinal == COMPUTE_GROUP && desc->index == 0, "it must be the first queue of the group that computes");
  *handle = create(QUEUE, sizeof(struct object), context);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_queue(ze_command_queue_handle_t queue) {
  RELEASING_CALL;
  return RELEASE(queue, QUEUE);
}

static ze_result_t execute(ze_command_queue_handle_t queue, uint32_t count, ze_command_list_handle_t* lists, ze_fence_handle_t fence) {
  CALL;
  LIVE(queue, QUEUE);
  if (count != 1) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  struct list* l = (void*)lists[0];
  struct event* f = (void*)fence;
  REQUIRE(is(l, LIST) && l->closed && l->object.uses == 0, "the list must be live, closed and not in flight");
  REQUIRE(!f || (is(f, FENCE) && f->object.parent == (void*)queue && f->object.uses == 0 && !*f->signalled), "the fence must be the queue's, idle and reset");
  struct sequence* s = new_sequence();
  ze_result_t result = ZE_RESULT_SUCCESS;
  for (size_t i = 0; i < l->count && !result; i++) result = submit(s, &l->commands[i], &l->object);
  state.executions++;
  return result ?: submit(s, &(struct command){BARRIER, f, .uses = {(void*)queue}}, &l->object);
}

static ze_result_t new_list(void* context, uint32_t group, struct sequence* immediate, ze_command_list_handle_t* handle) {
  CALL;
  REQUIRE(is(context, CONTEXT) && group == COMPUTE_GROUP, "it must be for the group that computes");
  struct list* l = create(LIST, sizeof *l, context);
  l->immediate = immediate, *handle = (void*)l;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t create_list(ze_context_handle_t context, ze_device_handle_t device, const ze_command_list_desc_t* desc, ze_command_list_handle_t* handle) {
  return new_list(context, desc->commandQueueGroupOrdinal, NULL, handle);
}

static ze_result_t create_immediate(ze_context_handle_t context, ze_device_handle_t device, const ze_command_queue_desc_t* desc, ze_command_list_handle_t* handle) {
  if (desc->mode != ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS) return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
  return new_list(context, desc->ordinal, new_sequence(), handle);
}

static ze_result_t close_list(ze_command_list_handle_t list) {
  CALL;
  struct list* l = (void*)list;
  REQUIRE(is(l, LIST) && !l->immediate && !l->closed, "the list must be live, open and not immediate");
  l->closed = true, state.closed_lists++;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_list(ze_command_list_handle_t list) {
  RELEASING_CALL;
  ze_result_t result = destroy(list, LIST);
  if (!result) free(((struct list*)list)->commands);
  return result ?: injected;
}

#define EVENTS ze_event_handle_t signal, uint32_t waitCount, ze_event_handle_t *waits

static ze_result_t append(ze_command_list_handle_t list, struct command c, EVENTS) {
  struct list* l = (void*)list;
  REQUIRE(is(l, LIST) && !l->closed, "the list must be live and open");
  REQUIRE(!signal || is(signal, EVENT), "the event to signal must be live");
  for (uint32_t i = 0; i < waitCount; i++) LIVE(waits[i], EVENT);
  c.signal = (void*)signal, c.waitCount = waitCount;
  if (waitCount) c.waits = memcpy(calloc(waitCount, sizeof *waits), waits, waitCount * sizeof *waits);
  if (l->immediate) return submit(l->immediate, &c, &l->object);
  l->commands = reallocarray(l->commands, l->count + 1, sizeof c);
  l->commands[l->count++] = c;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t barrier(ze_command_list_handle_t list, EVENTS) {
  CALL;
  return append(list, (struct command){BARRIER}, signal, waitCount, waits);
}

static ze_result_t reset_event(ze_command_list_handle_t list, ze_event_handle_t event) {
  CALL;
  LIVE(event, EVENT);
  return append(list, (struct command){RESET, .uses = {(void*)event}}, NULL, 0, NULL);
}

static ze_result_t copy(ze_command_list_handle_t list, void* to, const void* from, size_t bytes, EVENTS) {
  CALL;
  struct command c = {COPY, .uses = {(void*)allocation_holding(to, bytes), (void*)allocation_holding(from, bytes)}, reach(to), reach(from), bytes, 1};
  REQUIRE(bytes > 0 && c.uses[0] && c.uses[1], "each side must be within one allocation");
  REQUIRE(c.to + bytes <= c.from || c.from + bytes <= c.to, "the sides must not overlap");
  return append(list, c, signal, waitCount, waits);
}

static ze_result_t copy_image(ze_command_list_handle_t list, struct image* image, const void* memory, bool toImage, const ze_image_region_t* r, EVENTS) {
  CALL;
  LIVE(image, IMAGE);
  REQUIRE(r && r->originX + r->width <= image->width && r->originY + r->height <= image->height && r->originZ == 0 && r->depth == 1,
          "the region must be within the image");
  size_t row = r->width * image->pixelBytes, pitch = image->width * image->pixelBytes;
  char* pixels = image->pixels + r->originY * pitch + r->originX * image->pixelBytes;
  struct command c = {COPY, .uses = {&image->object, (void*)allocation_holding(memory, row * r->height)}, reach(memory), pixels, row, r->height, row, pitch};
  REQUIRE(c.uses[1], "the memory must be within one allocation");
  if (toImage) c.to = pixels, c.toPitch = pitch, c.from = reach(memory), c.fromPitch = row;
  return append(list, c, signal, waitCount, waits);
}

static ze_result_t copy_to_image(ze_command_list_handle_t list, ze_image_handle_t to, const void* from, const ze_image_region_t* region, EVENTS) {
  return copy_image(list, (void*)to, from, true, region, signal, waitCount, waits);
}

static ze_result_t copy_from_image(ze_command_list_handle_t list, void* to, ze_image_handle_t from, const ze_image_region_t* region, EVENTS) {
  return copy_image(list, (void*)from, to, false, region, signal, waitCount, waits);
}

static ze_result_t timestamp(ze_command_list_handle_t list, uint64_t* to, EVENTS) {
  CALL;
  struct command c = {TIMESTAMP, .uses = {(void*)allocation_holding(to, sizeof *to)}, reach(to)};
  REQUIRE(c.uses[0] && (uintptr_t)to % sizeof *to == 0, "the address must be in an allocation, and aligned");
  return append(list, c, signal, waitCount, waits);
}

static ze_result_t append_kernel(ze_command_list_handle_t list, struct kernel* k, ze_group_count_t groups, EVENTS) {
  const ze_kernel_indirect_access_flags_t needed = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE;
  struct command c = {LAUNCH, .uses = {&k->object, (void*)allocation_holding(k->argument, 1)}, .kernel = *k, groups.groupCountX};
  REQUIRE(c.uses[1], "the argument must be set, and point into an allocation");
  REQUIRE(k->groupSize > 0 && (k->neededSize == 0 || k->neededSize == k->groupSize), "the group size must be set, in one dimension, to what the kernel needs");
  REQUIRE(groups.groupCountX > 0 && groups.groupCountY == 1 && groups.groupCountZ == 1, "there must be groups, in one dimension");
  // Which memory a kernel touches is not known here, so it may be any.
  REQUIRE((k->indirect & needed) == needed, "a kernel that reads addresses from memory must be given indirect access");
  REQUIRE(state.allocated_bytes <= UINT32_MAX || ((struct module*)k->object.parent)->largeOffsets, "a module must be built for memory beyond 4 GiB");
  return append(list, c, signal, waitCount, waits);
}

static ze_result_t launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel, const ze_group_count_t* groups, EVENTS) {
  CALL;
  LIVE(kernel, KERNEL);
  state.launches++;
  return append_kernel(list, (void*)kernel, *groups, signal, waitCount, waits);
}

// Debian 12's headers are older than this function, its type of group size, and its place in the table.
struct group_size { uint32_t x, y, z; };
enum { LAUNCH_WITH_ARGUMENTS_SLOT = 37 };

static ze_result_t launch_with_arguments(ze_command_list_handle_t list, ze_kernel_handle_t kernel, ze_group_count_t groups, struct group_size size,
                                         void** arguments, const void* next, EVENTS) {
  CALL;
  REQUIRE(state.api_minor >= 14, "the driver's version must have this function");
  REQUIRE(is(kernel, KERNEL) && !next, "the kernel must be live, and there are no extensions");
  struct kernel* k = (void*)kernel;
  k->groupSize = size.y == 1 && size.z == 1 ? size.x : 0, k->argument = *(void**)arguments[0];
  state.launches_with_arguments++;
  return append_kernel(list, k, groups, signal, waitCount, waits);
}

TABLE(CommandQueue, command_queue) {
  table->pfnCreate = create_queue, table->pfnDestroy = destroy_queue, table->pfnExecuteCommandLists = execute;
  return ZE_RESULT_SUCCESS;
}

TABLE(CommandList, command_list) {
  table->pfnCreate = create_list, table->pfnCreateImmediate = create_immediate, table->pfnClose = close_list, table->pfnDestroy = destroy_list;
  table->pfnAppendBarrier = barrier, table->pfnAppendEventReset = reset_event, table->pfnAppendWriteGlobalTimestamp = timestamp;
  table->pfnAppendMemoryCopy = copy, table->pfnAppendImageCopyFromMemory = copy_to_image, table->pfnAppendImageCopyToMemory = copy_from_image;
  table->pfnAppendLaunchKernel = launch;
  if (version >= ZE_MAKE_VERSION(1, 14)) ((void**)table)[LAUNCH_WITH_ARGUMENTS_SLOT] = launch_with_arguments;
  return ZE_RESULT_SUCCESS;
}
