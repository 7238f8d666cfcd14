// The planner decides which multiplies fuse with adds.
#pragma OPENCL FP_CONTRACT OFF

#define SIZED(name, T) typedef T name; VECTORS(name, T)
#define VECTORS(name, T) typedef T##2 name##x2; typedef T##4 name##x4; typedef T##8 name##x8; typedef T##16 name##x16;
SIZED(i8, char) SIZED(i16, short) SIZED(i32, int) SIZED(i64, long)
SIZED(u8, uchar) SIZED(u16, ushort) SIZED(u32, uint) SIZED(u64, ulong)
VECTORS(bool, uchar) VECTORS(float, float)
#ifndef NO_DOUBLE
VECTORS(double, double)
#endif
#define INLINE static inline __attribute__((always_inline, overloadable))
#define BITCAST(T, x) __builtin_astype(x, T)

// These conversions need no support for arithmetic on half.
INLINE float from_float16(u16 x) { return vload_half(0, (private half*)&x); }
INLINE u16 to_float16(float x) { u16 y; vstore_half_rte(x, 0, (private half*)&y); return y; }

#define shuffle_up(x, distance) sub_group_shuffle(x, (get_sub_group_local_id() - (distance)) % get_max_sub_group_size())
INLINE u32 agreeing(u32 x) {
  const u32 lanes = sub_group_ballot(x != 0).x;
  return x != 0 ? lanes : ~lanes;
}
