// A stand-in for Intel's Level Zero driver. See ../doc.go.
#pragma once
#include <level_zero/ze_ddi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "worker.h"

#define EXPORT __attribute__((visibility("default")))

// Tests read and write these by name. Each starts as the environment variable ZE_STANDIN_name, if that is set.
#define SETTINGS(X)                                                                                   \
  X(seed, 1)                  /* of the order in which work is done */                                \
  X(api_minor, 14)            /* from 14, there is zeCommandListAppendLaunchKernelWithArguments */    \
  X(device_id, 0x0bd5)        /* a Data Center GPU Max */                                             \
  X(integrated, 0)                                                                                    \
  X(float64, 1)                                                                                       \
  X(source_format, 0)         /* whether a module can be OpenCL C */                                  \
  X(memory_bytes, 8L << 30)                                                                           \
  X(max_alloc_bytes, 4294959104)                                                                      \
  X(relaxed_limits, 1)                                                                                \
  X(stalled, 0)               /* while it is set, no work is done */                                  \
  X(ticks, 0)                 /* the clock, which each command advances */                            \
  X(fail_call, 0)             /* counts down, and the call that brings it to 0 fails */               \
  X(fail_result, ZE_RESULT_ERROR_UNKNOWN)                                                             \
  X(tolerant, 0)              /* whether an illegal call returns an error, or else ends the process */ \
  /* Counts. */                                                                                       \
  X(calls, 0) X(violations, 0) X(live, 0) X(allocated_bytes, 0) X(closed_lists, 0) X(executions, 0)   \
  X(launches, 0) X(launches_with_arguments, 0) X(spirv_modules, 0) X(source_modules, 0)

#define FIELD(name, value) long name;
extern struct state { SETTINGS(FIELD) } state;
extern bool lost; // whether the worker has died

enum kind { CONTEXT = 1, MEMORY, IMAGE, MODULE, LOG, KERNEL, QUEUE, LIST, FENCE, POOL, EVENT };

// Each handle points to one of these, which is never freed, so that a stale handle is recognised.
struct object {
  enum kind kind; // 0 once it is destroyed
  struct object* parent;
  long children, uses; // uses are by work that has been submitted and not done
};

void* create(enum kind kind, size_t bytes, void* parent);
ze_result_t destroy(void* handle, enum kind kind);
static inline bool is(const void* handle, enum kind kind) { return handle && ((const struct object*)handle)->kind == kind; }

extern pthread_mutex_t lock; // over everything
ze_result_t enter(void);
void leave(ze_result_t* unused);
void pause_briefly(void); // lets other threads in
ze_result_t violation(const char* function, const char* rule);

// CALL begins a function of the API. RELEASING_CALL is for those that do their work even when told to fail.
#define RELEASING_CALL ze_result_t injected __attribute__((cleanup(leave))) = enter()
#define CALL RELEASING_CALL; if (injected) return injected
#define RELEASE(handle, kind) (destroy(handle, kind) ?: injected)
#define REQUIRE(condition, rule) if (!(condition)) return violation(__func__, rule)
#define LIVE(handle, kind) REQUIRE(is(handle, kind), #handle " must be a live " #kind)

// ask sends the worker a request, and returns its answer. text is then the answer's, which the caller frees.
struct message ask(struct message request, const void* requestText, char** text);
int memory_file(void);

struct allocation {
  struct object object;
  char *start, *pages;
  size_t bytes, pageBytes;
};
struct allocation* allocation_holding(const void* address, size_t bytes);
char* reach(const void* address); // where the driver itself can read and write an address

struct image {
  struct object object;
  size_t width, height, pixelBytes;
  char* pixels;
};

struct module {
  struct object object;
  struct program* program;
  bool largeOffsets;
};

struct kernel {
  struct object object;
  uint64_t workers, neededSize, groupSize;
  void* argument;
  ze_kernel_indirect_access_flags_t indirect;
};

// A fence is an event that only a queue signals.
struct event {
  struct object object;
  volatile int* signalled;
  bool hostVisible;
  long waiters;
};

enum action { BARRIER, RESET, COPY, TIMESTAMP, LAUNCH };

struct command {
  enum action action;
  struct event *signal, **waits;
  uint32_t waitCount;
  struct object* uses[2];
  char* to;
  const char* from;
  size_t bytes, rows, toPitch, fromPitch;
  struct kernel kernel; // as it was when appended
  uint64_t groups;
};

// A sequence is submitted commands: those of an immediate list, or one execution of another list.
struct sequence;
struct sequence* new_sequence(void);
ze_result_t submit(struct sequence* to, const struct command* command, struct object* list);
ze_result_t await(struct event* event, uint64_t nanoseconds);
// work_while has work done in the background too, slowly, until an object is destroyed.
void work_while(struct object* live);

// Each file fills in its tables of functions for the loader.
#define TABLE(Name, name) EXPORT ze_result_t zeGet##Name##ProcAddrTable(ze_api_version_t version, ze_##name##_dditable_t* table)
