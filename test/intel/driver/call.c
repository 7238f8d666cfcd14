// What every call does: locking, injected failures, handles, and talking to the worker.
#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "standin.h"

#define INITIAL(name, value) .name = value,
struct state state = {SETTINGS(INITIAL)};
bool lost;

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int worker = -1, memory = -1;

__attribute__((constructor)) static void read_environment(void) {
#define READ(name, value) if (getenv("ZE_STANDIN_" #name)) state.name = strtol(getenv("ZE_STANDIN_" #name), NULL, 0);
  SETTINGS(READ)
}

// standin_exchange returns a setting and, unless value is NULL, replaces it.
EXPORT long standin_exchange(const char* wanted, const long* value) {
  long* setting = NULL;
#define MATCH(name, unused) if (strcmp(wanted, #name) == 0) setting = &state.name;
  SETTINGS(MATCH)
  if (!setting) fprintf(stderr, "stand-in: no setting is called %s\n", wanted), abort();
  pthread_mutex_lock(&lock);
  long old = *setting;
  if (value) *setting = *value;
  pthread_mutex_unlock(&lock);
  return old;
}

ze_result_t enter(void) {
  pthread_mutex_lock(&lock);
  state.calls++;
  if (state.fail_call > 0 && --state.fail_call == 0) return state.fail_result;
  return lost ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
}

void leave(ze_result_t* unused) { pthread_mutex_unlock(&lock); }

void pause_briefly(void) {
  pthread_mutex_unlock(&lock);
  usleep(200);
  pthread_mutex_lock(&lock);
}

ze_result_t violation(const char* function, const char* rule) {
  state.violations++;
  if (!state.tolerant) fprintf(stderr, "stand-in: illegal call: %s: %s\n", function, rule), abort();
  return ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

void* create(enum kind kind, size_t bytes, void* parent) {
  struct object* o = calloc(1, bytes);
  o->kind = kind;
  if ((o->parent = parent)) o->parent->children++;
  state.live++;
  return o;
}

ze_result_t destroy(void* handle, enum kind kind) {
  struct object* o = handle;
  REQUIRE(is(o, kind), "the handle must be live, and of the right kind");
  REQUIRE(o->children == 0, "what was made from it must be destroyed first");
  REQUIRE(o->uses == 0 || lost, "no work in flight may use it");
  if (o->parent) o->parent->children--;
  o->kind = 0, state.live--;
  return ZE_RESULT_SUCCESS;
}

static void must(bool ok, const char* what) {
  if (!ok) perror(what), abort();
}

int memory_file(void) {
  if (memory < 0) {
    // Its number must not be one that the worker is given another file as.
    int file = memfd_create("standin", MFD_CLOEXEC);
    must(ftruncate(file, MEMORY_BYTES) == 0 && (memory = fcntl(file, F_DUPFD_CLOEXEC, MEMORY_FD + 1)) >= 0, "stand-in: making memory");
    close(file);
  }
  return memory;
}

static void start_worker(void) {
  Dl_info self;
  char* path;
  int ends[2];
  must(dladdr(start_worker, &self) && asprintf(&path, "%s/ze_standin_worker", dirname(strdup(self.dli_fname))) > 0 &&
           socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "stand-in: preparing the worker");
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, ends[1], SOCKET_FD);
  posix_spawn_file_actions_adddup2(&files, memory_file(), MEMORY_FD);
  must(posix_spawn(NULL, path, &files, NULL, (char*[]){path, NULL}, environ) == 0, path);
  close(ends[1]);
  worker = ends[0];
}

struct message ask(struct message request, const void* requestText, char** text) {
  if (worker < 0) start_worker();
  struct message answer = {0};
  bool ok = !lost && transmit(worker, &request, sizeof request) && transmit(worker, requestText, request.textBytes) && receive(worker, &answer, sizeof answer);
  if (text) ok = ok && receive(worker, *text = calloc(answer.textBytes + 1, 1), answer.textBytes);
  if (!ok && !lost) fprintf(stderr, "stand-in: the worker died, so the device is lost\n");
  lost = !ok;
  return ok ? answer : (struct message){0};
}
