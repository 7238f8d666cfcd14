// Submitted work is done only while the host waits, one command at a time, chosen at random from all that may start.
#include <time.h>

#include "standin.h"

enum { TICKS_PER_COMMAND = 192, TIMESTAMP_BITS = 36 };

struct pending {
  struct command command;
  struct object* list;
  struct pending* next;
};

struct sequence {
  struct pending *first, **end;
  struct sequence* next; // among the busy, which are those with a first
};
static struct sequence* busy;

struct sequence* new_sequence(void) { return calloc(1, sizeof(struct sequence)); }

// count_uses changes how often each object that a command names is in use. It reports whether all are live.
static bool count_uses(const struct command* c, struct object* list, int change) {
  struct object* named[] = {list, (void*)c->signal, c->uses[0], c->uses[1]};
  bool live = true;
  for (size_t i = 0; i < sizeof named / sizeof *named; i++) {
    if (named[i]) named[i]->uses += change, live &= named[i]->kind != 0;
  }
  for (uint32_t i = 0; i < c->waitCount; i++) {
    c->waits[i]->object.uses += change, c->waits[i]->waiters += change, live &= c->waits[i]->object.kind != 0;
  }
  return live;
}

ze_result_t submit(struct sequence* to, const struct command* command, struct object* list) {
  REQUIRE(count_uses(command, list, 0), "all that a command names must be live");
  count_uses(command, list, 1);
  if (!to->first) to->end = &to->first, to->next = busy, busy = to;
  *to->end = malloc(sizeof **to->end);
  **to->end = (struct pending){*command, list};
  to->end = &(*to->end)->next;
  return ZE_RESULT_SUCCESS;
}

static uint64_t draw(uint64_t below) {
  state.seed = state.seed * 6364136223846793005u + 1442695040888963407u;
  return ((uint64_t)state.seed >> 33) % below;
}

static bool may_start(const struct command* c, bool isFirst) {
  for (uint32_t i = 0; i < c->waitCount; i++) {
    if (!*c->waits[i]->signalled) return false;
  }
  return c->action != BARRIER || c->waitCount > 0 || isFirst;
}

static void run(const struct command* c) {
  state.ticks += TICKS_PER_COMMAND;
  switch (c->action) {
    case BARRIER: break;
    case RESET:
      if (((struct event*)c->uses[0])->waiters > 0) violation("zeCommandListAppendEventReset", "nothing may still be waiting for the event");
      *((struct event*)c->uses[0])->signalled = false;
      break;
    case COPY:
      for (size_t row = 0; row < c->rows; row++) memcpy(c->to + row * c->toPitch, c->from + row * c->fromPitch, c->bytes);
      break;
    case TIMESTAMP: *(uint64_t*)c->to = state.ticks & ((1L << TIMESTAMP_BITS) - 1); break;
    case LAUNCH:
      if (ask((struct message){RUN, {c->kernel.workers, (uint64_t)c->kernel.argument, c->groups, c->kernel.groupSize}}, NULL, NULL).values[0]) {
        fprintf(stderr, "stand-in: PoCL could not run a kernel, so the device is lost\n");
        lost = true;
      }
      break;
  }
  if (c->signal && !lost) {
    if (*c->signal->signalled) violation("a command", "the event that it signals must have been reset");
    *c->signal->signalled = true;
  }
}

// step does one command, if any may start.
static bool step(void) {
  struct sequence** from = NULL;
  struct pending** chosen = NULL;
  uint64_t candidates = 0;
  for (struct sequence** s = &busy; *s && !state.stalled; s = &(*s)->next) {
    for (struct pending** p = &(*s)->first; *p; p = &(*p)->next) {
      if (may_start(&(*p)->command, p == &(*s)->first) && draw(++candidates) == 0) from = s, chosen = p;
      if ((*p)->command.action == BARRIER) break;
    }
  }
  if (!chosen) return false;
  struct pending* p = *chosen;
  if (!(*chosen = p->next)) (*from)->end = chosen;
  if (!(*from)->first) *from = (*from)->next;
  count_uses(&p->command, p->list, -1);
  run(&p->command);
  free(p);
  return true;
}

static uint64_t now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000ul + t.tv_nsec;
}

// await does at least one command, if the event is not signalled, so that a host that only asks gets there too.
ze_result_t await(struct event* event, uint64_t nanoseconds) {
  for (uint64_t start = now(); !*event->signalled && !lost;) {
    if (!step() && nanoseconds > 0) pause_briefly();
    if (now() - start >= nanoseconds) break;
  }
  return lost ? ZE_RESULT_ERROR_DEVICE_LOST : *event->signalled ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

static void* work_slowly(void* live) {
  for (bool more = true; more;) {
    usleep(50000);
    pthread_mutex_lock(&lock);
    while ((more = ((struct object*)live)->kind != 0) && step()) continue;
    pthread_mutex_unlock(&lock);
  }
  return NULL;
}

void work_while(struct object* live) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, work_slowly, live) == 0) pthread_detach(thread);
}
