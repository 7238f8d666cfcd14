#include "stream.h"

#include <algorithm>
#include <map>
#include <set>

namespace standin {

thread_local CaptureMode threadCaptureMode = CaptureMode::Global;

namespace {

std::set<std::shared_ptr<Capture>> captures;
// unfinished has the end of each stream that has had work, destroyed ones too.
std::map<const Card*, std::map<const Stream*, WorkList>> unfinished;

void requireValid(const Capture& capture) {
  if (capture.invalidated) fail(Status::CaptureInvalidated);
}

bool joined(const Capture& capture) {
  const Graph& graph = *capture.graph;
  std::vector<bool> reached(graph.nodes.size());
  for (auto& ends : {capture.streams[0]->captureTail, capture.dropped}) {
    for (void* node : ends) reached[graph.position(node)] = true;
  }
  for (size_t i = reached.size(); i-- > 0;) {
    if (!reached[i]) return false;
    for (size_t earlier : graph.nodes[i]->before) reached[earlier] = true;
  }
  return true;
}

}  // namespace

void Capture::violate(Status status, const std::string& why) {
  invalidated = true;
  reject(status, why);
}

std::shared_ptr<Stream> streamOf(const void* handle, const Card& card) {
  static std::map<const Card*, std::shared_ptr<Stream>> defaults;
  if (handle) return find<Stream>(handle);
  return defaults.try_emplace(&card, std::make_shared<Stream>(card)).first->second;
}

void Stream::add(Node node) {
  if (!capture) {
    tail = {queue(std::move(node.action), tail)};
    unfinished[card][this] = tail;
    return;
  }
  requireValid(*capture);
  Graph& graph = *capture->graph;
  for (void* earlier : captureTail) node.before.push_back(graph.position(earlier));
  node.position = graph.nodes.size();
  graph.nodes.push_back(std::make_shared<Node>(std::move(node)));
  captureTail = {publish(graph.nodes.back(), nullptr)};
}

void Stream::addHostFunction(void (*function)(void*), void* data) {
  require(function, "the function is null");
  add({Node::Host, {[=] { function(data); }, true}});
}

void Stream::forbidCapture(const char* what) {
  if (capture) capture->violate(Status::CaptureUnsupported, std::string(what) + " cannot be captured");
}

void Stream::synchronize() {
  forbidCapture("a wait by the host");
  unsafeInCapture();
  finish(tail);
}

void Stream::query() {
  forbidCapture("a query");
  unsafeInCapture();
  if (!poll(tail)) fail(Status::NotReady);
}

void Stream::destroy() {
  forbidCapture("destroying the stream");
  auto& ends = unfinished[card];
  ends.erase(this);
  ends[nullptr].insert(ends[nullptr].end(), tail.begin(), tail.end());
  withdraw(*this);
}

void drain(const Card& card) {
  WorkList all;
  for (auto& [stream, ends] : unfinished[&card]) all.insert(all.end(), ends.begin(), ends.end());
  finish(all);
}

void forbidAnyCapture(const Card& card) {
  for (auto& capture : captures) {
    if (capture->graph->card == &card) capture->violate(Status::CaptureUnsupported, "it synchronizes the card during a capture");
  }
}

void unsafeInCapture() {
  if (threadCaptureMode == CaptureMode::Relaxed) return;
  for (auto& capture : captures) {
    bool own = capture->thread == std::this_thread::get_id() && capture->mode != CaptureMode::Relaxed;
    if (own || (capture->mode == CaptureMode::Global && threadCaptureMode == CaptureMode::Global)) {
      capture->violate(Status::CaptureUnsupported, "the mode of a capture forbids it");
    }
  }
}

void Stream::beginCapture(CaptureMode mode) {
  require(mode >= CaptureMode::Global && mode <= CaptureMode::Relaxed, "there is no such mode");
  if (!handle) reject(Status::CaptureUnsupported, "the default stream cannot capture");
  if (capture) reject(Status::IllegalState, "the stream is capturing already");
  capture = std::make_shared<Capture>(Capture{mode, std::this_thread::get_id(), std::make_shared<Graph>(), {shared_from_this()}, {}});
  capture->graph->card = card;
  publish(capture->graph, "graphs");
  captures.insert(capture);
}

void* Stream::endCapture() {
  auto ended = capture;
  if (!ended) reject(Status::IllegalState, "the stream is not capturing");
  if (ended->streams[0].get() != this) ended->violate(Status::CaptureUnmatched, "another stream began the capture");
  if (ended->mode != CaptureMode::Relaxed && ended->thread != std::this_thread::get_id()) {
    reject(Status::CaptureWrongThread, "another thread began the capture");
  }
  bool whole = joined(*ended);
  for (auto& stream : ended->streams) stream->capture = nullptr, stream->captureTail.clear();
  captures.erase(ended);
  if (ended->invalidated || !whole || failing) ended->graph->destroy();
  requireValid(*ended);
  if (!whole) reject(Status::CaptureUnjoined, "a stream that joined the capture was not waited for");
  return failing ? nullptr : ended->graph->handle;
}

CaptureStatus Stream::captureStatus() const {
  return !capture ? CaptureStatus::None : capture->invalidated ? CaptureStatus::Invalidated : CaptureStatus::Active;
}

void Stream::updateCaptureTail(void* const* nodes, size_t count, bool replace) {
  if (!capture) reject(Status::IllegalState, "the stream is not capturing");
  requireValid(*capture);
  require(std::set<void*>(nodes, nodes + count).size() == count, "a node is named twice");
  std::vector<void*> given(nodes, nodes + count);  // which may be captureTail itself
  for (void* node : given) capture->graph->position(node);
  if (replace) {
    capture->dropped.insert(capture->dropped.end(), captureTail.begin(), captureTail.end());
    captureTail.clear();
  }
  for (void* node : given) {
    if (std::count(captureTail.begin(), captureTail.end(), node) == 0) captureTail.push_back(node);
  }
}

}  // namespace standin
