// What every call goes through: the lock, errors, injected failures, and the table of handles.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace standin {

// Status is a result that each API spells in its own way.
enum class Status {
  Success, InvalidValue, InvalidHandle, InvalidDevice, InvalidContext, InvalidImage, InvalidConfiguration,
  OutOfMemory, NotFound, NotReady, NotPermitted, IllegalState, CaptureUnsupported, CaptureInvalidated,
  CaptureUnmatched, CaptureUnjoined, CaptureIsolation, CapturedEvent, CaptureWrongThread, GraphUpdate,
  InvalidOption, Compilation, Lost, Unknown,
};

// fail ends the call with a status that a correct program may meet.
[[noreturn]] void fail(Status);
// reject ends a call that no correct program makes. It is reported and counted, in case the caller ignores it.
[[noreturn]] void reject(Status, const std::string& why);
// fatal ends the process, for a fault in work that was queued earlier.
[[noreturn]] void fatal(const std::string& why);

// lock is held during every call, and while work runs.
extern std::mutex lock;
// inHostFunction is whether this thread is running a stream's callback, which may make no call.
extern thread_local bool inHostFunction;
// lost is whether an injected failure has stopped the cards for good.
extern bool lost;

// A call that releases something does so even when a failure is injected, since it cannot be repeated.
enum Effect { Ordinary, Releases };
Status call(const char* name, const std::function<void()>& body, Effect = Ordinary);
// failing is whether the current call, one that releases, will report an injected failure.
extern thread_local bool failing;

// draw returns a number below limit from the seeded generator.
uint64_t draw(uint64_t limit);

struct Card {
  const char *name, *architecture;
  int warp, processors;
  size_t sharedPerBlock, sharedOptIn;
  bool amd;
  static constexpr size_t memoryBytes = size_t{8} << 30;
};
extern const Card nvidiaCard, amdCards[2];

// Object is something that a handle stands for. One that has a kind is a leak until it is released.
struct Object {
  virtual ~Object() = default;
  const char* kind = nullptr;
  void* handle = nullptr;
};

// countLive adds to the number of unreleased things of a kind.
void countLive(const char* kind, int change);
// publish gives an object a handle, which is never used again.
void* publish(std::shared_ptr<Object>, const char* kind);
void withdraw(const Object&);
std::shared_ptr<Object> findObject(const void* handle);

template <class T> std::shared_ptr<T> find(const void* handle) {
  auto object = std::dynamic_pointer_cast<T>(findObject(handle));
  if (!object) reject(Status::InvalidHandle, "a handle is null, released or of another type");
  return object;
}

// out checks a pointer to a result.
template <class T> T& out(T* pointer) {
  if (!pointer) reject(Status::InvalidValue, "a pointer is null");
  return *pointer;
}

// give stores a new handle.
template <class Handle> void give(Handle* to, std::shared_ptr<Object> object, const char* kind) {
  Handle& handle = out(to);
  handle = static_cast<Handle>(publish(std::move(object), kind));
}

inline void require(bool condition, const char* otherwise) {
  if (!condition) reject(Status::InvalidValue, otherwise);
}

// copyText fills a C buffer.
void copyText(char* to, size_t size, const std::string& text);

}  // namespace standin
