#include "work.h"

#include <algorithm>
#include <condition_variable>
#include <thread>

namespace standin {
namespace {

WorkList ready;
std::condition_variable_any progress;
uint64_t activity;  // counts calls
bool held;          // see standin_hold

void complete(Work& work) {
  work.done = true;
  work.action = {};
  work.before.clear();
  for (auto& next : work.after) {
    if (--next->waitingFor == 0) ready.push_back(next);
  }
  work.after.clear();
  progress.notify_all();
}

// runOne starts one piece of work that is ready, chosen at random, and reports whether there was any.
bool runOne(bool onlyWanted) {
  size_t chosen = 0, candidates = 0;
  for (size_t i = 0; i < ready.size(); i++) {
    if ((ready[i]->wanted || !onlyWanted) && draw(++candidates) == 0) chosen = i;
  }
  if (candidates == 0) return false;
  std::swap(ready[chosen], ready.back());
  auto work = std::move(ready.back());
  ready.pop_back();
  if (work->action.mayBlock && !lost) {
    std::thread([work] {
      inHostFunction = true;
      work->action.run();
      std::lock_guard locked(lock);
      complete(*work);
    }).detach();
    return true;
  }
  if (work->action.run && !lost) work->action.run();
  complete(*work);
  return true;
}

void want(WorkList list) {
  while (!list.empty()) {
    auto work = std::move(list.back());
    list.pop_back();
    if (!work->wanted) list.insert(list.end(), work->before.begin(), work->before.end());
    work->wanted = true;
  }
}

bool allDone(const WorkList& list) {
  return std::all_of(list.begin(), list.end(), [](auto& work) { return work->done; });
}

// runWhenIdle is for a host that waits without a call, as it does for a host function.
void runWhenIdle() {
  for (uint64_t seen = 0;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    std::lock_guard locked(lock);
    while (seen == activity && !held && runOne(false)) {}
    seen = activity;
  }
}

}  // namespace

std::shared_ptr<Work> queue(Action action, const WorkList& before) {
  static std::once_flag started;
  std::call_once(started, [] { std::thread(runWhenIdle).detach(); });
  auto work = std::make_shared<Work>();
  work->action = std::move(action);
  for (auto& earlier : before) {
    if (earlier->done) continue;
    earlier->after.push_back(work);
    work->before.push_back(earlier);
  }
  if ((work->waitingFor = work->before.size()) == 0) ready.push_back(work);
  return work;
}

void finish(WorkList list) {
  want(list);
  while (!allDone(list)) {
    if (!runOne(true)) progress.wait(lock);
  }
  if (lost) fail(Status::Lost);
}

bool poll(const WorkList& list) {
  if (allDone(list)) return true;
  want(list);
  runOne(true);
  return false;
}

void runSomeByChance() {
  activity++;
  if (held || draw(8) != 0) return;
  while (runOne(false) && draw(4) != 0) {}
}

extern "C" void standin_hold(int hold) {
  std::lock_guard locked(lock);
  held = hold;
}

}  // namespace standin
