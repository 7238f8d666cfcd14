#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>

#include "stream.h"

namespace standin {

// SharedCounts is an interprocess event: a page that says how many records were queued, and how many have run.
struct SharedCounts {
  struct Page { std::atomic<uint64_t> queued, done; };
  int file;
  Page* page;
  explicit SharedCounts(int file) : file(file) {
    if (file < 0 || ftruncate(file, sizeof(Page)) != 0) fail(Status::InvalidValue);
    page = static_cast<Page*>(mmap(nullptr, sizeof(Page), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  }
  ~SharedCounts() { munmap(page, sizeof(Page)), close(file); }
};

namespace {
struct Exported { int process, file; };
}  // namespace

Event::Event(const Card& card, bool timed, bool interprocess) : card(&card), timed(timed), interprocess(interprocess) {
  if (interprocess && timed) fail(Status::InvalidValue);
  if (interprocess) shared = std::make_shared<SharedCounts>(memfd_create("event", MFD_CLOEXEC));
}

std::shared_ptr<Work> Event::recordAfter(const WorkList& before) {
  inCapture = false;
  nanoseconds = std::make_shared<int64_t>();
  auto arrive = [time = nanoseconds, shared = shared, number = shared ? ++shared->page->queued : 0] {
    *time = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
    if (shared && shared->page->done < number) shared->page->done = number;
  };
  recorded = {queue({arrive}, before)};
  return recorded[0];
}

WorkList Event::pending() {
  if (!shared || shared->page->done >= shared->page->queued) return recorded;
  auto await = [shared = shared, number = shared->page->queued.load()] {
    while (shared->page->done < number) usleep(100);
  };
  return {queue({await, true}, recorded)};
}

void Event::record(Stream& stream, bool external) {
  if (stream.card != card) reject(Status::InvalidHandle, "the event and the stream are on different cards");
  if (!stream.capture) {
    stream.tail = {recordAfter(stream.tail)};
  } else if (external) {
    stream.add({Node::Record, {}, shared_from_this()});
  } else {
    inCapture = true, capture = stream.capture, captured = stream.captureTail;
  }
}

void Event::holdUp(Stream& stream, bool external) {
  if (stream.capture && external) return stream.add({Node::Wait, {}, shared_from_this()});
  if (!inCapture) {
    if (stream.capture && !recorded.empty()) stream.capture->violate(Status::CaptureIsolation, "the event was recorded outside the capture");
    for (auto& work : pending()) stream.tail.push_back(work);
    return;
  }
  auto joined = capture.lock();
  if (!joined) reject(Status::CapturedEvent, "the event was recorded in a capture that has ended");
  if (stream.capture && stream.capture != joined) stream.capture->violate(Status::CaptureIsolation, "the event is in another capture");
  if (!stream.capture) joined->streams.push_back(stream.shared_from_this());
  stream.capture = joined;
  stream.updateCaptureTail(captured.data(), captured.size(), false);
}

void Event::forbidCapture() {
  const char* why = "the event was last recorded in a capture";
  if (auto active = capture.lock(); active && inCapture) active->violate(Status::CapturedEvent, why);
  if (inCapture) reject(Status::CapturedEvent, why);
}

void Event::synchronize() {
  forbidCapture();
  unsafeInCapture();
  finish(pending());
}

void Event::query() {
  forbidCapture();
  unsafeInCapture();
  if (!poll(recorded) || (shared && shared->page->done < shared->page->queued)) fail(Status::NotReady);
}

float Event::millisecondsSince(Event& start) {
  for (Event* event : {&start, this}) {
    event->forbidCapture();
    if (!event->timed || event->recorded.empty() || event->card != card) fail(Status::InvalidHandle);
  }
  if (!poll({start.recorded[0], recorded[0]})) fail(Status::NotReady);
  return static_cast<float>(*nanoseconds - *start.nanoseconds) / 1e6f;
}

void Event::exportTo(char* bytes) {
  if (!interprocess) fail(Status::InvalidHandle);
  Exported exported{getpid(), shared->file};
  memcpy(memset(bytes, 0, exportBytes), &exported, sizeof exported);
}

std::shared_ptr<Event> Event::import(const char* bytes, const Card& card) {
  Exported from;
  memcpy(&from, bytes, sizeof from);
  if (from.process == getpid()) fail(Status::InvalidContext);
  std::string path = "/proc/" + std::to_string(from.process) + "/fd/" + std::to_string(from.file);
  char target[64] = "";
  if (readlink(path.c_str(), target, sizeof target - 1) < 0 || !strstr(target, "/memfd:event ")) fail(Status::InvalidValue);
  auto event = std::make_shared<Event>(card, false, false);
  event->shared = std::make_shared<SharedCounts>(open(path.c_str(), O_RDWR | O_CLOEXEC));
  return event;
}

}  // namespace standin
