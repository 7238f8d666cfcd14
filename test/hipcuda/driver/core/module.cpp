#include "module.h"

#include <dlfcn.h>

#include <cstring>

#include "memory.h"

namespace standin {
namespace {

// shareSymbols lets kernels find threadIdx and the like in this library, and the functions of libm.
void shareSymbols() {
  Dl_info self;
  dladdr(reinterpret_cast<void*>(standin_barrier), &self);
  dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

const Entry* entryIn(void* library, const std::string& name) { return static_cast<const Entry*>(dlsym(library, ("standin_entry_" + name).c_str())); }

int64_t threadNanoseconds() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

void check(Geometry geometry, const Function& function) {
  auto [grid, block, sharedBytes] = geometry;
  uint64_t threads = uint64_t{block.x} * block.y * block.z;
  if (threads == 0 || threads > mostThreads || sharedBytes > function.mostSharedBytes) fail(Status::InvalidValue);
  if (!grid.x || !grid.y || !grid.z || grid.x > INT32_MAX || grid.y > UINT16_MAX || grid.z > UINT16_MAX) fail(Status::InvalidValue);
  if (function.module->card->amd && uint64_t{grid.x} * block.x > UINT32_MAX) fail(Status::InvalidConfiguration);
}

}  // namespace

Module::Module(const void* image, const Card& card) : card(&card), source(Source::ofImage(image)) {
  static std::once_flag shared;
  std::call_once(shared, shareSymbols);
  std::string architecture = card.architecture;
  if (source.architecture != architecture && source.architecture != architecture.substr(0, architecture.find(':'))) {
    reject(Status::InvalidImage, "the code is for " + source.architecture + ", and the card is " + architecture);
  }
  unsafeInCapture();
  load("");
}

void* Module::load(const std::string& optimizedKernel) {
  std::string log, path = source.object(log, optimizedKernel);
  if (path.empty()) fatal("cannot compile " + source.name + ": " + log);
  if (!libraries.emplace_back(dlopen(path.c_str(), RTLD_NOW))) fatal(dlerror());
  return libraries.back();
}

void* Module::function(const char* name) {
  auto function = std::make_shared<Function>();
  function->name = &out(name), function->module = this, function->mostSharedBytes = card->sharedPerBlock;
  function->entry = entryIn(libraries[0], name);
  if (!function->entry) fail(Status::NotFound);
  functions.push_back(function);
  return publish(function, nullptr);
}

void Module::unload() {
  for (auto& function : functions) function->module = nullptr, withdraw(*function);
  for (void* library : libraries) dlclose(library);
  withdraw(*this);
}

// Most kernels run for less time than optimizing them would take. The rest are optimized once that is clear.
void Function::run(const unsigned long long* arguments, Geometry geometry) {
  constexpr int64_t optimizingNanoseconds = 60'000'000;
  int64_t start = threadNanoseconds(), blocks = 0;
  auto code = [&] {
    if (!optimized && blocks++ % 16 == 0 && slowNanoseconds + threadNanoseconds() - start > optimizingNanoseconds) {
      entry = entryIn(module->load(name), name), optimized = true;
    }
    return entry;
  };
  runGrid(name, code, arguments, geometry, module->card->warp);
  slowNanoseconds += threadNanoseconds() - start;
}

Action launchOf(const void* handle, Geometry geometry, void* const* arguments, void* const* extra, const Card& card) {
  auto function = find<Function>(handle);
  require(function->module->card == &card, "the kernel was loaded on another card");
  require(!extra, "arguments in a buffer are not served");
  check(geometry, *function);
  std::vector<unsigned long long> values;
  for (size_t i = 0; int size = function->entry->parameters[i]; i++) {
    require(arguments && arguments[i], "an argument is missing");
    memcpy(&values.emplace_back(), arguments[i], size == pointerParameter ? sizeof(void*) : size);
  }
  require(values.size() * sizeof values[0] <= 4096, "the arguments take more than 4 KiB");
  return {[function, geometry, values] {
    std::string user = "kernel " + function->name;
    if (!function->module) fatal(user + " was unloaded before it ran");
    auto reached = values;
    for (size_t i = 0; i < values.size(); i++) {
      if (function->entry->parameters[i] != pointerParameter || !values[i]) continue;
      reached[i] = reinterpret_cast<uintptr_t>(reach(reinterpret_cast<void*>(values[i]), 0, *function->module->card, user));
    }
    function->run(reached.data(), geometry);
  }};
}

}  // namespace standin
