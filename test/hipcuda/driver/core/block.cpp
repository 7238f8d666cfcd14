#include "block.h"

#include <signal.h>
#include <sys/mman.h>

#include <chrono>
#include <cstring>

// What kernels see. The lock is held while one runs.
extern "C" {
standin::Triple threadIdx, blockIdx, blockDim, gridDim;
int warpSize, standin_lane, standin_shared_bytes;
alignas(16) unsigned char standin_shared[(64 << 10) + 256];
}

// switchFibre saves the stack pointer in *from, and resumes to.
extern "C" void switchFibre(void** from, void* to) asm(".LswitchFibre");
asm(R"(
  .text
  .p2align 4
.LswitchFibre:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
)");

namespace standin {
namespace {

// Stacks whose addresses had the same low bits would evict each other from the cache and the TLB.
constexpr size_t stackBytes = (1 << 20) + 4096 + 320;
constexpr size_t savedRegisters = 6, canaryBytes = 256;
constexpr int atBarrier = -1, returned = -2;  // where a thread can stop, besides an exchange's line
constexpr unsigned char poison = 0xff;

using Lanes = unsigned long long;

struct Thread {
  Triple index;
  void* stack;  // null until it first has to wait
} threads[mostThreads];

struct {
  const std::string* name;
  const Entry* entry;
  const unsigned long long* arguments;
  unsigned stacksUsed;
  void* scheduler;
} kernel;

// In a pass, each of a warp's threads runs until it stops, and hands over to the next.
struct {
  Thread* first;
  Lanes* alive;
  Lanes toRun;
  bool downwards;
  int stop;
  Exchange* filling;
} pass;
Exchange exchanges[2];

thread_local bool inKernel;
struct sigaction earlierHandlers[NSIG];

void onSignal(int number, siginfo_t* info, void* context) {
  if (inKernel) {
    fatal("kernel " + *kernel.name + (number == SIGILL ? " made a misaligned access, or named only part of a warp" : ": ") +
          (number == SIGILL ? "" : strsignal(number)) + ", in block " + std::to_string(blockIdx.x) + ", thread " + std::to_string(threadIdx.x));
  }
  if (earlierHandlers[number].sa_flags & SA_SIGINFO) return earlierHandlers[number].sa_sigaction(number, info, context);
  sigaction(number, &earlierHandlers[number], nullptr);
}

char* setUp() {
  struct sigaction handler = {};
  handler.sa_sigaction = onSignal;
  handler.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  sigfillset(&handler.sa_mask);
  for (int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigaction(number, &handler, &earlierHandlers[number]);
  void* stacks = mmap(nullptr, (mostThreads + 1) * stackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (stacks == MAP_FAILED) fatal("there is no room for the threads' stacks");
  madvise(stacks, (mostThreads + 1) * stackBytes, MADV_NOHUGEPAGE);
  return static_cast<char*>(stacks);
}

// nextThread makes the pass's next thread the current one, if there is one.
inline Thread* nextThread() {
  if (!pass.toRun) return nullptr;
  standin_lane = pass.downwards ? 63 - __builtin_clzll(pass.toRun) : __builtin_ctzll(pass.toRun);
  pass.toRun ^= Lanes{1} << standin_lane;
  threadIdx = pass.first[standin_lane].index;
  return pass.first + standin_lane;
}

// runThreads is the body of a fibre. Threads that never wait share one, and so cost no switch.
[[noreturn]] void runThreads() {
  Thread* next;
  do {
    kernel.entry->runThread(kernel.arguments);
    *pass.alive ^= Lanes{1} << standin_lane;
  } while ((next = nextThread()) && !next->stack);
  void* abandoned;
  switchFibre(&abandoned, next ? next->stack : kernel.scheduler);
  __builtin_unreachable();
}

__attribute__((noinline)) void* newFibre() {
  static char* stacks = setUp();
  void** top = reinterpret_cast<void**>(stacks + ++kernel.stacksUsed * stackBytes);
  top[-1] = nullptr;
  top[-2] = reinterpret_cast<void*>(runThreads);
  return top - 2 - savedRegisters;
}

inline void handOver(void** from) {
  Thread* next = nextThread();
  switchFibre(from, !next ? kernel.scheduler : next->stack ? next->stack : newFibre());
}

[[noreturn]] __attribute__((noinline, cold)) void diverge() { fatal("the threads of a warp of kernel " + *kernel.name + " wait in different places"); }

inline void stopAt(int stop) {
  if (pass.stop != returned && pass.stop != stop) diverge();
  pass.stop = stop;
  handOver(&pass.first[standin_lane].stack);
}

// runWarp runs a warp as far as it can go, which is to a barrier or to its end.
void runWarp(Thread* first, Lanes& alive) {
  pass.first = first, pass.alive = &alive, pass.downwards = draw(2);
  for (int round = 0; alive; round++) {
    pass.toRun = alive, pass.stop = returned, pass.filling = &exchanges[round % 2];
    handOver(&kernel.scheduler);
    if (pass.stop == atBarrier) return;
    if (pass.stop == returned) continue;
    pass.filling->present = alive;
    for (Lanes absent = ~alive << (64 - warpSize) >> (64 - warpSize); absent; absent &= absent - 1) {
      pass.filling->values[__builtin_ctzll(absent)] = ~Lanes{0};
    }
  }
}

// Order visits the numbers below a count from a random start, up or down.
struct Order {
  uint64_t count, start = draw(count);
  bool down = draw(2);
  uint64_t operator[](uint64_t i) const {
    uint64_t at = start + (down ? count - i : i);
    return at < count ? at : at - count;
  }
};

void runBlock(unsigned count, size_t sharedBytes) {
  unsigned warps = (count + warpSize - 1) / warpSize;
  Lanes alive[mostThreads / 32];
  for (unsigned warp = 0; warp < warps; warp++) alive[warp] = ~Lanes{0} >> (64 - std::min<unsigned>(warpSize, count - warp * warpSize));
  for (unsigned i = 0; i < count; i++) threads[i].stack = nullptr;
  kernel.stacksUsed = 0;
  memset(standin_shared, poison, sharedBytes + canaryBytes);
  for (Lanes any = 1; any;) {
    any = 0;
    Order order{warps};
    for (unsigned i = 0; i < warps; i++) {
      runWarp(threads + order[i] * warpSize, alive[order[i]]);
      any |= alive[order[i]];
    }
  }
  unsigned char* canary = standin_shared + sharedBytes;
  if (canary[0] != poison || memcmp(canary, canary + 1, canaryBytes - 1) != 0) fatal("kernel " + *kernel.name + " wrote past its shared memory");
}

Triple unflatten(uint64_t i, Triple size) {
  return {unsigned(i % size.x), unsigned(i / size.x % size.y), unsigned(i / size.x / size.y)};
}

}  // namespace

void runGrid(const std::string& name, const std::function<const Entry*()>& code, const unsigned long long* arguments, Geometry geometry, int warp) {
  kernel = {&name, nullptr, arguments, 0, nullptr};
  gridDim = geometry.grid, blockDim = geometry.block, warpSize = warp, standin_shared_bytes = geometry.sharedBytes;
  unsigned count = blockDim.x * blockDim.y * blockDim.z;
  for (unsigned i = 0; i < count; i++) threads[i].index = unflatten(i, blockDim);
  Order order{uint64_t{gridDim.x} * gridDim.y * gridDim.z};
  for (uint64_t i = 0; i < order.count; i++) {
    blockIdx = unflatten(order[i], gridDim);
    kernel.entry = code();
    inKernel = true;
    runBlock(count, geometry.sharedBytes);
    inKernel = false;
  }
}

extern "C" const Exchange* standin_exchange(unsigned long long value, int line) {
  Exchange* exchange = pass.filling;
  exchange->values[standin_lane] = value;
  stopAt(line);
  return exchange;
}

extern "C" void standin_barrier() { stopAt(atBarrier); }

extern "C" long long standin_nanoseconds() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

}  // namespace standin
