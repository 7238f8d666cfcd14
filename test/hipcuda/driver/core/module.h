// Loaded kernels, and their launches.
#pragma once

#include "block.h"
#include "compile.h"
#include "work.h"

namespace standin {

struct Module;

struct Function : Object {
  std::string name;
  Module* module;  // null once it is unloaded
  const Entry* entry;
  size_t mostSharedBytes;
  int64_t slowNanoseconds = 0;  // spent in code that is not optimized
  bool optimized = false;
  void run(const unsigned long long* arguments, Geometry);
};

struct Module : Object {
  const Card* card;
  Source source;
  std::vector<void*> libraries;
  std::vector<std::shared_ptr<Function>> functions;
  Module(const void* image, const Card&);
  // function returns a handle.
  void* function(const char* name);
  void unload();
  // load opens the source's object.
  void* load(const std::string& optimizedKernel);
};

// launchOf checks a launch, and copies its arguments.
Action launchOf(const void* function, Geometry, void* const* arguments, void* const* extra, const Card&);

}  // namespace standin
