// Events and fences.
#include <fcntl.h>
#include <sys/mman.h>

#include "standin.h"

struct pool {
  struct object object;
  ze_event_pool_flags_t flags;
  uint32_t count;
  int* signalled;
  struct event** events;
  int file; // that holds signalled, if it is for other processes too
  bool imported;
};

// exported is what the bytes of a ze_ipc_event_pool_handle_t mean. They are at both ends, so that all must arrive.
struct exported {
  int process, file, unused[13];
  uint32_t count;
};
_Static_assert(sizeof(struct exported) == sizeof(ze_ipc_event_pool_handle_t), "");

static struct pool* new_pool(void* context, ze_event_pool_flags_t flags, uint32_t count, int file) {
  struct pool* p = create(POOL, sizeof *p, context);
  p->flags = flags, p->count = count, p->file = file, p->events = calloc(count, sizeof *p->events);
  p->signalled = file < 0 ? calloc(count, sizeof(int)) : mmap(NULL, count * sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  return p;
}

static ze_result_t create_pool(ze_context_handle_t context, const ze_event_pool_desc_t* desc, uint32_t deviceCount, ze_device_handle_t* devices,
                               ze_event_pool_handle_t* handle) {
  CALL;
  LIVE(context, CONTEXT);
  int file = -1;
  if (desc->flags & ZE_EVENT_POOL_FLAG_IPC && ftruncate(file = memfd_create("events", MFD_CLOEXEC), desc->count * sizeof(int)) != 0) {
    return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
  }
  *handle = (void*)new_pool(context, desc->flags, desc->count, file);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t release_pool(struct pool* pool, bool imported) {
  RELEASING_CALL;
  REQUIRE(is(pool, POOL) && pool->imported == imported, "a pool that was opened is closed, and any other destroyed");
  ze_result_t result = destroy(pool, POOL);
  if (!result && pool->file >= 0) munmap(pool->signalled, pool->count * sizeof(int)), close(pool->file);
  return result ?: injected;
}

static ze_result_t destroy_pool(ze_event_pool_handle_t pool) { return release_pool((void*)pool, false); }
static ze_result_t close_pool(ze_event_pool_handle_t pool) { return release_pool((void*)pool, true); }

static ze_result_t export_pool(ze_event_pool_handle_t pool, ze_ipc_event_pool_handle_t* handle) {
  CALL;
  struct pool* p = (void*)pool;
  REQUIRE(is(p, POOL) && p->file >= 0, "the pool must be for other processes too");
  memcpy(handle, &(struct exported){getpid(), p->file, .count = p->count}, sizeof *handle);
  work_while(&p->object); // since the host that waits may now be another process
  return ZE_RESULT_SUCCESS;
}

static ze_result_t import_pool(ze_context_handle_t context, ze_ipc_event_pool_handle_t exported, ze_event_pool_handle_t* handle) {
  CALL;
  LIVE(context, CONTEXT);
  struct exported e;
  char path[64];
  memcpy(&e, &exported, sizeof e);
  snprintf(path, sizeof path, "/proc/%d/fd/%d", e.process, e.file);
  int file = e.count == 1 ? open(path, O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  struct pool* p = new_pool(context, ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_IPC, e.count, file);
  p->imported = true, *handle = (void*)p;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t create_event(ze_event_pool_handle_t pool, const ze_event_desc_t* desc, ze_event_handle_t* handle) {
  CALL;
  LIVE(pool, POOL);
  struct pool* p = (void*)pool;
  REQUIRE(desc->index < p->count && !is(p->events[desc->index], EVENT), "the index must be in the pool, and free");
  struct event* e = p->events[desc->index] = create(EVENT, sizeof *e, pool);
  e->signalled = &p->signalled[desc->index];
  e->hostVisible = p->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE && desc->signal & ZE_EVENT_SCOPE_FLAG_HOST;
  *handle = (void*)e;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_event(ze_event_handle_t event) {
  RELEASING_CALL;
  return RELEASE(event, EVENT);
}

static ze_result_t signal_event(ze_event_handle_t event) {
  CALL;
  struct event* e = (void*)event;
  REQUIRE(is(e, EVENT) && e->hostVisible && !*e->signalled, "the event must be live, visible to the host and not signalled");
  *e->signalled = true;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t reset(struct event* e, enum kind kind) {
  CALL;
  REQUIRE(is(e, kind) && e->hostVisible && e->object.uses == 0, "it must be live, visible to the host and not used by work in flight");
  *e->signalled = false;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t synchronize(struct event* e, enum kind kind, uint64_t nanoseconds) {
  CALL;
  REQUIRE(is(e, kind) && e->hostVisible, "it must be live and visible to the host");
  return await(e, nanoseconds);
}

static ze_result_t reset_event(ze_event_handle_t e) { return reset((void*)e, EVENT); }
static ze_result_t reset_fence(ze_fence_handle_t f) { return reset((void*)f, FENCE); }
static ze_result_t await_event(ze_event_handle_t e, uint64_t nanoseconds) { return synchronize((void*)e, EVENT, nanoseconds); }
static ze_result_t await_fence(ze_fence_handle_t f, uint64_t nanoseconds) { return synchronize((void*)f, FENCE, nanoseconds); }
static ze_result_t query_event(ze_event_handle_t e) { return await_event(e, 0); }

static ze_result_t create_fence(ze_command_queue_handle_t queue, const ze_fence_desc_t* desc, ze_fence_handle_t* handle) {
  CALL;
  LIVE(queue, QUEUE);
  struct event* f = create(FENCE, sizeof *f + sizeof(int), queue);
  f->signalled = (int*)(f + 1), f->hostVisible = true, *handle = (void*)f;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_fence(ze_fence_handle_t fence) {
  RELEASING_CALL;
  return RELEASE(fence, FENCE);
}

TABLE(EventPool, event_pool) {
  table->pfnCreate = create_pool, table->pfnDestroy = destroy_pool;
  table->pfnGetIpcHandle = export_pool, table->pfnOpenIpcHandle = import_pool, table->pfnCloseIpcHandle = close_pool;
  return ZE_RESULT_SUCCESS;
}

TABLE(Event, event) {
  table->pfnCreate = create_event, table->pfnDestroy = destroy_event, table->pfnHostSignal = signal_event;
  table->pfnHostReset = reset_event, table->pfnHostSynchronize = await_event, table->pfnQueryStatus = query_event;
  return ZE_RESULT_SUCCESS;
}

TABLE(Fence, fence) {
  table->pfnCreate = create_fence, table->pfnDestroy = destroy_fence, table->pfnHostSynchronize = await_fence, table->pfnReset = reset_fence;
  return ZE_RESULT_SUCCESS;
}
