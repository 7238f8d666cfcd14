#include <cstdio>

#include "stream.h"

namespace standin {

size_t Graph::position(const void* handle) const {
  auto node = find<Node>(handle);
  require(node->position < nodes.size() && nodes[node->position] == node, "the node is in another graph");
  return node->position;
}

void Graph::destroy() {
  for (auto& node : nodes) withdraw(*node);
  withdraw(*this);
}

void Graph::writeDot(const char* path) const {
  FILE* file = fopen(path, "w");
  if (!file) fail(Status::InvalidValue);
  fputs("digraph dot {\n", file);
  for (auto& node : nodes) {
    fprintf(file, "  node%zu;\n", node->position);
    for (size_t earlier : node->before) fprintf(file, "  node%zu -> node%zu;\n", earlier, node->position);
  }
  fputs("}\n", file);
  fclose(file);
}

Executable::Executable(std::shared_ptr<Graph> graph) : origin(std::move(graph)) {
  for (auto& node : origin->nodes) nodes.push_back(*node);
}

void Executable::launch(Stream& stream) {
  stream.forbidCapture("a graph's launch");
  require(stream.card == origin->card, "the graph is for another card than the stream");
  WorkList start = stream.tail, all;
  start.insert(start.end(), latest.begin(), latest.end());
  for (Node& node : nodes) {
    WorkList before = node.before.empty() ? start : WorkList{};
    for (size_t earlier : node.before) before.push_back(all[earlier]);
    if (node.type == Node::Wait) {
      for (auto& work : node.event->pending()) before.push_back(work);
    }
    all.push_back(node.type == Node::Record ? node.event->recordAfter(before) : queue(node.action, before));
  }
  stream.tail.insert(stream.tail.end(), all.begin(), all.end());
  stream.add({Node::Wait, {}});
  latest = stream.tail;
}

void Executable::update(const Graph& graph) {
  if (graph.nodes.size() != nodes.size()) fail(Status::GraphUpdate);
  for (size_t i = 0; i < nodes.size(); i++) {
    if (nodes[i].type != graph.nodes[i]->type || nodes[i].before != graph.nodes[i]->before) fail(Status::GraphUpdate);
  }
  for (size_t i = 0; i < nodes.size(); i++) nodes[i] = *graph.nodes[i];
}

void Executable::setKernel(const void* handle, Action action) {
  Node& node = nodes[origin->position(handle)];
  require(node.type == Node::Kernel, "the node is not a kernel");
  node.action = std::move(action);
}

}  // namespace standin
