// What only NVRTC gives a kernel.
#include "common.h"

#define __CUDA_ARCH__ 750

inline float rsqrt(float x) { return rsqrtf(x); }

namespace standin {
inline void requireWholeWarp(unsigned mask) {
  if (mask != ~0u) __builtin_trap();
}
}  // namespace standin

#define STANDIN_SHUFFLE(name, source)                                                                                 \
  template <class T> inline auto name(unsigned mask, T value, int operand, int width = 32, int line = __builtin_LINE()) { \
    standin::requireWholeWarp(mask);                                                                                  \
    return standin::shuffle(value, standin::source(operand, width), line);                                            \
  }
STANDIN_SHUFFLE(__shfl_sync, laneAt)
STANDIN_SHUFFLE(__shfl_up_sync, laneBelow)
STANDIN_SHUFFLE(__shfl_down_sync, laneAbove)
STANDIN_SHUFFLE(__shfl_xor_sync, laneAcross)

inline unsigned __ballot_sync(unsigned mask, int vote, int line = __builtin_LINE()) {
  standin::requireWholeWarp(mask);
  return standin::ballot(vote, line);
}
inline void __syncwarp(unsigned mask = ~0u, int line = __builtin_LINE()) { __ballot_sync(mask, 0, line); }

// The inline PTX that core/translate.cpp knows. Each takes the statement's operands in order.
namespace standin::ptx {
inline void widenHalf(float& y, unsigned short x) { y = __builtin_bit_cast(_Float16, x); }
inline void narrowToHalf(unsigned short& y, float x) { y = __builtin_bit_cast(unsigned short, (_Float16)x); }
inline void sharedBytes(unsigned& y) { y = standin_shared_bytes; }
template <class T, class U> inline void flipTopBit(T& y, U x) { y = (T)x ^ (T)1 << (8 * sizeof(T) - 1); }
inline void flipBit16(unsigned& y, unsigned x) { y = x ^ 0x10000; }
inline void agree(unsigned& lanes, unsigned x) { lanes = ballot(x, 0) ^ (x ? 0 : ~0u); }
}  // namespace standin::ptx
