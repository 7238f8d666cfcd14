// Queued work, which runs late and in any order that its dependencies allow.
#pragma once

#include "call.h"

namespace standin {

struct Action {
  std::function<void()> run;  // may be empty
  bool mayBlock = false;      // so it gets a thread of its own, without the lock
};

struct Work;
using WorkList = std::vector<std::shared_ptr<Work>>;

struct Work {
  Action action;
  WorkList before, after;
  size_t waitingFor = 0;
  bool wanted = false, done = false;
};

std::shared_ptr<Work> queue(Action, const WorkList& before);

// finish runs the given work and what it depends on, and nothing else. It may let go of the lock.
void finish(WorkList);
// poll reports whether the work is done, and otherwise moves it on a step, so that polling ends.
bool poll(const WorkList&);
// runSomeByChance makes some work run early, as it may on a real card.
void runSomeByChance();

}  // namespace standin
