// What compiled kernels and the stand-in know of each other.
#pragma once

namespace standin {

struct Triple { unsigned x, y, z; };

// Entry describes a kernel. It is exported as standin_entry_ and the kernel's name.
struct Entry {
  void (*runThread)(const unsigned long long* arguments);
  // The size in bytes of each parameter, or pointerParameter; and then 0.
  const signed char* parameters;
};
constexpr signed char pointerParameter = -1;

// Exchange is what every thread of a warp has offered.
struct Exchange {
  unsigned long long values[64];
  unsigned long long present;  // a bit for each thread that has not returned
};

}  // namespace standin

extern "C" {
// standin_exchange waits for the warp's other threads, which must all have come from the same line.
const standin::Exchange* standin_exchange(unsigned long long value, int line);
void standin_barrier();
long long standin_nanoseconds();
}
