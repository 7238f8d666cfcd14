#include "call.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <unordered_map>

#include "work.h"

namespace standin {

const Card nvidiaCard = {"Stand-in for a Tesla T4", "sm_75", 32, 40, 48 << 10, 64 << 10, false};
// With so few processors, small tests also take the paths of large work, rocBLAS among them.
const Card amdCards[2] = {
    {"Stand-in for a small gfx90a", "gfx90a:sramecc+:xnack-", 64, 8, 64 << 10, 64 << 10, true},
    {"Stand-in for a small gfx1100", "gfx1100", 32, 8, 64 << 10, 64 << 10, true},
};

std::mutex lock;
thread_local bool inHostFunction, failing;
bool lost;

namespace {

thread_local const char* currentCall;
std::map<std::string, long, std::less<>> callCounts, liveCounts;
long rejections;
std::unordered_map<const void*, std::shared_ptr<Object>> objects;
uint64_t generator = getenv("WEFT_TEST_SEED") ? strtoull(getenv("WEFT_TEST_SEED"), nullptr, 10) : 0;

enum Failure { Once, OnceOutOfMemory, ForGood };
struct {
  std::string name;
  long number;
  Failure failure;
} injection;

Status injected(const char* name) {
  if (++callCounts[name] == injection.number && injection.name == name) {
    lost = injection.failure == ForGood;
    if (!lost) return injection.failure == OnceOutOfMemory ? Status::OutOfMemory : Status::Unknown;
  }
  return lost ? Status::Lost : Status::Success;
}

const char* listing(const decltype(callCounts)& counts) {
  static std::string text;
  std::lock_guard held(lock);
  text.clear();
  for (auto& [name, count] : counts) {
    if (count != 0) text += name + "=" + std::to_string(count) + "\n";
  }
  return text.c_str();
}

}  // namespace

void fail(Status status) { throw status; }

void reject(Status status, const std::string& why) {
  rejections++;
  fprintf(stderr, "stand-in: %s: %s\n", currentCall, why.c_str());
  throw status;
}

void fatal(const std::string& why) {
  fprintf(stderr, "stand-in: fault: %s\n", why.c_str());
  _exit(70);
}

Status call(const char* name, const std::function<void()>& body, Effect effect) {
  std::lock_guard held(lock);
  currentCall = name;
  Status status = injected(name);
  failing = status != Status::Success;
  try {
    if (inHostFunction) reject(Status::NotPermitted, "it was called from a host function");
    if (!failing || effect == Releases) body();
  } catch (Status thrown) {
    status = thrown;
  }
  runSomeByChance();
  return status;
}

uint64_t draw(uint64_t limit) {
  generator = generator * 6364136223846793005u + 1442695040888963407u;
  return (generator >> 32) * limit >> 32;
}

void countLive(const char* kind, int change) { liveCounts[kind] += change; }

void* publish(std::shared_ptr<Object> object, const char* kind) {
  static uintptr_t latest = uintptr_t{1} << 56;  // not an address, and cut short by a 32-bit binding
  object->handle = reinterpret_cast<void*>(latest += 16);
  if ((object->kind = kind)) countLive(kind, 1);
  objects[object->handle] = object;
  return object->handle;
}

void withdraw(const Object& object) {
  if (object.kind) countLive(object.kind, -1);
  objects.erase(static_cast<void*>(object.handle));
}

std::shared_ptr<Object> findObject(const void* handle) {
  auto found = objects.find(handle);
  return found == objects.end() ? nullptr : found->second;
}

void copyText(char* to, size_t size, const std::string& text) { snprintf(&out(to), size, "%s", text.c_str()); }

// The controls, which package hipcuda describes.
extern "C" {

const char* standin_live() { return listing(liveCounts); }
const char* standin_calls() { return listing(callCounts); }

long standin_rejections() {
  std::lock_guard held(lock);
  return rejections;
}

void standin_seed(uint64_t seed) {
  std::lock_guard held(lock);
  generator = seed;
}

void standin_inject(const char* name, long after, int failure) {
  std::lock_guard held(lock);
  injection = {name, callCounts[name] + after + 1, static_cast<Failure>(failure)};
}
}

}  // namespace standin
