// What only hipRTC gives a kernel.
#include "common.h"

#define __HIP_DEVICE_COMPILE__ 1

#define STANDIN_SHUFFLE(name, source)                                                                        \
  template <class T> inline auto name(T value, int operand, int width = warpSize, int line = __builtin_LINE()) { \
    return standin::shuffle(value, standin::source(operand, width), line);                                   \
  }
STANDIN_SHUFFLE(__shfl, laneAt)
STANDIN_SHUFFLE(__shfl_up, laneBelow)
STANDIN_SHUFFLE(__shfl_down, laneAbove)
STANDIN_SHUFFLE(__shfl_xor, laneAcross)

inline unsigned long long __ballot(int vote, int line = __builtin_LINE()) { return standin::ballot(vote, line); }
inline void __builtin_amdgcn_wave_barrier(int line = __builtin_LINE()) { standin_exchange(0, line); }
inline void __builtin_amdgcn_fence(int, const char*) {}
inline long long wall_clock64() { return standin_nanoseconds() / 10; }
