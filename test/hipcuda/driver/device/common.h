// What the two vendors' compilers give a kernel with no #include, as far as Weft uses it.
#include "abi.h"

#define __global__ inline
#define __device__
#define __shared__ static
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)

typedef decltype(sizeof 0) size_t;

extern "C" const standin::Triple threadIdx, blockIdx, blockDim, gridDim;
extern "C" const int warpSize, standin_lane, standin_shared_bytes;

#define STANDIN_UNARY(name)                                       \
  inline float name##f(float x) { return __builtin_##name##f(x); } \
  inline float name(float x) { return __builtin_##name##f(x); }    \
  inline double name(double x) { return __builtin_##name(x); }
#define STANDIN_BINARY(name)                                                   \
  inline float name##f(float x, float y) { return __builtin_##name##f(x, y); } \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); }    \
  inline double name(double x, double y) { return __builtin_##name(x, y); }
STANDIN_UNARY(fabs) STANDIN_UNARY(floor) STANDIN_UNARY(ceil) STANDIN_UNARY(trunc) STANDIN_UNARY(rint) STANDIN_UNARY(sqrt)
STANDIN_UNARY(exp) STANDIN_UNARY(exp2) STANDIN_UNARY(expm1) STANDIN_UNARY(log) STANDIN_UNARY(log2) STANDIN_UNARY(log1p)
STANDIN_UNARY(sin) STANDIN_UNARY(cos) STANDIN_UNARY(tanh) STANDIN_UNARY(erf)
STANDIN_BINARY(pow) STANDIN_BINARY(atan2) STANDIN_BINARY(fmod) STANDIN_BINARY(copysign) STANDIN_BINARY(fmax) STANDIN_BINARY(fmin)
inline float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return rsqrt(double{x}); }
template <class A, class B> inline auto min(A a, B b) { return a < b ? a : b; }
template <class A, class B> inline auto max(A a, B b) { return a < b ? b : a; }

inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline long long clock64() { return standin_nanoseconds(); }

// One thread runs at a time.
inline void __syncthreads() { standin_barrier(); }
inline void __threadfence() {}
template <class T, class U> inline T atomicAdd(T* address, U value) {
  T before = *address;
  *address += value;
  return before;
}

namespace standin {

// shuffle returns another lane's value, promoted as the vendors' overloads promote it.
template <class T> inline auto shuffle(T value, int lane, int line) {
  union { unsigned long long bits; decltype(+value) promoted; } both = {};
  both.promoted = value;
  both.bits = standin_exchange(both.bits, line)->values[lane];
  return both.promoted;
}

// The lane that each kind of shuffle reads, in a run of width lanes.
inline int laneAt(int lane, int width) { return (standin_lane & -width) + (lane & (width - 1)); }
inline int laneBelow(unsigned distance, int width) { return (standin_lane & (width - 1)) >= distance ? standin_lane - distance : standin_lane; }
inline int laneAbove(unsigned distance, int width) { return (standin_lane & (width - 1)) + distance < width ? standin_lane + distance : standin_lane; }
inline int laneAcross(int mask, int width) { return (standin_lane ^ mask) < (standin_lane & -width) + width ? standin_lane ^ mask : standin_lane; }

inline unsigned long long ballot(bool vote, int line) {
  const Exchange* votes = standin_exchange(vote, line);
  unsigned long long lanes = 0;
  for (int lane = 0; lane < warpSize; lane++) lanes |= (votes->values[lane] & 1) << lane;
  return lanes & votes->present;
}

template <class T> constexpr signed char parameter = sizeof(T);
template <class T> constexpr signed char parameter<T*> = pointerParameter;

template <auto kernel, class = decltype(kernel)> struct Describe;
template <auto kernel, class... Parameters> struct Describe<kernel, void (*)(Parameters...)> {
  static_assert(((sizeof(Parameters) <= 8) && ...), "the stand-in takes no larger parameters");
  template <size_t... i> static void runThread(const unsigned long long* arguments) { kernel(*(const Parameters*)(arguments + i)...); }
  template <size_t count> static constexpr auto runner() { return runThread<__integer_pack(count)...>; }
  static constexpr signed char parameters[] = {parameter<Parameters>..., 0};
  static constexpr Entry entry = {runner<sizeof...(Parameters)>(), parameters};
};

}  // namespace standin

#define STANDIN_ENTRY(name) \
  extern "C" __attribute__((externally_visible, visibility("default"))) const standin::Entry standin_entry_##name = standin::Describe<name>::entry;
