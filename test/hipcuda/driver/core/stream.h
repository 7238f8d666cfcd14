// Streams, events, capture and graphs.
#pragma once

#include <thread>

#include "work.h"

namespace standin {

struct Event;

// Node is an action in a graph.
struct Node : Object {
  enum Type { Kernel, Copy, Fill, Host, Record, Wait } type;
  Action action;
  std::shared_ptr<Event> event;  // of a Record or a Wait
  std::vector<size_t> before;
  size_t position = 0;
  Node(Type type, Action action, std::shared_ptr<Event> event = nullptr) : type(type), action(std::move(action)), event(std::move(event)) {}
};

struct Graph : Object {
  const Card* card;
  std::vector<std::shared_ptr<Node>> nodes;
  // position returns where the node with that handle is, which must be in this graph.
  size_t position(const void* node) const;
  void destroy();
  void writeDot(const char* path) const;
};

struct Stream;

struct Executable : Object {
  std::shared_ptr<Graph> origin;
  std::vector<Node> nodes;
  WorkList latest;  // launches of one executable never overlap
  explicit Executable(std::shared_ptr<Graph>);
  void launch(Stream&);
  void update(const Graph&);
  void setKernel(const void* node, Action);
};

// The values are those of both vendors.
enum class CaptureMode { Global, ThreadLocal, Relaxed };
enum class CaptureStatus { None, Active, Invalidated };

struct Capture;

struct Stream : Object, std::enable_shared_from_this<Stream> {
  const Card* card;
  WorkList tail;
  std::shared_ptr<Capture> capture;
  std::vector<void*> captureTail;
  explicit Stream(const Card& card) : card(&card) {}

  // add queues a node, or captures it.
  void add(Node);
  void addHostFunction(void (*function)(void*), void* data);
  void synchronize();
  void query();
  void destroy();

  void beginCapture(CaptureMode);
  // endCapture returns the handle of the graph.
  void* endCapture();
  CaptureStatus captureStatus() const;
  // describeCapture fills in those of its results that are not null.
  template <class GraphHandle, class NodeHandle> void describeCapture(GraphHandle*, const NodeHandle** tail, size_t* count) const;
  void updateCaptureTail(void* const* nodes, size_t count, bool replace);
  // forbidCapture rejects a call that cannot be captured.
  void forbidCapture(const char* what);
};

// streamOf returns the card's default stream for a null handle. Unlike a real one, it orders nothing in other streams.
std::shared_ptr<Stream> streamOf(const void* handle, const Card&);
// drain waits for all of a card's work.
void drain(const Card&);
// forbidAnyCapture rejects a call that would synchronize a card while any thread captures on it.
void forbidAnyCapture(const Card&);
// unsafeInCapture rejects a call, such as an allocation, if the modes of the thread and of the captures forbid it.
void unsafeInCapture();
extern thread_local CaptureMode threadCaptureMode;

struct SharedCounts;

struct Event : Object, std::enable_shared_from_this<Event> {
  const Card* card;
  bool timed, interprocess;
  WorkList recorded;
  std::shared_ptr<int64_t> nanoseconds;  // when that ran
  std::weak_ptr<Capture> capture;
  std::vector<void*> captured;
  bool inCapture = false;
  std::shared_ptr<SharedCounts> shared;  // with other processes
  Event(const Card&, bool timed, bool interprocess);

  // An external record or wait is captured as a node, and otherwise is no different.
  void record(Stream&, bool external = false);
  void holdUp(Stream&, bool external = false);
  void synchronize();
  void query();
  float millisecondsSince(Event& start);

  // recordAfter makes the event stand for the given work.
  std::shared_ptr<Work> recordAfter(const WorkList&);
  // pending returns what the event stands for.
  WorkList pending();

  static constexpr size_t exportBytes = 64;
  void exportTo(char* bytes);
  static std::shared_ptr<Event> import(const char* bytes, const Card&);

 private:
  void forbidCapture();
};

struct Capture {
  CaptureMode mode;
  std::thread::id thread;
  std::shared_ptr<Graph> graph;
  std::vector<std::shared_ptr<Stream>> streams;  // the first began it
  std::vector<void*> dropped;                    // ends that need not be joined
  bool invalidated = false;
  [[noreturn]] void violate(Status, const std::string& why);
};

template <class GraphHandle, class NodeHandle> void Stream::describeCapture(GraphHandle* graph, const NodeHandle** nodes, size_t* count) const {
  if (captureStatus() != CaptureStatus::Active) return;
  if (graph) *graph = static_cast<GraphHandle>(capture->graph->handle);
  if (nodes) *nodes = reinterpret_cast<const NodeHandle*>(captureTail.data());
  if (count) *count = captureTail.size();
}

}  // namespace standin
